//! A runner that already listens, and the means to reach it.

use udf_calls::Transport;
use udf_calls::transport::LocalStream;
#[cfg(feature = "tls")]
use udf_calls::transport::tls::TlsConnector;

use crate::{Address, Error, ErrorCode, unavailable};

/// A runner's address, with the credentials that a `tls://` address needs.
#[derive(Clone, Debug)]
pub struct Endpoint {
    address: Address,
    #[cfg(feature = "tls")]
    connector: Option<TlsConnector>,
}

impl Endpoint {
    /// Uses this connector if the address is a `tls://` one.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(self, connector: TlsConnector) -> Self {
        Self { connector: Some(connector), ..self }
    }

    /// Where the runner listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) async fn open(&self) -> Result<Transport, Error> {
        let unusable = |reason| Err(Error::new(ErrorCode::InvalidData, reason));
        match &self.address {
            Address::Unix(path) => {
                LocalStream::connect(path).await.map(Into::into).map_err(unavailable)
            }
            #[cfg(feature = "tls")]
            Address::Tls { host, port } => match &self.connector {
                Some(connector) => Ok(connector.connect(host, *port).await?.into()),
                None => {
                    unusable("TLS needs a client certificate, its key and a CA, and none was given")
                }
            },
            _ => unusable("this program was built without TLS"),
        }
    }

    /// Names the address in the error of an attempt to connect.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let message = format!("cannot connect to {}: {}", self.address, error.message());
        error.with_message(message).never_sent()
    }
}

impl From<Address> for Endpoint {
    fn from(address: Address) -> Self {
        Self {
            address,
            #[cfg(feature = "tls")]
            connector: None,
        }
    }
}

impl From<&Address> for Endpoint {
    fn from(address: &Address) -> Self {
        address.clone().into()
    }
}

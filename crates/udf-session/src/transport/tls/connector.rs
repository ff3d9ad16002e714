//! The DB's side of the handshake.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tokio::io::AsyncBufReadExt;
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::ServerName;

use super::stream::tuned;
use super::{Credentials, HANDSHAKE_TIMEOUT, TlsError, TlsStream};
use crate::Role;

/// Connects a DB to runners.
#[derive(Clone)]
pub struct TlsConnector {
    connector: tokio_rustls::TlsConnector,
    handshake_timeout: Duration,
}

impl TlsConnector {
    /// A connector that shows these credentials, and trusts their CAs.
    pub fn new(credentials: &Credentials) -> Self {
        let connector = Arc::new(credentials.client_config()).into();
        Self { connector, handshake_timeout: HANDSHAKE_TIMEOUT }
    }

    /// Sets how long [`connect`](Self::connect) may take in all, 10 s by default.
    #[must_use]
    pub fn handshake_timeout(self, handshake_timeout: Duration) -> Self {
        Self { handshake_timeout, ..self }
    }

    /// Connects to a runner whose certificate is for `host`, a name or an IP address.
    pub async fn connect(&self, host: &str, port: u16) -> Result<TlsStream, TlsError> {
        let name = ServerName::try_from(host.to_owned()).map_err(|_| {
            TlsError::settings(format_args!("{host:?} is not a name that a certificate can have"))
        })?;
        let handshake = async {
            let socket = tuned(TcpStream::connect((host, port)).await?)?;
            let mut stream = self.connector.connect(name, socket).await?;
            // In TLS 1.3 the verdict on our certificate comes after our half of the handshake.
            // A runner speaks first, so its first byte is that verdict.
            if stream.fill_buf().await?.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            Ok(TlsStream::new(stream, host.to_owned()))
        };
        tokio::time::timeout(self.handshake_timeout, handshake)
            .await
            .map_err(|_| TlsError::timeout(self.handshake_timeout))?
            .map_err(|error| TlsError::of_handshake(&error, Role::Runner))
    }
}

impl fmt::Debug for TlsConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsConnector")
            .field("handshake_timeout", &self.handshake_timeout)
            .finish_non_exhaustive()
    }
}

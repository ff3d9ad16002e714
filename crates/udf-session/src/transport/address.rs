//! Where a runner listens.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

/// Where a runner listens: `unix:PATH` or `tls://HOST:PORT`.
///
/// ```
/// use udf_session::transport::Address;
///
/// assert_eq!("unix:/run/udf.sock".parse(), Ok(Address::Unix("/run/udf.sock".into())));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Address {
    /// A Unix socket on this machine.
    Unix(PathBuf),
    /// TCP with TLS.
    Tls {
        /// A name or an IP address, without brackets.
        host: String,
        /// The TCP port.
        port: u16,
    },
}

/// Why a text is not an [`Address`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not an address: {reason}")]
pub struct AddressError {
    text: String,
    reason: &'static str,
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let address = if let Some(path) = text.strip_prefix("unix:") {
            parse_path(path)
        } else if let Some(authority) = text.strip_prefix("tls://") {
            parse_authority(authority)
        } else {
            Err("write unix:PATH or tls://HOST:PORT")
        };
        address.map_err(|reason| AddressError { text: text.to_owned(), reason })
    }
}

fn parse_path(path: &str) -> Result<Address, &'static str> {
    match path {
        "" => Err("the socket's path is missing"),
        _ if path.contains('\0') => Err("a path cannot hold a NUL character"),
        _ => Ok(Address::Unix(path.into())),
    }
}

fn parse_authority(authority: &str) -> Result<Address, &'static str> {
    let (host, port) = authority.rsplit_once(':').ok_or("the port is missing")?;
    let port = port.parse().map_err(|_| "the port must be a number from 0 to 65535")?;
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    let host = match host.strip_circumfix('[', ']') {
        Some(inner) if inner.parse::<Ipv6Addr>().is_ok() => inner,
        None if !host.is_empty() && host.bytes().all(is_name_byte) => host,
        _ => return Err("the host must be a name, an IPv4 address or an IPv6 address in brackets"),
    };
    Ok(Address::Tls { host: host.to_owned(), port })
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
            Self::Tls { host, port } if host.contains(':') => write!(f, "tls://[{host}]:{port}"),
            Self::Tls { host, port } => write!(f, "tls://{host}:{port}"),
        }
    }
}

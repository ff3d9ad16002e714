//! TCP with TLS 1.3, in which each end checks the other's certificate.
//!
//! Both ends need [`Credentials`]. A DB checks that the runner's certificate is for the host that
//! it has dialled, and a runner that the DB's has a name on its list. Nothing turns a check off,
//! and no session is resumed, so each connection is checked in full.

mod acceptor;
mod connector;
mod credentials;
mod error;
mod listener;
mod stream;

use std::time::Duration;

pub use acceptor::{TlsAcceptor, is_identity};
pub use connector::TlsConnector;
pub use credentials::Credentials;
pub use error::{TlsError, TlsErrorKind};
pub use listener::{Refusal, TlsListener};
pub use stream::TlsStream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

//! The runner's side of the handshake.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::rustls::pki_types::DnsName;
use tokio_rustls::server;
use webpki::EndEntityCert;

use super::error::listed;
use super::stream::{Socket, hang_up, tuned};
use super::{Credentials, HANDSHAKE_TIMEOUT, TlsError, TlsErrorKind, TlsStream};
use crate::Role;

const MAX_PENDING_HANDSHAKES: NonZeroUsize = NonZeroUsize::new(512).unwrap();

/// Decides which DBs a [`TlsListener`](super::TlsListener) lets in.
#[derive(Clone)]
pub struct TlsAcceptor {
    acceptor: tokio_rustls::TlsAcceptor,
    allowed: Arc<[String]>,
    handshake_timeout: Duration,
    pub(super) max_pending_handshakes: NonZeroUsize,
}

impl TlsAcceptor {
    /// Lets in a DB whose certificate is from one of the credentials' CAs, and has one of the
    /// `allowed` names as a DNS subject alternative name. Case is ignored, and there are no
    /// wildcards.
    pub fn new(
        credentials: &Credentials,
        allowed: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, TlsError> {
        let allowed: Arc<[String]> = allowed.into_iter().map(Into::into).collect();
        if allowed.is_empty() {
            return Err(TlsError::settings("the list of allowed DBs is empty"));
        }
        if let Some(name) = allowed.iter().find(|name| !is_identity(name)) {
            return Err(TlsError::settings(format_args!(
                "{name:?} cannot be allowed: a DB's identity is a DNS name, without wildcards"
            )));
        }
        Ok(Self {
            acceptor: Arc::new(credentials.server_config()).into(),
            allowed,
            handshake_timeout: HANDSHAKE_TIMEOUT,
            max_pending_handshakes: MAX_PENDING_HANDSHAKES,
        })
    }

    /// Sets how long a handshake may take in all, 10 s by default.
    #[must_use]
    pub fn handshake_timeout(self, handshake_timeout: Duration) -> Self {
        Self { handshake_timeout, ..self }
    }

    /// Sets how many handshakes may be under way, 512 by default. One more ends the oldest, so
    /// peers that stay silent cannot keep others out.
    #[must_use]
    pub fn max_pending_handshakes(self, max_pending_handshakes: NonZeroUsize) -> Self {
        Self { max_pending_handshakes, ..self }
    }

    pub(super) async fn shake_hands(&self, socket: TcpStream) -> Result<TlsStream, TlsError> {
        let failed = |error| TlsError::of_handshake(&error, Role::Db);
        let socket = tuned(socket).map_err(failed)?;
        let stream =
            match timeout(self.handshake_timeout, self.acceptor.accept(socket).into_fallible())
                .await
            {
                Ok(Ok(stream)) => stream,
                Ok(Err((error, socket))) => {
                    hang_up(socket).await;
                    return Err(failed(error));
                }
                Err(_) => return Err(TlsError::timeout(self.handshake_timeout)),
            };
        match self.identify(&stream) {
            Ok(name) => Ok(TlsStream::new(stream, name)),
            Err(error) => {
                TlsStream::new(stream, String::new()).refuse(&error.clone().into()).await;
                Err(error)
            }
        }
    }

    fn identify(&self, stream: &server::TlsStream<Socket>) -> Result<String, TlsError> {
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let leaf = chain.first().and_then(|leaf| EndEntityCert::try_from(leaf).ok());
        let names = || leaf.iter().flat_map(|leaf| leaf.valid_dns_names());
        let known = self
            .allowed
            .iter()
            .find(|allowed| names().any(|name| name.eq_ignore_ascii_case(allowed)));
        known.cloned().ok_or_else(|| {
            let message = format!(
                "the DB's identity is not allowed by the runner: its certificate is for {}",
                listed(names())
            );
            TlsError::new(TlsErrorKind::NotAllowed, message)
        })
    }
}

/// Whether a DB can go by this name.
#[doc(hidden)]
pub fn is_identity(name: &str) -> bool {
    DnsName::try_from(name).is_ok() && !name.ends_with('.')
}

impl fmt::Debug for TlsAcceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsAcceptor").field("allowed", &self.allowed).finish_non_exhaustive()
    }
}

//! What one end proves of itself, and whom it trusts.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore, ServerConfig};

use super::TlsError;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Our certificate with its key, and the CAs that may vouch for a peer. The system's CAs play no
/// part.
#[derive(Clone)]
pub struct Credentials {
    identity: Arc<SingleCertAndKey>,
    authorities: Arc<RootCertStore>,
    provider: Arc<CryptoProvider>,
}

/// PEM text, and what an error calls it.
struct Pem<'a> {
    name: String,
    text: &'a [u8],
}

impl Credentials {
    /// Reads three PEM files: our certificate followed by any intermediates, its unencrypted key,
    /// and one or more CA certificates.
    pub fn load(
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
        ca: impl AsRef<Path>,
    ) -> Result<Self, TlsError> {
        let paths = [certificate.as_ref(), key.as_ref(), ca.as_ref()];
        let texts = [read(paths[0])?, read(paths[1])?, read(paths[2])?];
        Self::parse([0, 1, 2].map(|at| Pem { name: format!("{:?}", paths[at]), text: &texts[at] }))
    }

    /// Like [`load`](Self::load), from the files' contents.
    pub fn from_pem(certificate: &str, key: &str, ca: &str) -> Result<Self, TlsError> {
        let parts = [
            ("the certificate's text", certificate),
            ("the key's text", key),
            ("the CA's text", ca),
        ];
        Self::parse(parts.map(|(name, text)| Pem { name: name.to_owned(), text: text.as_bytes() }))
    }

    fn parse([certificate, key, ca]: [Pem<'_>; 3]) -> Result<Self, TlsError> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but is quick to build"
        )]
        let provider = Arc::new(ring::default_provider());
        let identity = CertifiedKey::from_der(certificate.certificates()?, key.key()?, &provider)
            .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                key.fault(format_args!("is not the key of {}", certificate.name))
            }
            rustls::Error::InvalidCertificate(_) => certificate.unusable("certificate", error),
            _ => key.unusable("key", error),
        })?;
        let mut authorities = RootCertStore::empty();
        for authority in ca.certificates()? {
            authorities.add(authority).map_err(|error| ca.unusable("certificate", error))?;
        }
        Ok(Self { identity: Arc::new(identity.into()), authorities: authorities.into(), provider })
    }

    pub(super) fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .with_root_certificates(self.authorities.clone())
            .with_client_cert_resolver(self.identity.clone());
        config.resumption = Resumption::disabled();
        config
    }

    pub(super) fn server_config(&self) -> ServerConfig {
        let verifier = WebPkiClientVerifier::builder_with_provider(
            self.authorities.clone(),
            self.provider.clone(),
        )
        .build()
        .expect("credentials have a CA");
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.identity.clone());
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        config
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

fn read(path: &Path) -> Result<Vec<u8>, TlsError> {
    let mut text = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut text)) {
        Ok(size) if size as u64 <= MAX_FILE_BYTES => Ok(text),
        Ok(_) => Err(TlsError::settings(format_args!("{path:?} is larger than 4 MiB"))),
        Err(error) => Err(TlsError::settings(format_args!("cannot read {path:?}: {error}"))),
    }
}

impl Pem<'_> {
    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        CertificateDer::pem_slice_iter(self.text)
            .collect::<Result<Vec<_>, _>>()
            .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
            .map_err(|error| self.unreadable("certificate", &error))
    }

    fn key(&self) -> Result<PrivateKeyDer<'static>, TlsError> {
        PrivateKeyDer::from_pem_slice(self.text)
            .map_err(|error| self.unreadable("unencrypted private key", &error))
    }

    /// The parser's own words are left out, since they may quote a key.
    fn unreadable(&self, wanted: &str, error: &pem::Error) -> TlsError {
        match error {
            pem::Error::NoItemsFound => self.fault(format_args!("holds no {wanted} in PEM form")),
            _ => self.fault("holds damaged PEM"),
        }
    }

    fn unusable(&self, what: &str, error: rustls::Error) -> TlsError {
        self.fault(format_args!("holds a {what} that cannot be used: {error}"))
    }

    fn fault(&self, reason: impl fmt::Display) -> TlsError {
        TlsError::settings(format_args!("{} {reason}", self.name))
    }
}

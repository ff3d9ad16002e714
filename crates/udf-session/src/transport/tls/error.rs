//! Why TLS could not be set up, in words that say what to fix.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio_rustls::rustls::pki_types::UnixTime;
use tokio_rustls::rustls::{self, AlertDescription, CertificateError};

use crate::{Error, ErrorCode, Role};

/// What went wrong. A certificate's fault has the same kind at both ends, as far as TLS tells the
/// other end of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TlsErrorKind {
    /// Our own certificate, key, CA or list of names cannot be used.
    Settings,
    /// The runner's certificate is not for the host that was dialled.
    WrongName,
    /// A certificate has expired, or is not valid yet.
    Expired,
    /// No trusted CA has signed a certificate.
    UnknownCa,
    /// The DB has sent no certificate.
    MissingCertificate,
    /// None of the names in the DB's certificate is allowed.
    NotAllowed,
    /// A certificate is unfit in another way.
    BadCertificate,
    /// The peer does not speak TLS 1.3 properly.
    Protocol,
    /// The handshake took too long.
    Timeout,
    /// Too many handshakes were under way.
    Overloaded,
    /// The network failed, or the peer hung up.
    Io,
}

/// Why credentials cannot be used, or a connection was not made.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct TlsError {
    kind: TlsErrorKind,
    message: String,
}

impl TlsError {
    /// What went wrong.
    pub fn kind(&self) -> TlsErrorKind {
        self.kind
    }

    pub(super) fn new(kind: TlsErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(super) fn settings(message: impl Display) -> Self {
        Self::new(TlsErrorKind::Settings, message)
    }

    pub(super) fn timeout(limit: Duration) -> Self {
        Self::new(
            TlsErrorKind::Timeout,
            format_args!("the TLS handshake took longer than {limit:?}"),
        )
    }

    pub(super) fn of_handshake(error: &io::Error, peer: Role) -> Self {
        use TlsErrorKind::{Io, MissingCertificate, Protocol};
        let (kind, message) = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(fault)) => {
                let (kind, fault) = their_fault(fault);
                (kind, format!("the {peer}'s certificate {fault}"))
            }
            Some(rustls::Error::AlertReceived(alert)) => {
                let (kind, complaint) = their_complaint(*alert);
                (kind, format!("the {peer} {complaint}"))
            }
            Some(rustls::Error::NoCertificatesPresented) => {
                (MissingCertificate, format!("the {peer} sent no certificate"))
            }
            Some(other) => {
                (Protocol, format!("the {peer} does not speak TLS 1.3 as we do: {other}"))
            }
            None if error.kind() == ErrorKind::UnexpectedEof => {
                (Io, format!("the {peer} hung up during the TLS handshake"))
            }
            None => (Io, error.to_string()),
        };
        Self { kind, message }
    }
}

fn their_fault(fault: &CertificateError) -> (TlsErrorKind, String) {
    use TlsErrorKind::{BadCertificate, Expired, UnknownCa, WrongName};
    match fault {
        CertificateError::NotValidForNameContext { expected, presented } => {
            let names = listed(presented.iter().map(|name| bare_name(name)));
            (
                WrongName,
                format!("has the wrong name: it is for {names}, not {:?}", expected.to_str()),
            )
        }
        CertificateError::ExpiredContext { time, not_after } => {
            (Expired, format!("expired {} ago", span(*not_after, *time)))
        }
        CertificateError::NotValidYetContext { time, not_before } => {
            (Expired, format!("is not valid for another {}", span(*time, *not_before)))
        }
        CertificateError::UnknownIssuer => (UnknownCa, "is from an unknown CA".into()),
        CertificateError::BadSignature => {
            (UnknownCa, "is from an unknown CA with the name of a trusted one, or is forged".into())
        }
        CertificateError::InvalidPurposeContext { .. } => {
            (BadCertificate, "was made for another purpose".into())
        }
        _ => (BadCertificate, format!("is invalid: {}", fault.to_string().escape_debug())),
    }
}

fn their_complaint(alert: AlertDescription) -> (TlsErrorKind, String) {
    use TlsErrorKind::{
        BadCertificate, Expired, MissingCertificate, NotAllowed, Protocol, UnknownCa,
    };
    let (kind, reason) = match alert {
        AlertDescription::CertificateExpired => (Expired, "it has expired, or is not valid yet"),
        AlertDescription::UnknownCA => (UnknownCa, "it is from an unknown CA"),
        AlertDescription::DecryptError => (UnknownCa, "its signature is from an unknown CA or key"),
        AlertDescription::AccessDenied => (NotAllowed, "its identity is not allowed"),
        AlertDescription::UnsupportedCertificate => {
            (BadCertificate, "it was made for another purpose")
        }
        AlertDescription::CertificateRevoked => (BadCertificate, "it is revoked"),
        AlertDescription::BadCertificate | AlertDescription::CertificateUnknown => {
            (BadCertificate, "it has the wrong name, or is otherwise invalid")
        }
        AlertDescription::CertificateRequired => {
            return (MissingCertificate, "got no certificate from us".into());
        }
        _ => return (Protocol, format!("ended the TLS handshake with the alert {alert:?}")),
    };
    (kind, format!("refused our certificate: {reason}"))
}

/// rustls spells a name as `DnsName("name")` or `IpAddress(address)`.
fn bare_name(name: &str) -> &str {
    name.split_once('(').map_or(name, |(_, inner)| inner.trim_matches(['"', ')']))
}

/// The first few of a peer's names, quoted and escaped.
pub(super) fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut shown: Vec<_> = names.by_ref().take(8).map(|name| format!("{name:?}")).collect();
    shown.extend(names.next().map(|_| "more".to_owned()));
    if shown.is_empty() { "no name".to_owned() } else { shown.join(", ") }
}

fn span(from: UnixTime, to: UnixTime) -> String {
    const DAY: u64 = 86_400;
    match to.as_secs().saturating_sub(from.as_secs()) {
        seconds if seconds >= 2 * DAY => format!("{} days", seconds / DAY),
        seconds => format!("{seconds} s"),
    }
}

impl From<TlsError> for Error {
    fn from(error: TlsError) -> Self {
        let code = match error.kind {
            TlsErrorKind::Settings => ErrorCode::InvalidData,
            TlsErrorKind::Protocol => ErrorCode::ProtocolViolation,
            TlsErrorKind::Timeout => ErrorCode::Timeout,
            TlsErrorKind::Overloaded => ErrorCode::LimitExceeded,
            TlsErrorKind::Io => ErrorCode::Unavailable,
            _ => ErrorCode::PermissionDenied,
        };
        Self::new(code, error)
    }
}

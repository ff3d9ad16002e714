//! The one error type of calls and connections, and its form on the wire.

use std::fmt::{self, Write};
use std::sync::Arc;

use udf_wire::ErrorPart;

use crate::Violation;

/// Longer messages are cut, in both directions.
const MAX_MESSAGE_BYTES: usize = 64 << 10;

macro_rules! error_codes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// What kind of failure an [`Error`] is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorCode {
            $($(#[$doc])* $variant,)*
        }

        impl ErrorCode {
            /// The code as the wire spells it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

error_codes! {
    /// The peer broke a rule of the protocol.
    ProtocolViolation = "protocol_violation",
    /// The peer speaks another major version.
    UnsupportedVersion = "unsupported_version",
    /// Something was larger or more frequent than a limit allows.
    LimitExceeded = "limit_exceeded",
    /// The peer does not serve this call.
    UnknownCall = "unknown_call",
    /// The runner has no such script.
    UnknownScript = "unknown_script",
    /// A payload is missing or malformed.
    InvalidPayload = "invalid_payload",
    /// A schema, a batch or a value is not what was declared.
    InvalidData = "invalid_data",
    /// User code failed.
    ScriptError = "script_error",
    /// The caller has no grant for what it asked.
    PermissionDenied = "permission_denied",
    /// What was asked for does not exist.
    NotFound = "not_found",
    /// The sender cannot replay from that row.
    SeekUnavailable = "seek_unavailable",
    /// One end abandoned the call.
    Cancelled = "cancelled",
    /// A deadline passed.
    Timeout = "timeout",
    /// The connection is lost, closing or overloaded.
    Unavailable = "unavailable",
    /// A fault in the reporting end itself, or a code that we do not know.
    Internal = "internal",
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Why a call or a connection failed.
///
/// `Display` escapes control characters, so that a peer's text stays text on a terminal.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: ErrorCode,
    message: String,
    violation: Option<Violation>,
    from_peer: bool,
    never_sent: bool,
}

impl Error {
    /// An error that this end has found.
    pub fn new(code: ErrorCode, message: impl fmt::Display) -> Self {
        let message = shortened(&message.to_string()).to_owned();
        Self(Arc::new(Details {
            code,
            message,
            violation: None,
            from_peer: false,
            never_sent: false,
        }))
    }

    /// What kind of failure this is.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// The cause in words, unescaped.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The rule that we caught the peer breaking.
    pub fn violation(&self) -> Option<Violation> {
        self.0.violation
    }

    /// Whether the peer reported this error, and we did not find it ourselves.
    pub fn is_from_peer(&self) -> bool {
        self.0.from_peer
    }

    /// Whether the call failed before any of it left this process, so that it is safe to repeat.
    pub fn was_never_sent(&self) -> bool {
        self.0.never_sent
    }

    /// Marks the failure of a call that never left this process.
    #[must_use]
    pub fn never_sent(self) -> Self {
        self.with(|details| details.never_sent = true)
    }

    /// The same error with other words.
    #[must_use]
    pub fn with_message(self, message: impl fmt::Display) -> Self {
        self.with(|details| details.message = shortened(&message.to_string()).to_owned())
    }

    fn with(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    pub(crate) fn limit(message: impl fmt::Display) -> Self {
        Self::new(ErrorCode::LimitExceeded, message)
    }

    /// A fault in a frame, after which the byte stream cannot be followed.
    pub(crate) fn framing(error: &udf_wire::Error) -> Self {
        Self::from_wire(error, ErrorCode::ProtocolViolation)
    }

    fn from_wire(error: &udf_wire::Error, code: ErrorCode) -> Self {
        Self::new(if error.is_limit() { ErrorCode::LimitExceeded } else { code }, error)
    }

    pub(crate) fn from_peer(part: &ErrorPart) -> Self {
        let message = shortened(&part.message);
        match ErrorCode::from_name(&part.code) {
            Some(code) => Self::new(code, message),
            None => Self::new(ErrorCode::Internal, format_args!("{:.64}: {message}", part.code)),
        }
        .with(|details| details.from_peer = true)
    }

    pub(crate) fn to_part(&self) -> ErrorPart {
        ErrorPart { code: self.code().name().to_owned(), message: self.message().to_owned() }
    }
}

fn shortened(message: &str) -> &str {
    &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Self::new(ErrorCode::ProtocolViolation, violation)
            .with(|details| details.violation = Some(violation))
    }
}

/// A schema or batch that the wire cannot carry, or that arrived damaged.
impl From<udf_wire::Error> for Error {
    fn from(error: udf_wire::Error) -> Self {
        Self::from_wire(&error, ErrorCode::InvalidData)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.message().chars() {
            if character.is_control() && !matches!(character, '\n' | '\t') {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        write!(f, " ({})", self.code())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("code", &self.code())
            .field("message", &self.message())
            .finish()
    }
}

impl std::error::Error for Error {}

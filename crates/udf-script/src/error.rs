//! Why a call failed.

use std::error::Error as StdError;
use std::fmt::{self, Debug, Display};
use std::iter;
use std::sync::Arc;

use udf_types::{Column, ValueError};

/// The result of a script.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn StdError + Send + Sync>;

/// Who or what is to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The script's own code failed, or something that it called.
    Script,
    /// The script cannot take the call's shape or columns.
    Mismatch,
    /// A value does not fit its argument or its column.
    Value,
    /// The script or its host does not offer the operation.
    Unsupported,
    /// The caller no longer wants the result.
    Cancelled,
}

/// Ends one call. `?` makes one of any error, and `.into()` of any text.
#[derive(Clone)]
pub struct Error(Arc<(ErrorKind, Cause)>);

impl Error {
    /// An error of this kind, from a message or another error.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        Self(Arc::new((kind, cause.into())))
    }

    /// The error of a call that has been cancelled.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the call was cancelled")
    }

    /// Who or what is to blame.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The outermost cause that has the type `E`.
    pub fn find<E: StdError + 'static>(&self) -> Option<&E> {
        self.causes().find_map(|cause| cause.downcast_ref())
    }

    fn causes(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        let first: &(dyn StdError + 'static) = &*self.0.1;
        iter::successors(Some(first), |&cause| match cause.downcast_ref::<std::io::Error>() {
            // Its `source` skips the error that it wraps.
            Some(io) => io.get_ref().map(|inner| inner as _),
            None => cause.source(),
        })
    }

    pub(crate) fn of_column(kind: ErrorKind, column: &Column, reason: impl Display) -> Self {
        Self::new(kind, format!("column {:?} ({}): {reason}", column.name, column.sql_type))
    }

    pub(crate) fn of_value(error: ValueError) -> Self {
        Self::new(ErrorKind::Value, error)
    }

    /// This error for `Read` and `Write`, from which [`Self::find`] still reaches its causes.
    pub(crate) fn into_io(self) -> std::io::Error {
        std::io::Error::other(Wrapped(self))
    }
}

impl<E: Into<Cause>> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::new(ErrorKind::Script, cause)
    }
}

/// `Error` itself cannot be a standard error, since every one of those converts into it.
#[derive(Debug)]
struct Wrapped(Error);

impl Display for Wrapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0, f)
    }
}

impl StdError for Wrapped {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.causes().next()
    }
}

/// The message, followed by each cause that it does not already tell.
impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let told = self.causes().map(ToString::to_string).reduce(|told, cause| {
            if told.contains(&cause) { told } else { format!("{told}: {cause}") }
        });
        f.write_str(&told.unwrap_or_default())
    }
}

impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

//! What can go wrong, sorted by what is at fault.

use std::fmt::Display;

use arrow_schema::ArrowError;

use crate::Limit;

/// Why something could not be encoded or decoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a frame, so nothing after them can be read either.
    #[error("malformed frame: {0}")]
    MalformedFrame(String),
    /// A schema breaks Arrow's rules or the protocol's.
    #[error("invalid schema: {0}")]
    InvalidSchema(String),
    /// A received batch breaks Arrow's rules, or does not match its schema.
    #[error("invalid batch: {0}")]
    InvalidBatch(String),
    /// A batch's buffers were announced on a transport other than the byte stream.
    #[error("the buffer transport {0} is not supported; only Inline is")]
    UnsupportedTransport(String),
    /// Something is larger than allowed.
    #[error("over the limit of {max} {limit}")]
    LimitExceeded {
        /// What was counted.
        limit: Limit,
        /// The most that is allowed.
        max: usize,
    },
    /// A batch is within the limits, but the process cannot get the memory for it.
    #[error("there is no memory for a batch of {0} bytes")]
    OutOfMemory(usize),
    /// A batch given for sending does not match the schema that was to carry it.
    #[error("cannot send the batch: {0}")]
    Unsendable(String),
}

impl Error {
    /// Whether the input was too large, as opposed to wrong.
    pub fn is_limit(&self) -> bool {
        matches!(self, Self::LimitExceeded { .. } | Self::OutOfMemory(_))
    }

    #[cold]
    pub(crate) fn frame(reason: impl Display) -> Self {
        Self::MalformedFrame(brief(reason))
    }

    #[cold]
    pub(crate) fn schema(reason: impl Display) -> Self {
        Self::InvalidSchema(brief(reason))
    }

    #[cold]
    pub(crate) fn batch(reason: impl Display) -> Self {
        Self::InvalidBatch(brief(reason))
    }

    #[cold]
    pub(crate) fn unsendable(reason: impl Display) -> Self {
        Self::Unsendable(brief(reason))
    }

    #[cold]
    pub(crate) fn arrow(error: ArrowError) -> Self {
        match error {
            ArrowError::InvalidArgumentError(reason) => Self::batch(reason),
            other => Self::batch(other),
        }
    }

    /// Names the column at fault.
    #[cold]
    pub(crate) fn in_column(mut self, name: &str) -> Self {
        if let Self::InvalidSchema(reason) | Self::InvalidBatch(reason) | Self::Unsendable(reason) =
            &mut self
        {
            *reason = format!("column {:?}: {reason}", &name[..name.floor_char_boundary(128)]);
        }
        self
    }
}

/// A reason may quote a peer's text, so keep it to one short line without control characters.
fn brief(reason: impl Display) -> String {
    let reason = reason.to_string();
    let line = reason.lines().next().unwrap_or_default();
    line.chars().filter(|c| !c.is_control()).take(300).collect()
}

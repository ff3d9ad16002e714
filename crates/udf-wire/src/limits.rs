//! How much a peer may ask of a receiver.

use std::fmt;

use crate::Error;

/// The most that a receiver accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes in a frame, without the buffers that follow it. The default is 64 MiB.
    pub frame_bytes: usize,
    /// Bytes in a batch's buffers. The default is 256 MiB.
    ///
    /// It also bounds what those bytes stand for: every value at every level of nesting counts as
    /// one bit, and every string or binary view as the bytes that it points at.
    pub batch_bytes: usize,
    /// Rows in a batch, and in any null or run-end array inside it. The default is 16,777,216.
    pub batch_rows: usize,
    /// Columns beside the ids. A nested column counts once for each leaf. The default is 10,000.
    pub columns: usize,
    /// Levels of fields beneath a column: a list of integers has one. The default is 64.
    pub nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            frame_bytes: 64 << 20,
            batch_bytes: 256 << 20,
            batch_rows: 1 << 24,
            columns: 10_000,
            nesting: 64,
        }
    }
}

/// The quantity that an [`Error::LimitExceeded`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// See [`Limits::frame_bytes`].
    FrameBytes,
    /// A frame's size when each shared part counts as often as it is used.
    ExpandedFrameBytes,
    /// The payloads in one frame, of which there may be 65,536.
    Payloads,
    /// See [`Limits::batch_bytes`].
    BatchBytes,
    /// What a batch's bytes stand for. See [`Limits::batch_bytes`].
    ExpandedBatchBytes,
    /// See [`Limits::batch_rows`].
    BatchRows,
    /// See [`Limits::columns`].
    Columns,
    /// See [`Limits::nesting`].
    Nesting,
    /// The largest offset or run end that a column's type can hold.
    Offset,
}

impl Limit {
    #[inline]
    pub(crate) fn check(self, amount: usize, max: usize) -> Result<(), Error> {
        if amount <= max { Ok(()) } else { Err(self.exceeded(max)) }
    }

    pub(crate) fn exceeded(self, max: usize) -> Error {
        Error::LimitExceeded { limit: self, max }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FrameBytes => "bytes in a frame",
            Self::ExpandedFrameBytes => "bytes in this frame once its shared parts are expanded",
            Self::Payloads => "payloads in a frame",
            Self::BatchBytes => "bytes in a batch",
            Self::ExpandedBatchBytes => "bytes in a batch once its values are expanded",
            Self::BatchRows => "rows in a batch",
            Self::Columns => "columns",
            Self::Nesting => "levels of nesting",
            Self::Offset => "elements in one array of this type",
        })
    }
}

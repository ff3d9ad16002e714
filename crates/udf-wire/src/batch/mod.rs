//! Batches of rows, to and from their buffers.

mod claims;
mod decode;
mod encode;
mod header;

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
pub use header::BatchHeader;

use crate::Ids;

/// Rows of user columns, with the ids that say where each row belongs.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    /// The user's columns.
    pub columns: RecordBatch,
    /// Each row's group.
    pub group_ids: Option<Ids>,
    /// Each row's id. In a script's output, the id of the input row that it came from.
    pub row_ids: Option<Ids>,
    /// Whether the last row is the last of its group.
    pub ends_group: bool,
}

impl Batch {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.num_rows()
    }

    /// The `len` rows from `offset` on, in the same memory. The slice knows if it ends a group.
    ///
    /// # Panics
    /// If those rows reach past the end.
    #[must_use]
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        Self {
            columns: self.columns.slice(offset, len),
            group_ids: self.group_ids.as_ref().map(|ids| ids.slice(offset, len)),
            row_ids: self.row_ids.as_ref().map(|ids| ids.slice(offset, len)),
            ends_group: self.group_ends_with(&(offset..offset + len)),
        }
    }

    fn group_ends_with(&self, rows: &Range<usize>) -> bool {
        match &self.group_ids {
            Some(ids) => ids.group_ends_with(rows, self.ends_group),
            None => self.ends_group && !rows.is_empty() && rows.end == self.rows(),
        }
    }
}

impl From<RecordBatch> for Batch {
    fn from(columns: RecordBatch) -> Self {
        Self { columns, group_ids: None, row_ids: None, ends_group: false }
    }
}

/// A batch that is ready to send.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EncodedBatch {
    /// Goes into the frame.
    pub header: BatchHeader,
    /// The body in pieces, to write back to back after the frame. None is empty, and they share the
    /// arrays' memory wherever that already has the wire's layout.
    pub buffers: Vec<Buffer>,
}

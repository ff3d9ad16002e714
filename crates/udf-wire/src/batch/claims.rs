//! What a batch's bytes stand for.
//!
//! Null and run-end arrays claim any number of rows in a few bytes, and many views can point at
//! the same bytes. Senders and receivers count alike, so a sender can cut to what will be accepted.

use arrow_schema::DataType;

use crate::{Error, Limit, Limits};

#[derive(Clone, Copy)]
pub(super) struct Claims {
    bytes: usize,
    max_bytes: usize,
    max_rows: usize,
}

impl Claims {
    pub(super) const UNLIMITED: Self =
        Self { bytes: 0, max_bytes: usize::MAX, max_rows: usize::MAX };

    pub(super) fn within(limits: &Limits) -> Self {
        Self { bytes: 0, max_bytes: limits.batch_bytes, max_rows: limits.batch_rows }
    }

    pub(super) fn add_array(&mut self, data_type: &DataType, len: usize) -> Result<(), Error> {
        if matches!(data_type, DataType::Null | DataType::RunEndEncoded(..)) {
            Limit::BatchRows.check(len, self.max_rows)?;
        }
        self.add_bytes(len / 8)
    }

    pub(super) fn add_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes = self.bytes.saturating_add(bytes);
        Limit::ExpandedBatchBytes.check(self.bytes, self.max_bytes)
    }
}

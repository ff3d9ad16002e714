//! Finds the groups in sorted rows.

use arrow_array::{RecordBatch, UInt64Array};
use arrow_ord::ord::make_comparator;
use arrow_ord::partition::partition;
use arrow_schema::{ArrowError, SortOptions};
use arrow_select::take::take_record_batch;

/// Finds where the keys of sorted rows change, from one batch to the next.
///
/// Its results are for [`Input::group_starts`](super::Input::group_starts) and
/// [`Input::group_keys`](super::Input::group_keys).
#[derive(Debug, Default)]
pub struct GroupFinder {
    /// The keys of the last row so far.
    last: Option<RecordBatch>,
}

impl GroupFinder {
    /// Takes the key columns of the next batch. Gives the rows at which groups start, and the keys of those groups.
    ///
    /// NULLs are equal to one another, and doubles are equal if their bits are.
    pub fn find(&mut self, keys: &RecordBatch) -> Result<(Vec<usize>, RecordBatch), ArrowError> {
        let Some(last_row) = keys.num_rows().checked_sub(1) else {
            return Ok((Vec::new(), keys.clone()));
        };
        let before = self.last.replace(keys.slice(last_row, 1));
        let mut continues = before.is_some();
        for (earlier, later) in before.iter().flat_map(RecordBatch::columns).zip(keys.columns()) {
            continues &= make_comparator(earlier, later, SortOptions::default())?(0, 0).is_eq();
        }
        let groups = partition(keys.columns())?.ranges();
        let starts: Vec<_> = groups.iter().map(|rows| rows.start).skip(continues.into()).collect();
        let firsts = UInt64Array::from_iter_values(starts.iter().map(|&row| row as u64));
        Ok((starts, take_record_batch(keys, &firsts)?))
    }
}

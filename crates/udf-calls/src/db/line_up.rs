//! Puts each output row beside the pass-through row or group keys that it answers.

use std::iter::repeat_n;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_select::take::take_record_batch;
use udf_wire::Ids;

use super::spool::Found;
use crate::{Error, ErrorCode};

/// Repeating a wide row for each of many results multiplies its size, so output is cut to about this.
const MAX_REPEATED_BYTES: usize = 16 << 20;

/// A row of `kept` for each of the first `units`: at least one, and as many as `kept` has rows for.
/// The units must rise, and start within `kept`.
pub(super) fn line_up(units: &Ids, kept: &Found<'_>) -> Result<RecordBatch, Error> {
    let (columns, end) = (&kept.rows.columns, kept.first + kept.rows.ids.len() as u64);
    let take = |indices: Vec<u64>| {
        let taken = if columns.num_columns() == 0 {
            let options =
                arrow_array::RecordBatchOptions::new().with_row_count(Some(indices.len()));
            RecordBatch::try_new_with_options(columns.schema(), Vec::new(), &options)
        } else {
            take_record_batch(columns, &UInt64Array::from(indices))
        };
        taken.map_err(|error| Error::new(ErrorCode::Internal, error))
    };
    if let Some(run) = units.runs().next().filter(|run| run.ascending && run.len == units.len()) {
        let len = run.len.min((end - run.first) as usize);
        return Ok(columns.slice((run.first - kept.first) as usize, len));
    }

    // No row is wider than all of them together.
    let safe_repeats = (MAX_REPEATED_BYTES / kept.bytes.max(1)).max(1);
    let mut indices = Vec::new();
    for (unit, stretch) in units.stretches().take_while(|(unit, _)| *unit < end) {
        let index = unit - kept.first;
        if stretch.len() <= safe_repeats {
            indices.extend(repeat_n(index, stretch.len()));
            continue;
        }
        if indices.is_empty() {
            let width = super::spool::bytes_of(&take(vec![index])?).max(1);
            indices.extend(repeat_n(index, stretch.len().min(MAX_REPEATED_BYTES / width).max(1)));
        }
        break;
    }
    take(indices)
}

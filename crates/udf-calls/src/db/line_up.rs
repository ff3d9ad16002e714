//! Puts each output row beside the pass-through row or group keys that it answers.

use std::iter::repeat_n;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_select::take::take_record_batch;
use udf_wire::Ids;

use super::ledger::no_columns;
use super::spool::{Found, bytes_of};
use crate::{Error, ErrorCode};

/// Repeating a wide row for each of many results multiplies its size, so output is cut to about this.
const MAX_REPEATED_BYTES: usize = 16 << 20;
/// A few bytes of run-end ids can claim millions of rows, and each takes an index here.
const MAX_TAKEN_ROWS: usize = 64 << 10;

/// A row of `kept` for each of the first `units`: at least one, and as many as `kept` has rows for.
/// The units must rise, and start within `kept`.
pub(super) fn line_up(units: &Ids, kept: &Found<'_>) -> Result<RecordBatch, Error> {
    let (columns, end) = (&kept.rows.columns, kept.first + kept.rows.ids.len() as u64);
    if let Some(run) = units.runs().next().filter(|run| run.ascending && run.len == units.len()) {
        let len = run.len.min((end - run.first) as usize);
        return Ok(columns.slice((run.first - kept.first) as usize, len));
    }

    // No row is wider than all of them together, so only those that repeat more often are measured.
    let safe_repeats = (MAX_REPEATED_BYTES / kept.bytes.max(1)).max(1);
    let (mut indices, mut room) = (Vec::new(), MAX_REPEATED_BYTES);
    let units = units.slice(0, units.len().min(MAX_TAKEN_ROWS));
    for (unit, stretch) in units.stretches().take_while(|(unit, _)| *unit < end) {
        let (index, mut repeats) = (unit - kept.first, stretch.len());
        if repeats > safe_repeats {
            let width = width_of(columns, index as usize);
            repeats = repeats.min(room / width).max(1);
            room = room.saturating_sub(repeats * width);
        }
        indices.extend(repeat_n(index, repeats));
        if repeats < stretch.len() {
            break;
        }
    }
    let taken = match columns.num_columns() {
        0 => return no_columns(indices.len()),
        _ => take_record_batch(columns, &UInt64Array::from(indices)),
    };
    taken.map_err(|error| Error::new(ErrorCode::Internal, error))
}

/// What each copy of a row adds. Dictionaries and the buffers of views are shared, and do not count.
fn width_of(columns: &RecordBatch, row: usize) -> usize {
    bytes_of(&columns.slice(row, 1)).saturating_sub(bytes_of(&columns.slice(row, 0))) + 1
}

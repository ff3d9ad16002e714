//! Rows that hold their own numbers, so that a gap or a repeat shows.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{RecordBatch, UInt64Array};
use udf_wire::{Batch, DataSchema};

pub(super) static SCHEMA: LazyLock<DataSchema> =
    LazyLock::new(|| DataSchema::new(batch(0..0).columns.schema()).unwrap());

pub(super) fn batch(rows: Range<u64>) -> Batch {
    let numbers = Arc::new(UInt64Array::from_iter_values(rows));
    RecordBatch::try_from_iter([("n", numbers as _)]).unwrap().into()
}

pub(super) fn numbers(batch: &Batch) -> &[u64] {
    batch.columns.column(0).as_primitive::<UInt64Type>().values()
}

//! Batches whose every value follows from its row number.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, StringArray, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use udf_session::Data;
use udf_wire::{Batch, DataSchema, IdEncoding, Ids};

pub(crate) const LONGEST_TEXT: usize = 40;

pub(crate) fn schema() -> DataSchema {
    let fields =
        [Field::new("number", DataType::UInt64, false), Field::new("text", DataType::Utf8, true)];
    thread_local!(static SCHEMA: std::cell::OnceCell<DataSchema> = const { std::cell::OnceCell::new() });
    let build = || {
        DataSchema::new(Arc::new(Schema::new(fields.to_vec())))
            .unwrap()
            .with_row_ids(IdEncoding::Ranges)
    };
    SCHEMA.with(|schema| schema.get_or_init(build).clone())
}

pub(crate) fn batch(rows: Range<u64>) -> Batch {
    let text = |row: u64| {
        (!row.is_multiple_of(7)).then(|| {
            "abc".chars().cycle().take(row as usize * 13 % LONGEST_TEXT).collect::<String>()
        })
    };
    let numbers = Arc::new(UInt64Array::from_iter_values(rows.clone()));
    let texts = Arc::new(rows.clone().map(text).collect::<StringArray>());
    let columns = RecordBatch::try_new(schema().columns().clone(), vec![numbers, texts]).unwrap();
    Batch { row_ids: Some(Ids::range(rows.start, columns.num_rows())), ..columns.into() }
}

/// The schema, and the first rows.
pub(crate) fn start(rows: Range<u64>) -> Data {
    Data { schema: Some(schema()), batch: Some(batch(rows)), ..Data::default() }
}

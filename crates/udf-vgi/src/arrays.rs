//! Conversions of Arrow arrays that change no value.

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, SchemaRef};

use crate::Result;

/// The values in another type, if they come back from it unchanged.
pub(crate) fn losslessly(values: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    if values.data_type() == to {
        return Some(values.clone());
    }
    if values.logical_null_count() == values.len() {
        return Some(new_null_array(to, values.len()));
    }
    let converted = strictly(values, to).ok()?;
    let back = strictly(&converted, values.data_type()).ok()?;
    (&back == values).then_some(converted)
}

/// Arrow's cast, failing where that would give NULL.
pub(crate) fn strictly(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..Default::default() })?)
}

/// A batch that may have no columns.
pub(crate) fn batch_of(
    schema: &SchemaRef,
    arrays: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
}

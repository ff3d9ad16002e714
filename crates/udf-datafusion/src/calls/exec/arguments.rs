//! Converts arguments to the types that a script declares.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use udf_calls::ErrorCode;
use udf_types::{Column, TextFormat};

use crate::catalog::Script;
use crate::error::coded;
use crate::types::text_format;

/// DataFusion sizes its batches by rows. Several converted ones are in flight, and their text has 32-bit offsets.
const MAX_PIECE_BYTES: usize = 2 << 20;

/// Exact or not at all, in the session's time zone.
pub(in crate::calls) struct Conversion {
    script: Arc<Script>,
    format: TextFormat,
}

impl Conversion {
    pub(in crate::calls) fn new(script: &Arc<Script>, options: &ConfigOptions) -> Result<Self> {
        Ok(Self { script: script.clone(), format: text_format(options)? })
    }

    pub(in crate::calls) fn apply(
        &self,
        parameter: &Column,
        values: &ArrayRef,
    ) -> Result<ArrayRef> {
        let script = &self.script;
        let converted = parameter.convert(values, &self.format);
        converted.map_err(|error| {
            coded(ErrorCode::InvalidData, format_args!("script {script}: an argument: {error}"))
        })
    }
}

/// Halves a batch until these columns are small enough to convert, and adds the pieces in order.
pub(super) fn cut(batch: RecordBatch, columns: &[usize], pieces: &mut Vec<RecordBatch>) {
    let (rows, half) = (batch.num_rows(), batch.num_rows() / 2);
    let bytes = columns.iter().map(|&column| converted_bytes(batch.column(column)));
    if half == 0 || bytes.sum::<usize>() <= MAX_PIECE_BYTES {
        return pieces.push(batch);
    }
    cut(batch.slice(0, half), columns, pieces);
    cut(batch.slice(half, rows - half), columns, pieces);
}

/// About what a conversion allocates.
fn converted_bytes(values: &ArrayRef) -> usize {
    match values.data_type() {
        DataType::Utf8View => values.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => values.as_binary_view().total_buffer_bytes_used(),
        DataType::LargeUtf8 => values.as_string::<i64>().offsets().lengths().sum(),
        DataType::LargeBinary => values.as_binary::<i64>().offsets().lengths().sum(),
        other => other.primitive_width().unwrap_or_default() * values.len(),
    }
}

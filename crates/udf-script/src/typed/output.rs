//! Collects output rows into batches of a bounded size.

use std::mem;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use udf_types::{Column, SqlType, TextFormat};

use super::Writer;
use super::binding::check_results;
use crate::{Call, Error, Result, Row};

const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 1 << 16;

/// Rows that have not been handed over yet.
pub(super) struct Output<W> {
    pub writer: W,
    pub rows: usize,
    /// What a row takes whatever its values.
    row_bytes: usize,
}

impl<W: Writer> Output<W> {
    pub(super) fn of<R: Row<Writer = W>>(call: &Call<'_>) -> Result<Self> {
        check_results(R::slots, call.output)?;
        let row_bytes = call.output.iter().map(least_bytes).sum::<usize>();
        let row_bytes = row_bytes.max(BATCH_BYTES / BATCH_ROWS);
        Ok(Self { writer: W::new(&mut call.output.iter()), rows: 0, row_bytes })
    }

    /// Counts the row that the writer just took, and tells whether the batch is now full.
    #[inline]
    pub(super) fn count_row(&mut self) -> bool {
        self.rows += 1;
        self.rows * self.row_bytes + self.writer.variable_bytes() >= BATCH_BYTES
    }

    /// The rows so far, if there are any.
    pub(super) fn take(&mut self, call: &Call<'_>) -> Result<Option<RecordBatch>> {
        if mem::take(&mut self.rows) == 0 {
            return Ok(None);
        }
        let mut arrays = Vec::with_capacity(call.output.len());
        self.writer.finish(&mut arrays);
        conform(call.output, call.output_schema, &arrays).map(Some)
    }
}

fn least_bytes(column: &Column) -> usize {
    match column.sql_type {
        SqlType::Char { length, .. } => length as usize,
        SqlType::Hashtype { bytes, .. } => bytes.into(),
        other => other.data_type().primitive_width().unwrap_or(4),
    }
}

/// Converts an array for each column to its declaration.
pub(crate) fn conform(
    columns: &[Column],
    schema: &SchemaRef,
    arrays: &[ArrayRef],
) -> Result<RecordBatch> {
    let format = TextFormat::default();
    let converted =
        columns.iter().zip(arrays).map(|(column, array)| column.convert(array, &format));
    let arrays = converted.collect::<Result<_, _>>().map_err(Error::of_value)?;
    Ok(RecordBatch::try_new(schema.clone(), arrays)?)
}

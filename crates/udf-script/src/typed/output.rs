//! Collects output rows into batches of a bounded size.

use std::mem;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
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
    /// How many rows fill a batch whatever their values.
    pub max_rows: usize,
    /// The rows that came one by one, and the room for them.
    rows: usize,
    room: usize,
}

impl<W: Writer> Output<W> {
    pub(super) fn of<R: Row<Writer = W>>(call: &Call<'_>) -> Result<Self> {
        check_results(R::slots, call.output)?;
        let row_bytes = call.output.iter().map(least_bytes).sum::<usize>();
        let max_rows = BATCH_BYTES.div_ceil(row_bytes.max(1)).min(BATCH_ROWS);
        let writer = W::new(&mut call.output.iter());
        Ok(Self { writer, max_rows, rows: 0, room: 0 })
    }

    /// Has `push` add one row, and tells whether the batch is now full.
    #[inline]
    pub(super) fn push_with(&mut self, push: impl FnOnce(&mut W) -> Result<()>) -> Result<bool> {
        if self.rows >= self.room {
            self.grow();
        }
        push(&mut self.writer)?;
        self.rows += 1;
        Ok(self.rows >= self.max_rows || is_full(&self.writer))
    }

    #[cold]
    fn grow(&mut self) {
        self.room = (self.rows * 2).clamp(1, self.max_rows);
        self.writer.make_room(self.room);
    }

    /// The rows that came one by one, if there are any.
    pub(super) fn take(&mut self, call: &Call<'_>) -> Result<Option<RecordBatch>> {
        if mem::take(&mut self.rows) == 0 {
            return Ok(None);
        }
        self.room = 0;
        self.finish(call, None).map(Some)
    }

    /// The writer's rows, among which it has left out the NULLs of `skipped`.
    pub(super) fn finish(
        &mut self,
        call: &Call<'_>,
        skipped: Option<&NullBuffer>,
    ) -> Result<RecordBatch> {
        let mut arrays = Vec::with_capacity(call.output.len());
        self.writer.finish(skipped, &mut arrays);
        conform(call.output, call.output_schema, &arrays)
    }
}

/// Whether long values have filled a batch.
#[inline]
pub(super) fn is_full(writer: &impl Writer) -> bool {
    writer.variable_bytes() >= BATCH_BYTES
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

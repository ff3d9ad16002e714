//! What batches and data frames are built on.

use arrow_array::{Array, ArrayRef, RecordBatch};
use pyo3::prelude::*;
use udf_types::{Column, Shape};

use super::{Ctx, State, misuse};
use crate::runner::link::call_ended;
use crate::runner::output::InputRows;

/// The input rows that emitted arrays came from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The current row.
    Current,
    /// One output row for each row that a `SCALAR` script has taken.
    RowForRow,
    /// For each output row, a position among the rows that a `SCALAR` script has taken.
    Rows(&'a [u32]),
}

impl Ctx {
    pub(crate) fn input(&self) -> &[Column] {
        &self.layout.input
    }

    pub(crate) fn output(&self) -> &[Column] {
        &self.layout.output
    }

    /// The positions of the input columns that hold large values, and of the output columns.
    pub(crate) fn large_columns(&self) -> (&[usize], &[usize]) {
        (&self.layout.large_input, &self.layout.large_output)
    }

    pub(crate) fn shape(&self) -> Shape {
        self.layout.shape
    }

    /// Up to `most` rows of one input batch, after which the cursor is on the next unread row.
    /// `None` at the end of the group, or of a `SCALAR` script's batch.
    pub(crate) fn take_rows(&self, py: Python<'_>, most: usize) -> PyResult<Option<RecordBatch>> {
        self.link.check()?;
        let State { rows, taken, .. } = &mut *self.state(py)?;
        rows.find_row(py)?;
        let slice = rows.slice(*taken, most);
        *if self.is_set() { &mut rows.row } else { taken } +=
            slice.as_ref().map_or(0, RecordBatch::num_rows);
        Ok(slice)
    }

    /// The row that this `run` of a `SCALAR` script began on.
    pub(crate) fn current_row(&self, py: Python<'_>) -> PyResult<RecordBatch> {
        self.state(py)?.rows.slice(0, 1).ok_or_else(call_ended)
    }

    /// Returns whether the end had been noted before, since the group began or was reset.
    pub(crate) fn note_end(&self, py: Python<'_>) -> bool {
        self.state(py).is_ok_and(|mut state| std::mem::replace(&mut state.rows.has_noted_end, true))
    }

    /// How many rows this `run` of a `SCALAR` script has taken.
    #[inline]
    pub(crate) fn taken(&self, py: Python<'_>) -> usize {
        self.state(py).map_or(0, |state| state.taken)
    }

    #[inline]
    pub(crate) fn check_emits(&self) -> PyResult<()> {
        match self.layout.shape.output {
            udf_types::OutputKind::Emits => self.link.check(),
            udf_types::OutputKind::Returns => {
                Err(misuse("emit() is not allowed in a RETURNS script"))
            }
        }
    }

    /// Emits an array of any suitable Arrow type for each column. Nothing may write to them later.
    pub(crate) fn emit_arrays(
        &self,
        py: Python<'_>,
        arrays: &[ArrayRef],
        from: Source<'_>,
    ) -> PyResult<()> {
        self.link.check()?;
        self.check_width(arrays.len())?;
        let len = arrays.first().map_or(0, |array| array.len());
        if arrays.iter().any(|array| array.len() != len) {
            return Err(misuse("the output columns differ in length"));
        }
        let state = &mut *self.state(py)?;
        let (first, taken) = (state.rows.row, state.taken.max(1));
        let (origins, span) = match from {
            Source::Current => (InputRows::Listed(vec![state.origin()? as u32; len]), None),
            Source::RowForRow if len == taken => {
                (InputRows::Consecutive { first, len }, Some((0, len - 1)))
            }
            Source::Rows(rows) if len == rows.len() && rows.is_sorted() => {
                let origins = rows.iter().map(|row| row.saturating_add(first as u32)).collect();
                let span = rows.first().zip(rows.last());
                (
                    InputRows::Listed(origins),
                    span.map(|(&low, &high)| (low as usize, high as usize)),
                )
            }
            _ => return Err(misuse("the output does not line up with the rows that were taken")),
        };
        if span.is_some_and(|(low, high)| low < state.answered || high >= taken) {
            return Err(misuse("the output must follow the order of the rows that were taken"));
        }
        state.rows.output.push_arrays(py, &self.layout.output, arrays, origins)?;
        state.answered = span.map_or(state.answered, |(_, high)| high);
        Ok(())
    }
}

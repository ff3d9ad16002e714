//! The exchange that a script sees: it hides the kept columns, and checks what comes out.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use udf_script::{Emitted, Exchange, InputBatch, Origins};

use super::binding::Binding;
use crate::Result;
use crate::arrays::batch_of;

pub(super) struct Checked<'a> {
    binding: &'a Binding,
    inner: &'a mut dyn Exchange,
    arguments: SchemaRef,
    current: Option<RecordBatch>,
}

impl<'a> Checked<'a> {
    pub(super) fn new(binding: &'a Binding, inner: &'a mut dyn Exchange) -> Self {
        let arguments = &binding.admitted().fields()[..binding.kept().start];
        let arguments = arrow_schema::Schema::new(arguments).into();
        Self { binding, inner, arguments, current: None }
    }

    fn enter(&mut self, batch: InputBatch) -> Result<InputBatch> {
        let all = self.current.insert(batch.columns);
        let arguments = all.columns()[..self.binding.kept().start].to_vec();
        Ok(InputBatch { columns: batch_of(&self.arguments, arguments, all.num_rows())?, ..batch })
    }
}

impl Exchange for Checked<'_> {
    fn next_batch(&mut self) -> Result<Option<InputBatch>> {
        self.current = None;
        self.inner.next_batch()?.map(|batch| self.enter(batch)).transpose()
    }

    fn continue_group(&mut self) -> Result<Option<InputBatch>> {
        self.inner.continue_group()?.map(|batch| self.enter(batch)).transpose()
    }

    fn rewind(&mut self) -> Result<InputBatch> {
        self.inner.rewind().and_then(|batch| self.enter(batch))
    }

    fn emit(&mut self, output: Emitted<'_>) -> Result<()> {
        let rows = output.columns.num_rows();
        if rows == 0 {
            return Ok(());
        }
        let input = self.current.as_ref().ok_or("the script emitted without an input row")?;
        output.origins.highest(rows, input.num_rows())?;
        let kept = &input.columns()[self.binding.kept()];
        let columns = self.binding.present(&output.columns, kept, output.origins)?;
        self.inner.emit(Emitted { columns, ..output })
    }
}

/// The input row of each output row.
pub(super) fn origins_of<'a>(output: &Emitted<'a>) -> impl Iterator<Item = usize> + 'a {
    let origins = output.origins;
    (0..output.columns.num_rows()).map(move |row| match origins {
        Origins::From(first) => first + row,
        Origins::Rows(rows) => rows[row] as usize,
    })
}

pub(super) const NO_GROUP: &str = "the script rewinds without a group";

/// The exchange of a run that only checks a call.
pub(super) struct NoRows;

impl Exchange for NoRows {
    fn next_batch(&mut self) -> Result<Option<InputBatch>> {
        Ok(None)
    }

    fn continue_group(&mut self) -> Result<Option<InputBatch>> {
        Ok(None)
    }

    fn rewind(&mut self) -> Result<InputBatch> {
        Err(NO_GROUP.into())
    }

    fn emit(&mut self, _: Emitted<'_>) -> Result<()> {
        Err("the script emitted without an input row".into())
    }
}

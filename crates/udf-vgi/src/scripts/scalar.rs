//! `SCALAR` scripts: one run for each stream, which answers each batch with one batch.

use std::mem;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;
use udf_script::{Emitted, Exchange, InputBatch};
use udf_types::OutputKind;

use super::binding::Binding;
use super::checked::{NO_GROUP, origins_of};
use crate::records::{GlobalInitResponse, InitPhase, InitRequest};
use crate::{Reply, Request, Result, Turns};

/// The most output for one batch of input.
const MAX_ANSWER_BYTES: usize = 256 << 20;
pub(super) const ONE_EACH: &str =
    "the script must return one value for each row or group, in order";

pub(super) fn init(request: &Request, init: &InitRequest, binding: Binding) -> Result<Reply> {
    // Streams share nothing, so the id names nothing.
    let header = header(init.execution_id.clone().unwrap_or_else(|| b"scalar".to_vec()));
    let has_input = init.phase != Some(InitPhase::Finalize);
    request.converse(&header, binding.results(), move |turns| {
        let mut exchange =
            LockStep { binding: &binding, turns, open: None, answer: Answer::default(), has_input };
        if has_input { binding.with_context(|cx| binding.run(cx, &mut exchange)) } else { Ok(()) }
    })
}

/// Offered more workers, the Python clients spread batches over them and give the results in any order. DuckDB opens a
/// stream for each of its threads anyway.
pub(super) fn header(execution_id: Vec<u8>) -> GlobalInitResponse {
    GlobalInitResponse { execution_id, max_workers: 1, ..Default::default() }
}

/// Output that has to go out as one batch.
#[derive(Default)]
pub(super) struct Answer {
    parts: Vec<RecordBatch>,
    bytes: usize,
    pub rows: usize,
}

impl Answer {
    pub(super) fn push(&mut self, part: RecordBatch) -> Result<()> {
        for array in part.columns() {
            self.bytes += size_of::<RecordBatch>() + array.to_data().get_slice_memory_size()?;
        }
        if self.bytes > MAX_ANSWER_BYTES {
            let limit = MAX_ANSWER_BYTES >> 20;
            return Err(format!("the output for one batch of input is over {limit} MiB").into());
        }
        self.rows += part.num_rows();
        self.parts.push(part);
        Ok(())
    }

    pub(super) fn join(self, schema: &SchemaRef) -> Result<RecordBatch> {
        Ok(concat_batches(schema, &self.parts)?)
    }
}

struct LockStep<'a> {
    binding: &'a Binding,
    turns: &'a mut dyn Turns,
    /// The rows of the batch that awaits its answer.
    open: Option<usize>,
    answer: Answer,
    has_input: bool,
}

impl LockStep<'_> {
    fn returns(&self) -> bool {
        self.binding.shape().output == OutputKind::Returns
    }
}

impl Exchange for LockStep<'_> {
    fn next_batch(&mut self) -> Result<Option<InputBatch>> {
        while self.has_input {
            if let Some(rows) = self.open.take() {
                if self.returns() && self.answer.rows != rows {
                    return Err(ONE_EACH.into());
                }
                self.turns
                    .send(mem::take(&mut self.answer).join(&self.binding.results())?.into())?;
            }
            let Some(input) = self.turns.receive()? else { break };
            let rows = *self.open.insert(input.batch.num_rows());
            if rows > 0 {
                let columns = self.binding.admit(input.batch.columns(), rows)?;
                return Ok(Some(InputBatch {
                    columns,
                    group_starts: Vec::new(),
                    ends_group: true,
                }));
            }
        }
        self.has_input = false;
        Ok(None)
    }

    fn continue_group(&mut self) -> Result<Option<InputBatch>> {
        Ok(None)
    }

    fn rewind(&mut self) -> Result<InputBatch> {
        Err(NO_GROUP.into())
    }

    fn emit(&mut self, output: Emitted<'_>) -> Result<()> {
        let due = self.answer.rows..self.answer.rows + output.columns.num_rows();
        if self.returns() && !origins_of(&output).eq(due) {
            return Err(ONE_EACH.into());
        }
        self.answer.push(output.columns)
    }
}

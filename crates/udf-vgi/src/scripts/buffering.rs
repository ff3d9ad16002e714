//! `SET ... EMITS` scripts as buffering table functions.
//!
//! The input is [spooled](crate::spool), and one stream then runs the script.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_row::{RowConverter, SortField};
use arrow_schema::DataType;
use udf_script::{Context, Emitted, Error};

use super::binding::Binding;
use super::groups::Groups;
use super::held::Held;
use super::release::trim_now_and_then;
use super::scalar::header;
use super::{Library, MAX_STATE};
use crate::arrays::strictly;
use crate::records::{
    InitPhase, InitRequest, TableBufferingCombineRequest, TableBufferingCombineResult,
    TableBufferingDestructorRequest, TableBufferingDestructorResult, TableBufferingProcessRequest,
};
use crate::scratch::Scratch;
use crate::spool::{self, Spool};
use crate::{Reply, Request, Result};

pub(super) fn init(request: &Request, init: &InitRequest, binding: Binding) -> Result<Reply> {
    let scratch = match &init.execution_id {
        Some(id) => Scratch::open(id)?,
        None => Scratch::create(request)?,
    };
    let header = header(scratch.id().to_vec());
    let rows = match (init.phase, &init.finalize_state_id) {
        (Some(InitPhase::TableBuffering), _) => {
            trim_now_and_then(&scratch, binding.library.max_state_bytes);
            return request.converse(&header, binding.results(), |_| Ok(()));
        }
        (Some(InitPhase::TableBufferingFinalize), Some(id)) => {
            spool::rows_in(std::slice::from_ref(id))?
        }
        _ => return Err(format!("{} is a buffering function", init.bind_call.function_name).into()),
    };
    let spool = Spool::open(&scratch, rows, request.codec())?;
    request.converse(&header, binding.results(), move |turns| {
        let mut is_wanted = true;
        let send = |batch: RecordBatch| {
            is_wanted = is_wanted && turns.receive()?.is_some();
            if is_wanted { turns.send(batch.into()) } else { Err(Error::cancelled()) }
        };
        let input = Input { binding: &binding, spool };
        let outcome = binding.with_context(|cx| input.run(cx, send));
        if is_wanted { outcome } else { Ok(()) }
    })
}

pub(super) fn process(library: &Library, request: &Request) -> Result<Reply> {
    let TableBufferingProcessRequest { execution_id, input_batch, .. } = request.record()?;
    let scratch = Scratch::open(&execution_id)?;
    spool::store(request, &scratch, &input_batch, library.max_state_bytes, MAX_STATE)
}

pub(super) fn combine(request: &Request) -> Result<Reply> {
    let rows = spool::rows_in(&request.record::<TableBufferingCombineRequest>()?.state_ids)?;
    let finalize_state_ids = (rows > 0).then(|| spool::state_id(rows)).into_iter().collect();
    request.reply(&TableBufferingCombineResult { finalize_state_ids })
}

pub(super) fn destroy(request: &Request) -> Result<Reply> {
    let TableBufferingDestructorRequest { execution_id, .. } = request.record()?;
    Scratch::open(&execution_id)?.remove()?;
    request.reply(&TableBufferingDestructorResult::default())
}

/// The stored input.
struct Input<'a> {
    binding: &'a Binding,
    spool: Spool,
}

impl Input<'_> {
    fn run(
        mut self,
        cx: &Context<'_>,
        mut send: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let binding = self.binding;
        let emit = |_, output: Emitted<'_>| send(output.columns);
        if binding.kept().is_empty() && binding.order()?.is_empty() {
            let ends = [self.spool.rows];
            let read = |from| {
                if from == 0 {
                    self.spool.rewind();
                }
                self.next()
            };
            return binding.run(cx, &mut Groups::new(&ends, read, emit));
        }
        let (held, groups) = self.hold()?;
        let ends = held.ends(&groups);
        binding.run(cx, &mut Groups::new(&ends, held.reader(&groups, &ends), emit))
    }

    fn next(&mut self) -> Result<RecordBatch> {
        let batch = self.spool.next_batch()?;
        self.binding.admit(batch.columns(), batch.num_rows())
    }

    /// Reads all rows into groups, which are numbered as they first appear.
    fn hold(&mut self) -> Result<(Held, Vec<u64>)> {
        let mut held = Held::new(self.binding)?;
        let (mut converter, mut numbers) = (None, HashMap::<Box<[u8]>, u64>::new());
        while self.spool.has_more() {
            let batch = self.next()?;
            let keys = batch.columns()[self.binding.kept()].iter().map(comparable);
            let keys = keys.collect::<Result<Vec<_>>>()?;
            let mut groups = vec![0; batch.num_rows()];
            if !keys.is_empty() {
                let fields = keys.iter().map(|key| SortField::new(key.data_type().clone()));
                let converter = match &converter {
                    Some(converter) => converter,
                    None => converter.insert(RowConverter::new(fields.collect())?),
                };
                for (group, key) in groups.iter_mut().zip(&converter.convert_columns(&keys)?) {
                    let next = numbers.len() as u64;
                    let known = numbers.get(key.data()).copied();
                    *group =
                        known.unwrap_or_else(|| *numbers.entry(key.data().into()).or_insert(next));
                }
            }
            held.add(batch, &groups)?;
        }
        let groups = (0..).take_while(|&group| held.size(group) > 0).collect();
        Ok((held, groups))
    }
}

/// A key whose bytes are equal where SQL finds its values equal.
fn comparable(key: &ArrayRef) -> Result<ArrayRef> {
    match key.data_type() {
        floating if floating.is_floating() => {
            let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value + 0.0 };
            let doubles = strictly(key, &DataType::Float64)?;
            Ok(Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical)))
        }
        other if other.is_nested() || matches!(other, DataType::Interval(_)) => {
            Err("group_by takes no intervals or nested values: cast them".into())
        }
        _ => Ok(key.clone()),
    }
}

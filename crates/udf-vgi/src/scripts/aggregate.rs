//! `SET ... RETURNS` scripts as aggregates.
//!
//! Any of a client's worker processes may get any call. So updates and combinations only go into the execution's
//! journal, and a process that is asked for results replays it.

use std::sync::Arc;

use udf_types::Shape;

use super::binding::{Binding, Given};
use super::release::{release, trim_now_and_then};
use super::replica::{Replicas, arguments, group_ids, save};
use super::{Library, MAX_STATE};
use crate::journal::{Journal, Kind};
use crate::records::{
    AggregateBindRequest, AggregateBindResult, AggregateCombineRequest, AggregateCombineResult,
    AggregateDestructorRequest, AggregateDestructorResult, AggregateFinalizeRequest,
    AggregateFinalizeResult, AggregateUpdateRequest, AggregateUpdateResult,
};
use crate::rpc::guarded;
use crate::scratch::Scratch;
use crate::{Error, Reply, Request, Result};

/// A journal of states is folded into one entry when it has grown by this much, and to twice its size.
const FOLD_BYTES: u64 = 4 << 20;

/// An execution id holds all that was bound, since a prepared statement uses it again after the destructor: the
/// scratch folder, the function, its input schema and its sealed secrets.
type Id<'a> = (&'a [u8], &'a str, &'a [u8], &'a [u8]);

fn read_id(id: &[u8]) -> Result<Id<'_>> {
    Ok(postcard::from_bytes_exact(id)
        .map_err(|_| "the execution id is not one of this worker's")?)
}

pub(super) fn bind(library: &Arc<Library>, request: &Request) -> Result<Reply> {
    let call: AggregateBindRequest = request.record()?;
    let scratch = Scratch::create(request)?;
    trim_now_and_then(&scratch, library.max_state_bytes);
    let columns = call.input_schema.map(|schema| request.codec().write_schema(&schema));
    let columns = columns.transpose()?.unwrap_or_default();
    let secrets = scratch.seal(&call.secrets.unwrap_or_default())?;
    let id: Id<'_> = (scratch.id(), &call.function_name, &columns, &secrets);
    let execution_id = postcard::to_vec(&id)?;
    let Execution { binding, .. } = Execution::open(library, request, &execution_id)?;
    binding.check()?;
    request.reply(&AggregateBindResult { output_schema: binding.results(), execution_id })
}

pub(super) fn update(
    library: &Arc<Library>,
    replicas: &Replicas,
    request: &Request,
) -> Result<Reply> {
    let AggregateUpdateRequest { execution_id, input_batch, .. } = request.record()?;
    let execution = Execution::open(library, request, &execution_id)?;
    let binding = &execution.binding;
    let mut groups = group_ids(&input_batch, 0)?;
    let (kind, entry) = binding.with_context(|cx| {
        let Some(mut accumulator) = binding.accumulator() else {
            return Ok((Kind::Rows, request.codec().write_batch(&input_batch)?));
        };
        accumulator.update(cx, &arguments(&input_batch, binding)?, &groups)?;
        groups.sort_unstable();
        groups.dedup();
        Ok((Kind::States, save(&*accumulator, groups.iter().copied())?))
    })?;
    let reply = request.reply(&AggregateUpdateResult::default())?;
    execution.note(replicas, Groups { filled: &groups, spent: &[] }, kind, &entry, reply)
}

pub(super) fn combine(
    library: &Arc<Library>,
    replicas: &Replicas,
    request: &Request,
) -> Result<Reply> {
    let AggregateCombineRequest { execution_id, merge_batch, .. } = request.record()?;
    let (sources, targets) = (group_ids(&merge_batch, 0)?, group_ids(&merge_batch, 1)?);
    let entry = postcard::to_vec(&sources.iter().zip(&targets).collect::<Vec<_>>())?;
    let reply = request.reply(&AggregateCombineResult::default())?;
    let execution = Execution::open(library, request, &execution_id)?;
    execution.note(
        replicas,
        Groups { filled: &targets, spent: &sources },
        Kind::Merges,
        &entry,
        reply,
    )
}

pub(super) fn finalize(
    library: &Arc<Library>,
    replicas: &Replicas,
    request: &Request,
) -> Result<Reply> {
    let AggregateFinalizeRequest { execution_id, group_ids_batch, .. } = request.record()?;
    let groups = group_ids(&group_ids_batch, 0)?;
    let execution = Execution::open(library, request, &execution_id)?;
    let binding = &execution.binding;
    let asked = Groups { filled: &groups, spent: &[] };
    let results = guarded(|| {
        binding.with_context(|cx| {
            let journal = execution.journal(asked)?;
            let mut replica = replicas.take(&execution_id, binding)?;
            journal.unlock_to_read()?;
            replica.catch_up(&journal, binding, request.codec())?;
            let results = replica.finish(binding, cx, &groups)?;
            replicas.keep(execution_id.clone(), journal, replica);
            Ok(results)
        })
    });
    // DuckDB calls no destructor after this error.
    let give_up = |error: &Error| {
        _ = execution.journal(asked).and_then(|journal| journal.give_up(&error.to_string()));
    };
    let result_batch = results.inspect_err(give_up)?;
    let reply = request.reply(&AggregateFinalizeResult { result_batch })?;
    let journal = execution.journal(Groups { filled: &[], spent: &groups })?;
    journal.append(Kind::Note, &[], reply)
}

pub(super) fn destroy(replicas: &Replicas, request: &Request) -> Result<Reply> {
    let AggregateDestructorRequest { execution_id, .. } = request.record()?;
    let scratch = Scratch::open(read_id(&execution_id)?.0)?;
    let reply = release(&scratch, request.reply(&AggregateDestructorResult::default())?);
    replicas.drop_freed();
    reply
}

/// The groups that a call adds to, and those whose state it uses.
#[derive(Clone, Copy)]
struct Groups<'a> {
    filled: &'a [u64],
    spent: &'a [u64],
}

struct Execution<'a> {
    id: &'a [u8],
    request: &'a Request<'a>,
    binding: Binding,
    scratch: Scratch,
}

impl<'a> Execution<'a> {
    fn open(library: &Arc<Library>, request: &'a Request<'a>, id: &'a [u8]) -> Result<Self> {
        let (scratch, name, columns, secrets) = read_id(id)?;
        let scratch = Scratch::open(scratch)?;
        let columns = (!columns.is_empty()).then(|| request.codec().read_schema(columns));
        let secrets = scratch.unseal(secrets)?;
        let given = Given { columns: columns.transpose()?, options: &[], secrets: &secrets };
        let binding = Binding::new(library, request, name, given)?;
        if binding.shape() != Shape::SET_RETURNS {
            return Err(format!("{name} is not an aggregate").into());
        }
        Ok(Self { id, request, binding, scratch })
    }

    /// Locks the journal for a call about `groups`.
    fn journal(&self, groups: Groups<'_>) -> Result<Journal> {
        let mut journal = Journal::lock(&self.scratch)?;
        let tally = &mut journal.tally;
        for &group in groups.filled.iter().chain(groups.spent) {
            (tally.first, tally.end) =
                (tally.first.min(group), tally.end.max(group.saturating_add(1)));
        }
        if tally.first < tally.floor {
            return Err(journal.loss());
        }
        tally.spent += groups.spent.len() as u64;
        tally.is_released = false;
        Ok(journal)
    }

    /// Adds an entry about `groups` to the journal, which stays in proportion to the states.
    fn note(
        &self,
        replicas: &Replicas,
        groups: Groups<'_>,
        kind: Kind,
        entry: &[u8],
        reply: Reply,
    ) -> Result<Reply> {
        let Self { id, request, binding, .. } = self;
        let limit = binding.library.max_state_bytes;
        binding.with_context(|_| {
            let mut journal = self.journal(groups)?;
            let slack = FOLD_BYTES.min(limit / 4);
            if journal.len > slack
                && binding.accumulator().is_some()
                && journal.len > slack + 2 * journal.first_len()?
            {
                let mut replica = replicas.take(id, binding)?;
                replica.catch_up(&journal, binding, request.codec())?;
                if let Some(states) = replica.snapshot()? {
                    journal.tally.spent -= groups.spent.len() as u64;
                    journal.replace(Kind::States, &states)?;
                    journal = self.journal(groups)?;
                }
            }
            journal.check_room(entry, limit, MAX_STATE)?;
            journal.append(kind, entry, reply)
        })
    }
}

//! An aggregate's groups in this process, made by replaying its journal.

use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch, UInt32Array};
use arrow_select::take::take_record_batch;
use parking_lot::Mutex;
use udf_script::{Accumulator, Context, Emitted, GroupMap, Origins};

use super::binding::Binding;
use super::checked::origins_of;
use super::groups::Groups;
use super::held::Held;
use super::scalar::{Answer, ONE_EACH};
use crate::journal::{Journal, Kind};
use crate::{Codec, Result};

/// Each holds a file open. One that had to go is replayed again.
const MAX_REPLICAS: usize = 256;
const MAX_IDLE: Duration = Duration::from_secs(60);

/// The replicas that wait for their execution's next call.
#[derive(Default)]
pub(super) struct Replicas(Mutex<Vec<Idle>>);

struct Idle {
    execution_id: Vec<u8>,
    journal: Journal,
    replica: Replica,
    since: Instant,
}

impl Replicas {
    /// Forgets those whose journal any process has removed or replaced, and those that nobody asks for.
    pub(super) fn drop_freed(&self) {
        self.0.lock().retain(|idle| !idle.journal.is_gone() && idle.since.elapsed() < MAX_IDLE);
    }

    /// Takes out the execution's replica. Its journal must be locked, so that it stays the same file.
    pub(super) fn take(&self, execution_id: &[u8], binding: &Binding) -> Result<Replica> {
        let mut replicas = self.0.lock();
        let is_its = |idle: &Idle| idle.execution_id == execution_id && !idle.journal.is_gone();
        match replicas.iter().rposition(is_its) {
            Some(position) => Ok(replicas.remove(position).replica),
            None => Replica::new(binding),
        }
    }

    pub(super) fn keep(&self, execution_id: Vec<u8>, journal: Journal, replica: Replica) {
        let mut replicas = self.0.lock();
        if replicas.len() == MAX_REPLICAS {
            replicas.remove(0);
        }
        replicas.push(Idle { execution_id, journal, replica, since: Instant::now() });
    }
}

pub(super) struct Replica {
    /// How much of the journal it has seen.
    offset: u64,
    states: States,
}

enum States {
    /// The script's own states, and the groups that have had a row.
    Merged(Box<dyn Accumulator>, GroupMap<()>),
    Held(Held),
}

impl Replica {
    fn new(binding: &Binding) -> Result<Self> {
        let states = match binding.accumulator() {
            Some(accumulator) => States::Merged(accumulator, GroupMap::default()),
            None => States::Held(Held::new(binding)?),
        };
        Ok(Self { offset: 0, states })
    }

    pub(super) fn catch_up(
        &mut self,
        journal: &Journal,
        binding: &Binding,
        codec: Codec,
    ) -> Result<()> {
        while let Some((kind, bytes)) = journal.read(&mut self.offset)? {
            match (kind, &mut self.states) {
                (Kind::States, States::Merged(accumulator, seen)) => {
                    for (group, state) in postcard::from_bytes_exact::<Vec<(u64, &[u8])>>(&bytes)? {
                        seen.get_or_insert_with(group, || ());
                        accumulator.merge(group, state)?;
                    }
                }
                (Kind::Rows, States::Held(held)) => {
                    let batch = codec.read_batch(&bytes)?;
                    held.add(arguments(&batch, binding)?, &group_ids(&batch, 0)?)?;
                }
                (Kind::Merges, states) => {
                    let merges: Vec<(u64, u64)> = postcard::from_bytes_exact(&bytes)?;
                    merges
                        .into_iter()
                        .try_for_each(|(source, target)| states.merge(source, target))?;
                }
                (Kind::Note, _) => {}
                _ => return Err("the execution id belongs to another function".into()),
            }
        }
        Ok(())
    }

    /// All states as one entry, unless the script has none but its rows.
    pub(super) fn snapshot(&self) -> Result<Option<Vec<u8>>> {
        match &self.states {
            States::Merged(accumulator, seen) => save(&**accumulator, seen.groups()).map(Some),
            States::Held(_) => Ok(None),
        }
    }

    /// A result for each of `groups`. As in Exasol, that of a group without rows is NULL.
    pub(super) fn finish(
        &mut self,
        binding: &Binding,
        cx: &Context<'_>,
        groups: &[u64],
    ) -> Result<RecordBatch> {
        let mut filled = Vec::with_capacity(groups.len());
        let positions = groups.iter().map(|&group| {
            self.states.has_rows(group).then(|| {
                filled.push(group);
                filled.len() as u32 - 1
            })
        });
        let positions: UInt32Array = positions.collect();
        let mut answer = Answer::default();
        match &mut self.states {
            States::Merged(accumulator, _) => {
                for output in accumulator.finish(cx, &filled)? {
                    answer.push(binding.present(&output, &[], Origins::From(0))?)?;
                }
            }
            States::Held(held) => {
                let ends = held.ends(&filled);
                let collect = |first_row, output: Emitted<'_>| {
                    let is_due = |(origin, group): (usize, usize)| {
                        let start = ends.get(group.wrapping_sub(1)).copied().unwrap_or(0);
                        ends.get(group)
                            .is_some_and(|&end| (start..end).contains(&(first_row + origin)))
                    };
                    if !origins_of(&output).zip(answer.rows..).all(is_due) {
                        return Err(ONE_EACH.into());
                    }
                    answer.push(output.columns)
                };
                binding.run(cx, &mut Groups::new(&ends, held.reader(&filled, &ends), collect))?;
            }
        }
        if answer.rows != filled.len() {
            return Err(ONE_EACH.into());
        }
        Ok(take_record_batch(&answer.join(&binding.results())?, &positions)?)
    }
}

impl States {
    fn has_rows(&self, group: u64) -> bool {
        match self {
            Self::Merged(_, seen) => seen.get(group).is_some(),
            Self::Held(held) => held.size(group) > 0,
        }
    }

    fn merge(&mut self, source: u64, target: u64) -> Result<()> {
        match self {
            Self::Merged(_, seen) if seen.get(source).is_none() => Ok(()),
            Self::Merged(accumulator, seen) => {
                seen.get_or_insert_with(target, || ());
                accumulator.merge(target, &accumulator.save(source)?)
            }
            Self::Held(held) => held.join(source, target),
        }
    }
}

/// An entry of [`Kind::States`].
pub(super) fn save(
    accumulator: &dyn Accumulator,
    groups: impl Iterator<Item = u64>,
) -> Result<Vec<u8>> {
    let states = groups.map(|group| Ok((group, accumulator.save(group)?)));
    Ok(postcard::to_vec(&states.collect::<Result<Vec<_>>>()?)?)
}

/// The admitted rows of an update, whose first column has their groups.
pub(super) fn arguments(update: &RecordBatch, binding: &Binding) -> Result<RecordBatch> {
    binding.admit(update.columns().get(1..).unwrap_or_default(), update.num_rows())
}

pub(super) fn group_ids(batch: &RecordBatch, column: usize) -> Result<Vec<u64>> {
    let ids = batch.columns().get(column).and_then(|ids| ids.as_primitive_opt::<Int64Type>());
    let ids = ids.filter(|ids| ids.null_count() == 0).ok_or("group ids must be int64, not null")?;
    Ok(ids.values().iter().map(|id| id.cast_unsigned()).collect())
}

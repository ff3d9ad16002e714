//! A `Run`'s streams as a script's exchange: ids, the ends of groups, and rewinding.

use std::collections::{HashMap, VecDeque};

use udf_calls::runner::{RunInput, RunOutput};
use udf_calls::types::InputKind;
use udf_calls::{Ids, Rows};
use udf_script::{Context, Emitted, Exchange, InputBatch, Origins, Result};

/// A group up to this size is replayed from memory, without a seek.
const HELD_BYTES: usize = 8 << 20;

pub(super) struct RunExchange<'a> {
    cx: &'a Context<'a>,
    input: RunInput,
    output: RunOutput,
    has_groups: bool,
    rewinds: bool,
    current: Option<Current>,
    /// Batches that come before the rest of `input`: one that was looked at, and those being replayed.
    ahead: VecDeque<Rows>,
    /// For a script that rewinds, the group that was continued last.
    continued: Option<Continued>,
}

/// The batch that output refers to.
struct Current {
    rows: Rows,
    /// Where its last group begins, unless that was in an earlier batch.
    last_start: Option<usize>,
}

struct Continued {
    first_row_id: u64,
    /// Its batches so far, unless they have outgrown [`HELD_BYTES`].
    held: Option<Vec<Rows>>,
    bytes: usize,
}

impl Continued {
    fn hold(&mut self, rows: &Rows) {
        let Some(held) = &mut self.held else { return };
        self.bytes += footprint(rows);
        if self.bytes <= HELD_BYTES {
            held.push(rows.clone());
        } else {
            self.held = None;
        }
    }
}

/// The memory that a batch keeps alive: whole allocations, once for the arrays that share one.
fn footprint(rows: &Rows) -> usize {
    const ARRAY_OVERHEAD: usize = 256;
    let arrays: Vec<_> = rows.columns.columns().iter().map(|array| array.to_data()).collect();
    let buffers = arrays.iter().flat_map(|array| array.buffers());
    let allocations: HashMap<_, _> =
        buffers.map(|buffer| (buffer.data_ptr(), buffer.capacity())).collect();
    allocations.values().sum::<usize>() + ARRAY_OVERHEAD * (arrays.len() + 1)
}

impl<'a> RunExchange<'a> {
    pub(super) fn new(
        cx: &'a Context<'a>,
        mut input: RunInput,
        output: RunOutput,
        reads: InputKind,
        rewinds: bool,
    ) -> Self {
        let has_groups = reads == InputKind::Set;
        let rewinds = rewinds && has_groups;
        if !rewinds {
            input.release(u64::MAX);
        }
        let (current, ahead, continued) = (None, VecDeque::new(), None);
        Self { cx, input, output, has_groups, rewinds, current, ahead, continued }
    }

    fn receive(&mut self) -> Result<Option<Rows>> {
        match self.ahead.pop_front() {
            Some(rows) => Ok(Some(rows)),
            None => Ok(self.cx.wait(self.input.next())??),
        }
    }

    /// Makes `rows` the current batch.
    fn enter(&mut self, rows: Rows, begins_group: bool) -> InputBatch {
        let group_starts: Vec<_> = match self.has_groups {
            true => rows.group_ids.stretches().skip(1).map(|(_, group)| group.start).collect(),
            false => Vec::new(),
        };
        let last_start = group_starts.last().copied().or(begins_group.then_some(0));
        let batch =
            InputBatch { columns: rows.columns.clone(), group_starts, ends_group: rows.ends_group };
        self.current = Some(Current { rows, last_start });
        batch
    }

    fn release_before(&mut self, rows: &Rows) -> u64 {
        let row_id = rows.row_ids.first().expect("input batches have rows");
        self.input.release(row_id);
        row_id
    }
}

impl Exchange for RunExchange<'_> {
    fn next_batch(&mut self) -> Result<Option<InputBatch>> {
        // Dropped first, so that its memory can take the next batch.
        (self.current, self.continued) = (None, None);
        let Some(rows) = self.receive()? else { return Ok(None) };
        if self.rewinds {
            self.release_before(&rows);
        }
        Ok(Some(self.enter(rows, true)))
    }

    fn continue_group(&mut self) -> Result<Option<InputBatch>> {
        let Some(Current { rows, last_start }) =
            self.current.as_mut().filter(|current| !current.rows.ends_group)
        else {
            return Ok(None);
        };
        let group_id = rows.group_ids.last();
        if let Some(start) = last_start.take().filter(|_| self.rewinds) {
            let first = rows.slice(start, rows.len() - start);
            let first_row_id = self.release_before(&first);
            self.continued
                .insert(Continued { first_row_id, held: Some(Vec::new()), bytes: 0 })
                .hold(&first);
        }
        let Some(rows) = self.receive()? else { return Ok(None) };
        if rows.group_ids.first() != group_id {
            self.ahead.push_front(rows);
            return Ok(None);
        }
        if let Some(group) = &mut self.continued {
            group.hold(&rows);
        }
        Ok(Some(self.enter(rows, false)))
    }

    fn rewind(&mut self) -> Result<InputBatch> {
        let group = self
            .continued
            .take()
            .ok_or("the script rewinds without declaring it, or without a group")?;
        match group.held {
            Some(held) => held.into_iter().rev().for_each(|rows| self.ahead.push_front(rows)),
            None => {
                self.ahead.clear();
                self.input.seek(group.first_row_id)?;
            }
        }
        let replayed =
            self.receive()?.filter(|rows| rows.row_ids.first() == Some(group.first_row_id));
        Ok(self.enter(replayed.ok_or("the DB did not replay the group from its first row")?, true))
    }

    fn emit(&mut self, Emitted { columns, origins, is_last }: Emitted<'_>) -> Result<()> {
        let input = &self.current.as_ref().ok_or("the script emitted without an input row")?.rows;
        let len = columns.num_rows();
        if len == 0 {
            return Ok(());
        }
        let last = origins.highest(len, input.len())?;
        let ids = |ids: &Ids| match origins {
            Origins::From(first) => ids.slice(first, len),
            Origins::Rows(rows) => ids.take(rows),
        };
        let is_whole = || input.ends_group || input.group_ids.get(last) != input.group_ids.last();
        let ends_group = is_last && (self.has_groups || is_whole());
        let rows = Rows {
            columns,
            group_ids: ids(&input.group_ids),
            row_ids: ids(&input.row_ids),
            ends_group,
        };
        Ok(self.cx.wait(self.output.send(rows))??)
    }
}

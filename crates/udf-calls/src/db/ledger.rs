//! What the DB remembers of the input that it has sent.

use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use udf_wire::{Ids, IdsBuilder};

use super::input::{Input, misuse};
use super::spool::{Overflow, Retention, Spool, Spooled};
use crate::{Error, ErrorCode, Rows};

/// SCALAR input is sent as one group, with this id.
pub(super) const SCALAR_GROUP: u64 = 0;

/// Rows and groups are numbered from zero, through the whole call.
pub(super) struct Ledger {
    pub(super) is_set: bool,
    pub(super) rows: u64,
    pub(super) groups: u64,
    is_group_open: bool,
    pub(super) has_input_ended: bool,
    /// Whether the input has pass-through columns or group keys, which its first batch decides.
    pub(super) has_companions: Option<bool>,
    /// SCALAR: the pass-through columns, by row. SET: each group's keys and first row, by group.
    pub(super) companions: Spool,
    /// SET: the rows that the runner may still seek to, with their groups.
    backlog: Spool,
    released_before: u64,
}

impl Ledger {
    pub(super) fn new(is_set: bool, retention: &Retention) -> Self {
        Self {
            is_set,
            rows: 0,
            groups: 0,
            is_group_open: false,
            has_input_ended: false,
            has_companions: None,
            companions: Spool::new(retention, Overflow::Fail),
            backlog: Spool::new(retention, Overflow::DropOldest),
            released_before: 0,
        }
    }

    /// Waits for what is being written to disk.
    pub(super) fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        ready!(self.companions.poll_ready(cx))?;
        self.backlog.poll_ready(cx)
    }

    /// Numbers a batch that is not empty, and keeps what its output or a seek will need.
    pub(super) fn enter(&mut self, mut input: Input) -> Result<Rows, Error> {
        let (first, len) = (self.rows, input.rows());
        let ends_group = input.is_last || (self.is_set && input.ends_group);
        let group_ids = if self.is_set {
            self.enter_groups(&mut input)?
        } else {
            self.enter_scalar(&mut input)?
        };
        (self.rows, self.is_group_open) = (first + len as u64, !ends_group);
        if self.is_set && self.released_before < self.rows {
            self.backlog.push(
                first,
                Spooled { columns: input.arguments.clone(), ids: group_ids.clone(), ends_group },
            )?;
        }
        Ok(Rows {
            columns: input.arguments,
            group_ids,
            row_ids: Ids::range(first, len),
            ends_group,
        })
    }

    fn enter_scalar(&mut self, input: &mut Input) -> Result<Ids, Error> {
        input.check_scalar()?;
        self.expect_companions(input.pass_through.is_some())?;
        let ids = Ids::constant(SCALAR_GROUP, input.rows());
        if let Some(columns) = input.pass_through.take() {
            self.companions
                .push(self.rows, Spooled { columns, ids: ids.clone(), ends_group: false })?;
        }
        self.groups = 1;
        Ok(ids)
    }

    fn enter_groups(&mut self, input: &mut Input) -> Result<Ids, Error> {
        if !self.is_group_open && !input.starts_with_new_group() {
            input.group_starts.insert(0, 0);
        }
        input.check_set()?;
        let (starts, first_group) = (&input.group_starts, self.groups);
        let mut ids = IdsBuilder::default();
        for &start in starts {
            ids.push_repeated(self.groups.wrapping_sub(1), start - ids.len());
            self.groups += 1;
        }
        ids.push_repeated(self.groups - 1, input.rows() - ids.len());

        if !starts.is_empty() {
            self.expect_companions(input.group_keys.is_some())?;
            let columns = input.group_keys.take().map_or_else(|| no_columns(starts.len()), Ok)?;
            let first_rows =
                Ids::plain(starts.iter().map(|&start| self.rows + start as u64).collect());
            self.companions
                .push(first_group, Spooled { columns, ids: first_rows, ends_group: false })?;
        }
        Ok(ids.finish())
    }

    fn expect_companions(&mut self, are_present: bool) -> Result<(), Error> {
        if *self.has_companions.get_or_insert(are_present) != are_present {
            return Err(misuse(
                "either every batch has pass-through columns or group keys, or none has",
            ));
        }
        Ok(())
    }

    /// The last group has ended without a further row.
    pub(super) fn end_group(&mut self) {
        self.is_group_open = false;
    }

    /// No seek will reach before `row`.
    pub(super) fn release(&mut self, row: u64) {
        self.released_before = self.released_before.max(row);
        self.backlog.free_before(self.released_before);
    }

    /// The kept rows from `row` to the end of their batch.
    pub(super) fn poll_replay(
        &mut self,
        cx: &mut Context<'_>,
        row: u64,
    ) -> Poll<Result<Rows, Error>> {
        let found = if row < self.released_before {
            None
        } else {
            ready!(self.backlog.poll_find(cx, row))?
        };
        let Some(found) = found else {
            let cause = if row < self.rows {
                "it has been released, or is too far back"
            } else {
                "it was never sent"
            };
            let message = format_args!("row {row} cannot be replayed: {cause}");
            return Poll::Ready(Err(Error::new(ErrorCode::SeekUnavailable, message)));
        };
        let Spooled { columns, ids, ends_group } = found.rows.clone();
        let (offset, len) = ((row - found.first) as usize, ids.len());
        let rows =
            Rows { columns, group_ids: ids, row_ids: Ids::range(found.first, len), ends_group };
        Poll::Ready(Ok(rows.slice(offset, len - offset)))
    }
}

pub(super) fn no_columns(rows: usize) -> Result<RecordBatch, Error> {
    static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| Arc::new(Schema::empty()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(SCHEMA.clone(), Vec::new(), &options)
        .map_err(|error| Error::new(ErrorCode::Internal, error))
}

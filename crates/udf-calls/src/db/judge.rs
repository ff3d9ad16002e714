//! Checks that the ids of a runner's output follow the input.

use std::fmt::Display;

use udf_types::{OutputKind, Shape};
use udf_wire::{IdRun, Ids};

use super::ledger::{Ledger, SCALAR_GROUP};
use super::spool::Found;
use crate::{Error, ErrorCode, Rows};

/// Output answers rows (SCALAR) or groups (SET). Both are called units here.
pub(super) struct Judge {
    returns: bool,
    unit: &'static str,
    /// The lowest unit that further output may answer.
    next: u64,
    last_ended_group: Option<u64>,
}

impl Judge {
    pub(super) fn new(shape: Shape) -> Self {
        let unit = if shape.input == udf_types::InputKind::Set { "group" } else { "row" };
        Self { returns: shape.output == OutputKind::Returns, unit, next: 0, last_ended_group: None }
    }

    /// The unit that each row answers.
    pub(super) fn units<'a>(rows: &'a Rows, ledger: &Ledger) -> &'a Ids {
        if ledger.is_set { &rows.group_ids } else { &rows.row_ids }
    }

    fn sent_units(ledger: &Ledger) -> u64 {
        if ledger.is_set { ledger.groups } else { ledger.rows }
    }

    pub(super) fn check_order(&mut self, rows: &Rows, ledger: &Ledger) -> Result<(), Error> {
        let (unit, sent) = (self.unit, Self::sent_units(ledger));
        if !ledger.is_set
            && let Some((group, _)) =
                rows.group_ids.stretches().find(|(group, _)| *group != SCALAR_GROUP)
        {
            return Err(violation(format_args!("it names group {group}, which was never sent")));
        }
        for run in Self::units(rows, ledger).runs() {
            let (first, last, next) = (run.first, run.last(), self.next);
            if first >= sent || last >= sent {
                return Err(violation(format_args!(
                    "it names {unit} {}, which was never sent",
                    first.max(sent)
                )));
            }
            if self.returns && (first < next || (run.len > 1 && !run.ascending)) {
                return Err(violation(format_args!(
                    "RETURNS has more than one result for {unit} {first}"
                )));
            }
            if self.returns && first > next {
                return Err(violation(format_args!("RETURNS has no result for {unit} {next}")));
            }
            if first < next {
                return Err(violation(format_args!(
                    "it goes back to {unit} {first}, which was finished"
                )));
            }
            self.next = last + u64::from(self.returns);
        }
        // SCALAR input is one group, whose end a runner cannot know before the input's.
        let may_end_group = ledger.is_set || ledger.has_input_ended;
        self.last_ended_group = rows.group_ids.last().filter(|_| rows.ends_group && may_end_group);
        if let Some(group) = self.last_ended_group.filter(|_| ledger.is_set) {
            self.next = group + 1;
        }
        Ok(())
    }

    /// Checks that each row of SET output names a row of its own group. `groups` holds the first
    /// row of every group that `rows` answer.
    pub(super) fn check_rows_of_groups(
        rows: &Rows,
        groups: &Found<'_>,
        sent_rows: u64,
    ) -> Result<(), Error> {
        let first_rows = groups.rows.ids.expanded(0..groups.rows.ids.len());
        let first_row = |group: u64| first_rows.get((group - groups.first) as usize).copied();
        let (mut runs, mut rest) = (rows.row_ids.runs(), None);
        for (group, stretch) in rows.group_ids.stretches() {
            let end = first_row(group + 1).or(groups.next_id).unwrap_or(sent_rows);
            let own = first_row(group).unwrap_or(end)..end;
            let mut unchecked = stretch.len();
            while unchecked > 0
                && let Some(run) = rest.take().or_else(|| runs.next())
            {
                let part = IdRun { len: run.len.min(unchecked), ..run };
                if let Some(row) = [part.first, part.last()].iter().find(|row| !own.contains(row)) {
                    return Err(violation(format_args!(
                        "it names row {row}, which is not in its group {group}"
                    )));
                }
                unchecked -= part.len;
                let first = part.last() + u64::from(run.ascending);
                rest =
                    (part.len < run.len).then_some(IdRun { first, len: run.len - part.len, ..run });
            }
        }
        Ok(())
    }

    /// Whether the output shows that no more of it can come.
    pub(super) fn is_complete(&self, ledger: &Ledger) -> bool {
        let is_answered = if self.returns {
            self.next == Self::sent_units(ledger)
        } else {
            self.last_ended_group == ledger.groups.checked_sub(1)
        };
        ledger.has_input_ended && is_answered
    }

    /// The last check, once the runner has closed the call.
    pub(super) fn check_end(&self, ledger: &Ledger) -> Result<(), Error> {
        if !ledger.has_input_ended {
            return Err(udf_session::Violation::EarlyClose.into());
        }
        if self.returns && !self.is_complete(ledger) {
            return Err(violation(format_args!(
                "RETURNS has no result for {} {}",
                self.unit, self.next
            )));
        }
        Ok(())
    }
}

pub(super) fn violation(fault: impl Display) -> Error {
    Error::new(ErrorCode::ProtocolViolation, format_args!("the runner's output is wrong: {fault}"))
}

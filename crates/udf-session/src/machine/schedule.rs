//! Whose turn it is to send.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use udf_wire::Frame;

use crate::CallId;

/// Everything that waits to be sent, from the most pressing to the least.
#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// Frames of stream 0, and the closes of failed calls.
    pub(super) control: VecDeque<Frame>,
    /// Ids must rise on the wire, so calls open in order.
    pub(super) unopened: BTreeSet<CallId>,
    /// Credit, payloads, ends, first batches and the DB's answers to callbacks.
    pub(super) urgent: RoundRobin,
    /// All other batches.
    pub(super) bulk: RoundRobin,
}

impl Schedule {
    pub(super) fn has_call(&self) -> bool {
        !(self.unopened.is_empty() && self.urgent.calls.is_empty() && self.bulk.calls.is_empty())
    }
}

#[derive(Debug, Default)]
pub(super) struct RoundRobin {
    calls: BTreeSet<CallId>,
    last_turn: u64,
}

impl RoundRobin {
    pub(super) fn set(&mut self, id: CallId, is_waiting: bool) {
        if is_waiting {
            self.calls.insert(id);
        } else {
            self.calls.remove(&id);
        }
    }

    pub(super) fn next_turn(&mut self) -> Option<CallId> {
        let mut later = self.calls.range((Excluded(CallId(self.last_turn)), Unbounded));
        let id = *later.next().or(self.calls.first())?;
        self.last_turn = id.0;
        Some(id)
    }
}

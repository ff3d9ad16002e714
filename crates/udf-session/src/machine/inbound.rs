//! The peer's direction of a call's data stream.

use std::collections::VecDeque;

use udf_wire::{Batch, BatchHeader, DataSchema, Next};

use super::budget::{Budget, Charge};
use super::credit::{Credit, Window, Windows};
use crate::{Data, Error, ErrorCode, Violation};

/// What a queued batch holds for each array beside its buffers. Charging it bounds the batches
/// that cost no credit.
const BYTES_PER_ARRAY: u64 = 128;
/// The limit on calls is bound enough for schemas up to this size.
const FREE_SCHEMA_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub(super) struct Inbound {
    schema: Option<DataSchema>,
    schema_charge: Option<Charge>,
    has_delivered_schema: bool,
    queue: VecDeque<(Batch, Admission)>,
    /// The credit that the queued batches took, and the batch that is being read.
    unconsumed: u64,
    credit: Credit,
    window: Window,
    /// No credit is granted to a stream that nobody reads.
    pub(super) has_consumer: bool,
    has_ended: bool,
    seek: Seek,
    released_before: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Seek {
    #[default]
    None,
    Queued(u64),
    Sent(u64),
}

/// The room that was set aside for one batch.
#[derive(Debug)]
pub(super) struct Admission {
    credit: u64,
    _charge: Charge,
}

impl Inbound {
    pub(super) fn handle_schema(
        &mut self,
        schema: DataSchema,
        budget: &Budget,
    ) -> Result<(), Error> {
        if self.schema.is_some() {
            return Err(Violation::SecondSchema.into());
        }
        if schema.encoded_len() > FREE_SCHEMA_BYTES {
            let bytes = schema.encoded_len() + schema.columns().fields().size();
            self.schema_charge = Some(budget.charge(bytes as u64)?);
        }
        self.schema = Some(schema);
        Ok(())
    }

    /// Takes a batch's cost from the credit. Returns nothing if its buffers are to be skipped.
    pub(super) fn admit(
        &mut self,
        header: &BatchHeader,
        budget: &Budget,
    ) -> Result<Option<(DataSchema, Admission)>, Error> {
        let schema = self.schema.as_ref().ok_or(Violation::BatchBeforeSchema)?;
        if self.has_ended {
            return Err(Violation::BatchAfterEnd.into());
        }
        let credit = self.credit.spend(header.cost(), header.rows())?;
        if header.rows() == 0 || self.is_seeking() {
            return Ok(None);
        }
        let arrays = header.arrays().max(schema.columns().fields().len() + 2) as u64;
        let charge = budget.charge(header.cost().saturating_add(arrays * BYTES_PER_ARRAY))?;
        self.unconsumed += credit;
        Ok(Some((schema.clone(), Admission { credit, _charge: charge })))
    }

    pub(super) fn handle_batch(&mut self, batch: Batch, admission: Admission) {
        // A seek may have started while the buffers were being read.
        if self.is_seeking() {
            self.unconsumed -= admission.credit;
        } else {
            self.queue.push_back((batch, admission));
        }
    }

    pub(super) fn handle_end(&mut self) {
        self.has_ended |= !self.is_seeking();
    }

    pub(super) fn handle_replay(&mut self, row: Option<u64>) -> Result<(), Violation> {
        if row.map(Seek::Sent) != Some(self.seek) {
            return Err(Violation::UnrequestedReplay);
        }
        self.seek = Seek::None;
        Ok(())
    }

    pub(super) fn take(&mut self) -> Option<Data> {
        let schema = if self.has_delivered_schema { None } else { self.schema.clone() };
        self.has_delivered_schema |= schema.is_some();
        let batch = self.queue.pop_front().map(|(batch, admission)| {
            self.unconsumed -= admission.credit;
            batch
        });
        let end = self.has_ended && self.queue.is_empty();
        (schema.is_some() || batch.is_some() || end).then_some(Data {
            schema,
            replay_from: None,
            batch,
            end,
        })
    }

    pub(super) fn seek(&mut self, row: u64) -> Result<(), Error> {
        match self.seek {
            Seek::None | Seek::Queued(_) => self.seek = Seek::Queued(row),
            Seek::Sent(sought) if sought == row => {}
            Seek::Sent(_) => {
                let message = "a seek was started before the last one was answered";
                return Err(Error::new(ErrorCode::SeekUnavailable, message));
            }
        }
        self.discard();
        self.has_ended = false;
        self.has_consumer = true;
        Ok(())
    }

    pub(super) fn release(&mut self, row: u64) {
        self.released_before = self.released_before.max(row);
    }

    pub(super) fn is_seeking(&self) -> bool {
        self.seek != Seek::None
    }

    pub(super) fn discard(&mut self) {
        for (_, admission) in self.queue.drain(..) {
            self.unconsumed -= admission.credit;
        }
    }

    /// The credit that would fill a window of `size` bytes, once that is worth a frame.
    fn due(&self, size: u64) -> Option<u32> {
        let outstanding = self.credit.bytes().saturating_add_unsigned(self.unconsumed);
        let due = size.checked_sub_signed(outstanding)?;
        let is_worthwhile = self.has_consumer && !self.has_ended && due >= size.div_ceil(4);
        is_worthwhile.then(|| u32::try_from(due).unwrap_or(u32::MAX))
    }

    pub(super) fn has_news(&self, windows: &Windows) -> bool {
        matches!(self.seek, Seek::Queued(_)) || self.due(windows.fair_size(&self.window)).is_some()
    }

    pub(super) fn next(&mut self, windows: &mut Windows, may_release: bool) -> Option<Next> {
        let size = windows.fair_size(&self.window);
        let due = self.due(size);
        if let Some(bytes) = due {
            self.credit.grant(bytes);
            windows.resize(&mut self.window, size);
        }
        if let Seek::Queued(row_id) = self.seek {
            self.seek = Seek::Sent(row_id);
            return Some(Next { byte_budget: due.unwrap_or(0), reset: true, row_id });
        }
        let row_id = if may_release { self.released_before } else { 0 };
        due.map(|byte_budget| Next { byte_budget, reset: false, row_id })
    }

    pub(super) fn give_up_window(&mut self, windows: &mut Windows) {
        windows.resize(&mut self.window, 0);
    }
}

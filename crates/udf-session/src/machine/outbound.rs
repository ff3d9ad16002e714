//! Our direction of a call's data stream.

use std::collections::VecDeque;
use std::time::Instant;

use arrow_buffer::Buffer;
use udf_wire::{Batch, DataSchema, Frame, Next, Payload};

use super::credit::Credit;
use crate::names::payload::{END_OF_DATA, REPLAY_FROM};
use crate::{Config, Data, Demand, Error, ErrorCode, Traffic, Violation};

/// Small batches queue up to here, so that one frame can carry several.
const QUEUE_BATCHES: usize = 32;
const QUEUE_BYTES: usize = 512 << 10;
/// A stream's first batches leave as they are, so that its first results come soon.
const UNJOINED_BATCHES: u64 = 64;
/// Small enough that the free batches of all calls fit into the peer's default cap.
const FREE_BATCH_BYTES: u64 = 256 << 10;

#[derive(Debug, Default)]
pub(super) struct Outbound {
    schema: Option<DataSchema>,
    has_sent_schema: bool,
    /// Each batch with the memory that it held when it was queued.
    queue: VecDeque<(Batch, usize)>,
    queued_bytes: usize,
    /// How many rows of the first queued batch have gone.
    sent_rows: usize,
    sent_batches: u64,
    credit: Credit,
    out_of_credit_since: Option<Instant>,
    end: End,
    has_ever_ended: bool,
    seek: Seek,
    released_before: u64,
    /// Holds the last batch back, so that it shares a frame with the close that is about to come.
    pub(super) is_corked: bool,
}

#[derive(Debug, Default, PartialEq)]
enum End {
    #[default]
    NotYet,
    Queued,
    Sent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Seek {
    #[default]
    None,
    Requested(u64),
    AnswerQueued(u64),
}

impl Outbound {
    pub(super) fn demand(&self) -> Option<Demand> {
        let has_room = self.queue.len() < QUEUE_BATCHES && self.queued_bytes < QUEUE_BYTES;
        match self.seek {
            Seek::Requested(row) => Some(Demand::Replay(row)),
            _ if self.end != End::NotYet => None,
            _ => (has_room || self.holds_back_batch()).then_some(Demand::More),
        }
    }

    pub(super) fn push(&mut self, data: Data) -> Result<(), Error> {
        let misuse = |what| Err(Error::new(ErrorCode::Internal, what));
        if let Some(schema) = data.schema
            && self.schema.replace(schema).is_some()
        {
            return misuse("a data stream was given a second schema");
        }
        match (self.seek, data.replay_from) {
            (Seek::Requested(sought), Some(row)) if sought == row => {
                self.seek = Seek::AnswerQueued(row)
            }
            (_, Some(_)) => return misuse("a replay was started that answers no seek"),
            // The sender has not seen the seek yet, and the peer would drop these rows anyway.
            (Seek::Requested(_), None) => return Ok(()),
            (_, None) => {}
        }
        if let Some(batch) = data.batch.filter(|batch| batch.rows() > 0) {
            if self.schema.is_none() || self.end != End::NotYet {
                return misuse("a batch was sent before its schema, or after the end");
            }
            let bytes = batch.columns.get_array_memory_size();
            self.queued_bytes += bytes;
            self.queue.push_back((batch, bytes));
        }
        if data.end && self.end == End::NotYet {
            self.end = End::Queued;
        }
        Ok(())
    }

    pub(super) fn grant(&mut self, bytes: u32, now: Instant, traffic: &mut Traffic) {
        self.credit.grant(bytes);
        if self.credit.allows_batch()
            && let Some(since) = self.out_of_credit_since.take()
            && !self.queue.is_empty()
        {
            traffic.credit_wait += now.saturating_duration_since(since);
        }
    }

    /// Applies the position in a `Next`: a seek, or else a release.
    pub(super) fn reposition(&mut self, next: &Next, may_release: bool) -> Result<(), Violation> {
        if next.reset {
            if self.seek != Seek::None {
                return Err(Violation::SecondSeek);
            }
            self.seek = Seek::Requested(next.row_id);
            self.discard();
            self.end = End::NotYet;
        } else if may_release {
            self.released_before = self.released_before.max(next.row_id);
        }
        Ok(())
    }

    pub(super) fn discard(&mut self) {
        self.queue.clear();
        (self.queued_bytes, self.sent_rows) = (0, 0);
    }

    pub(super) fn released_before(&self) -> u64 {
        self.released_before
    }

    pub(super) fn has_ever_ended(&self) -> bool {
        self.has_ever_ended
    }

    pub(super) fn owes_replay(&self) -> bool {
        self.seek != Seek::None
    }

    pub(super) fn is_drained(&self) -> bool {
        self.queue.is_empty() && !self.owes_replay()
    }

    pub(super) fn is_first_batch(&self) -> bool {
        self.credit.has_free_batch()
    }

    fn holds_back_batch(&self) -> bool {
        self.is_corked && self.queue.len() == 1
    }

    pub(super) fn can_send_batch(&self) -> bool {
        !self.queue.is_empty() && self.credit.allows_batch() && !self.holds_back_batch()
    }

    pub(super) fn unsent_schema(&self) -> Option<&DataSchema> {
        self.schema.as_ref().filter(|_| !self.has_sent_schema)
    }

    /// Whether anything but a batch is waiting.
    pub(super) fn has_news(&self) -> bool {
        let schema_waits = self.unsent_schema().is_some() && !self.is_corked;
        schema_waits || matches!(self.seek, Seek::AnswerQueued(_)) || self.can_send_end()
    }

    fn can_send_end(&self) -> bool {
        self.end == End::Queued && self.queue.is_empty()
    }

    /// Adds the parts that come before a batch.
    pub(super) fn announce(&mut self, frame: &mut Frame) {
        if !self.has_sent_schema {
            frame.data_schema = self.schema.clone().map(Ok);
            self.has_sent_schema = self.schema.is_some();
        }
        if let Seek::AnswerQueued(row) = self.seek {
            frame.payloads.push(Payload::text(REPLAY_FROM, row.to_string()));
            self.seek = Seek::None;
        }
    }

    /// Adds as many rows as the credit allows, and returns their buffers.
    pub(super) fn add_batch(
        &mut self,
        frame: &mut Frame,
        config: &Config,
        now: Instant,
    ) -> Result<Vec<Buffer>, Error> {
        let (Some(schema), Some((batch, _))) = (&self.schema, self.queue.front()) else {
            return Ok(Vec::new());
        };
        let allowed = if self.credit.has_free_batch() {
            FREE_BATCH_BYTES
        } else {
            self.credit.bytes().unsigned_abs()
        };
        let (max_bytes, max_rows) =
            (allowed.min(config.target_batch_bytes), config.limits.batch_rows);
        let may_join =
            self.sent_batches >= UNJOINED_BATCHES && self.sent_rows == 0 && self.queue.len() > 1;
        let queued = self.queue.iter().map(|(batch, _)| batch);
        let joined = may_join.then(|| schema.encode_joined(queued, max_bytes, max_rows)).flatten();
        let (encoded, finished) = match joined {
            Some(joined) => joined,
            None => {
                let encoded = schema.encode_from(batch, self.sent_rows, max_bytes, max_rows)?;
                self.sent_rows = (self.sent_rows + encoded.header.rows()) % batch.rows();
                (encoded, usize::from(self.sent_rows == 0))
            }
        };
        self.queued_bytes -= self.queue.drain(..finished).map(|(_, bytes)| bytes).sum::<usize>();
        self.sent_batches += 1;
        self.credit.spend(encoded.header.cost(), encoded.header.rows())?;
        self.out_of_credit_since = (!self.credit.allows_batch()).then_some(now);
        frame.batch = Some(encoded.header);
        Ok(encoded.buffers)
    }

    pub(super) fn add_end(&mut self, frame: &mut Frame) {
        if self.can_send_end() {
            frame.payloads.push(Payload::text(END_OF_DATA, ""));
            self.end = End::Sent;
            self.has_ever_ended = true;
        }
    }
}

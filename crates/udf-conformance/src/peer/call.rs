//! What has passed on one stream, and the rules for what may follow.

use std::fmt;

use anyhow::{Context, Result, ensure};
use udf_wire::{Batch, BatchHeader, DataSchema, ErrorPart, Frame, Next, Payload};

use super::Message;
use super::feed::Feed;
use super::message::{END_OF_DATA, REPLAY_FROM};

/// How a call or a connection was closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Without an error.
    Clean,
    /// With this one.
    Failed(ErrorPart),
}

impl Ending {
    pub(super) fn of(frame: &Frame) -> Self {
        frame.error.clone().map_or(Self::Clean, Self::Failed)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clean => f.write_str("without an error"),
            Self::Failed(error) => write!(f, "with {:.40}: {:.400}", error.code, error.message),
        }
    }
}

/// What the other end has sent in one call.
#[derive(Debug, Default)]
pub struct Call {
    /// The name that it was opened with.
    pub name: String,
    /// The payloads, in order.
    pub payloads: Vec<Payload>,
    /// The schema.
    pub schema: Option<DataSchema>,
    /// The batches, since the last replay if there was one.
    pub batches: Vec<Batch>,
    /// What all batches have cost, the free one included.
    pub bytes: u64,
    /// Whether `end_of_data` has come, since the last seek if there was one.
    pub has_data_ended: bool,
    /// The grants and seeks.
    pub grants: Vec<Next>,
    /// The close.
    pub ending: Option<Ending>,
    /// Whether our end has closed it. What crosses that close is dropped.
    pub is_closed_here: bool,
    /// How many frames have come since that close.
    pub late_frames: usize,
    /// How many of the payloads came with `OpenCall`.
    opening_payloads: usize,
    pub(super) our_credit: Credit,
    pub(super) their_credit: Credit,
    /// The credit to restore whenever theirs has run out.
    pub(super) window: Option<u32>,
    pub(super) feed: Option<Feed>,
    /// The row that we have asked for, until `replay_from` comes.
    seek: Option<u64>,
    ended_group: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Credit {
    pub bytes: i64,
    pub has_sent_first: bool,
}

impl Credit {
    /// Pays for a batch, and says whether the credit allowed it.
    fn spend(&mut self, header: &BatchHeader) -> bool {
        if !std::mem::replace(&mut self.has_sent_first, true) {
            return true;
        }
        let is_lone_row = header.rows() == 1 && self.bytes > 0;
        self.bytes = self.bytes.saturating_sub_unsigned(header.cost());
        self.bytes >= 0 || header.cost() == 0 || is_lone_row
    }
}

impl Call {
    /// The last text payload of this name.
    pub fn text(&self, name: &str) -> Option<&str> {
        last_text(&self.payloads, name)
    }

    /// The text payload of this name in the frame that opened the call.
    pub(crate) fn opening_text(&self, name: &str) -> Option<&str> {
        last_text(self.payloads.get(..self.opening_payloads)?, name)
    }

    /// Whether the credit has let all of our fed rows go.
    pub(crate) fn is_fed(&self) -> bool {
        self.feed.as_ref().is_none_or(Feed::is_drained)
    }

    /// The number of rows in `batches`.
    pub fn rows(&self) -> usize {
        self.batches.iter().map(Batch::rows).sum()
    }

    /// The credit that our end has left.
    pub fn credit(&self) -> i64 {
        self.our_credit.bytes
    }

    /// Whether neither end has closed it.
    pub fn is_open(&self) -> bool {
        self.ending.is_none() && !self.is_closed_here
    }

    /// Whether a seek of ours waits for its answer.
    pub(crate) fn is_seeking(&self) -> bool {
        self.seek.is_some()
    }

    pub(super) fn note_sent(&mut self, frame: &Frame) {
        if let Some(header) = &frame.batch {
            self.our_credit.spend(header);
        }
        if let Some(next) = frame.next {
            self.their_credit.bytes += i64::from(next.byte_budget);
            if next.reset {
                (self.seek, self.has_data_ended) = (self.seek.or(Some(next.row_id)), false);
            }
        }
        self.is_closed_here |= frame.close_call;
    }

    /// Applies the parts in their order. An error names the rule that they break.
    pub(super) fn note_received(&mut self, message: Message) -> Result<()> {
        ensure!(self.ending.is_none(), "it sent a frame after its own CloseCall");
        let (ends_data, ending) = (message.has(END_OF_DATA), Ending::of(&message.frame));
        let Message { frame, batch } = message;
        self.ending = frame.close_call.then_some(ending);
        if self.is_closed_here {
            self.late_frames += 1;
            return Ok(());
        }
        if let Some(row) = last_text(&frame.payloads, REPLAY_FROM) {
            let sought = self.seek.take().context("it sent replay_from without a seek")?;
            ensure!(row == sought.to_string(), "it replays from {row:.40} instead of {sought}");
            (self.batches, self.ended_group) = (Vec::new(), None);
        }
        if frame.open_call.is_some() {
            self.opening_payloads = frame.payloads.len();
        }
        self.payloads.extend(frame.payloads);
        if let Some(schema) = frame.data_schema {
            ensure!(self.schema.replace(schema?).is_none(), "it sent a second schema");
        }
        if let Some((header, batch)) = frame.batch.zip(batch) {
            self.note_batch(&header, batch)?;
        }
        self.has_data_ended |= ends_data && !self.is_seeking();
        if let Some(next) = frame.next {
            self.our_credit.bytes += i64::from(next.byte_budget);
            self.grants.push(next);
            if let Some(feed) = self.feed.as_mut().filter(|_| next.reset) {
                feed.seek(next.row_id)?;
            }
        }
        Ok(())
    }

    fn note_batch(&mut self, header: &BatchHeader, batch: Batch) -> Result<()> {
        ensure!(!self.has_data_ended, "it sent a batch after end_of_data");
        let (credit, rows, cost) = (self.their_credit.bytes, header.rows(), header.cost());
        ensure!(
            self.their_credit.spend(header),
            "it sent {rows} rows of {cost} bytes with a credit of {credit}"
        );
        if let Some(groups) = batch.group_ids.as_ref().filter(|_| rows > 0) {
            ensure!(groups.first() != self.ended_group, "it went on with a group after its end");
            self.ended_group = groups.last().filter(|_| batch.ends_group);
        }
        self.bytes += cost;
        self.batches.push(batch);
        Ok(())
    }
}

pub(super) fn last_text<'a>(payloads: &'a [Payload], name: &str) -> Option<&'a str> {
    payloads.iter().rfind(|payload| payload.name == name)?.value.as_text()
}

//! The values that go into a call and come out of it.

use std::time::Duration;

use udf_wire::{Batch, DataSchema, Name, Payload};

use crate::MetadataTexts;

/// Identifies a call on its connection. It is the call's stream id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// One step of a data stream. The parts apply in the order of the fields, and those that are sent
/// together share a frame where they fit.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// The layout of this direction's batches. It comes once, before or with the first batch.
    pub schema: Option<DataSchema>,
    /// Answers the peer's seek: the batches resume at this row. Receivers never see it.
    pub replay_from: Option<u64>,
    /// Rows. A sender's batch may arrive in several pieces, and an empty one does not arrive.
    /// Small batches that have ids may arrive joined.
    pub batch: Option<Batch>,
    /// Whether nothing follows.
    pub end: bool,
}

impl Data {
    /// The end of the stream, and nothing else.
    pub const END: Self = Self { schema: None, replay_from: None, batch: None, end: true };
}

impl From<DataSchema> for Data {
    fn from(schema: DataSchema) -> Self {
        Self { schema: Some(schema), ..Self::default() }
    }
}

impl From<Batch> for Data {
    fn from(batch: Batch) -> Self {
        Self { batch: Some(batch), ..Self::default() }
    }
}

/// Everything that goes into the first frame of a call.
#[derive(Debug, Default)]
pub struct Opening {
    /// The call's name.
    pub name: Name,
    /// The request.
    pub payloads: Vec<Payload>,
    /// What a DB's call needs the connection to hold. Only what differs is sent.
    pub metadata: Option<MetadataTexts>,
    /// The start of our data stream. With `Some`, even if empty, the call can only succeed after
    /// we have ended that stream.
    pub data: Option<Data>,
    /// Whether the peer streams data to us, so that its credit rides on the first frame.
    pub receives_data: bool,
    /// Whether we answer the peer's seeks. Otherwise a seek fails the call.
    pub serves_seeks: bool,
}

impl Opening {
    /// A call with no payloads and no data.
    pub fn new(name: impl Into<Name>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// A call that the peer has opened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Accepted {
    /// Its id.
    pub id: CallId,
    /// Its name.
    pub name: Name,
    /// The payloads that have arrived so far.
    pub payloads: Vec<Payload>,
    /// What the connection held when the call opened.
    pub metadata: MetadataTexts,
}

/// What the receiver of our data wants next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// There is room for another batch.
    More,
    /// It has sought this row. Everything is dropped until [`Data::replay_from`] answers.
    Replay(u64),
}

/// What one call has moved so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Rows that we sent.
    pub rows_sent: u64,
    /// The bytes of their buffers.
    pub bytes_sent: u64,
    /// Rows that we received.
    pub rows_received: u64,
    /// The bytes of their buffers.
    pub bytes_received: u64,
    /// How long our batches waited for the peer's credit.
    pub credit_wait: Duration,
}

impl std::ops::Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            rows_sent: self.rows_sent.saturating_add(other.rows_sent),
            bytes_sent: self.bytes_sent.saturating_add(other.bytes_sent),
            rows_received: self.rows_received.saturating_add(other.rows_received),
            bytes_received: self.bytes_received.saturating_add(other.bytes_received),
            credit_wait: self.credit_wait.saturating_add(other.credit_wait),
        }
    }
}

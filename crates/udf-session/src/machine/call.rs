//! The state of one call.

use udf_wire::{DataSchema, Name, Payload};

use super::budget::{Budget, Charge};
use super::inbound::Inbound;
use super::outbound::Outbound;
use crate::{Config, Error, ErrorCode, MetadataTexts, Traffic, Violation};

/// Left in a frame for the parts that travel beside its payloads and its schema.
const FRAME_OVERHEAD_BYTES: usize = 1 << 10;

#[derive(Debug, Default)]
pub(super) struct Call {
    pub(super) name: Name,
    /// The peer's view of the connection when it opened the call.
    pub(super) metadata: Option<MetadataTexts>,
    /// Our metadata, which the peer must get even if the call is cancelled before it is sent.
    pub(super) unsent_metadata: Vec<Payload>,
    pub(super) unsent_payloads: Vec<Payload>,
    /// The latest value of each name.
    received_payloads: Vec<(Payload, Charge)>,
    pub(super) inbound: Inbound,
    pub(super) outbound: Outbound,
    pub(super) must_end_data: bool,
    pub(super) serves_seeks: bool,
    pub(super) idle_frames: usize,
    /// The call closes cleanly once its data has gone.
    pub(super) is_finishing: bool,
    /// Set when either end has closed the call.
    pub(super) outcome: Option<Result<(), Error>>,
    /// Whether the embedder knows the call, and has not forgotten it.
    pub(super) is_held: bool,
    pub(super) traffic: Traffic,
}

impl Call {
    pub(super) fn is_open(&self) -> bool {
        self.outcome.is_none()
    }

    pub(super) fn can_close(&self) -> bool {
        self.is_finishing && self.outbound.is_drained()
    }

    pub(super) fn payloads(&self) -> Vec<Payload> {
        self.received_payloads.iter().map(|(payload, _)| payload.clone()).collect()
    }

    pub(super) fn store(
        &mut self,
        payload: Payload,
        budget: &Budget,
        config: &Config,
    ) -> Result<(), Error> {
        let mut bytes = (payload.name.len() + payload.value.len()) as u64;
        let namesake = self.received_payloads.iter().position(|(it, _)| it.name == payload.name);
        if let Some(index) = namesake {
            // Whoever has been given the old value may still hold it.
            bytes = bytes.max(self.received_payloads.remove(index).1.bytes());
        }
        let limit = config.max_payloads_per_call;
        if self.received_payloads.len() >= limit {
            return Err(Error::limit(format_args!("a call may carry {limit} different payloads")));
        }
        self.received_payloads.push((payload, budget.charge(bytes)?));
        Ok(())
    }

    /// An oversized frame would end the whole connection, so its call alone fails here.
    pub(super) fn check_frame_size(&self, config: &Config) -> Result<(), Error> {
        let payloads = self.unsent_metadata.iter().chain(&self.unsent_payloads);
        let bytes = payloads.map(|payload| payload.name.len() + payload.value.len()).sum::<usize>()
            + self.outbound.unsent_schema().map_or(0, DataSchema::encoded_len);
        let limit = config.limits.frame_bytes;
        if bytes > limit.saturating_sub(FRAME_OVERHEAD_BYTES) {
            return Err(Error::limit(format_args!(
                "{bytes} bytes of payloads and schema do not fit into a frame of {limit}"
            )));
        }
        Ok(())
    }

    /// What it means that the acceptor has closed this call without an error.
    pub(super) fn judge_clean_close(&self) -> Result<(), Error> {
        if self.inbound.is_seeking() || self.outbound.owes_replay() {
            let message = "the call was closed while a seek was unanswered";
            Err(Error::new(ErrorCode::SeekUnavailable, message))
        } else if self.must_end_data && !self.outbound.has_ever_ended() {
            Err(Violation::EarlyClose.into())
        } else {
            Ok(())
        }
    }
}

/// Counts a frame that did no work on its stream.
pub(super) fn count_idle_frame(count: &mut usize, config: &Config) -> Result<(), Error> {
    *count += 1;
    let limit = config.max_idle_frames;
    if *count > limit {
        let message = format_args!("more than {limit} empty batches and diagnostics came in a row");
        return Err(Error::limit(message));
    }
    Ok(())
}

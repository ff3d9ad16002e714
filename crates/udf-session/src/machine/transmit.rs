//! Building the frames that we send.

use std::mem::take;
use std::time::Instant;

use arrow_buffer::Buffer;
use udf_wire::Frame;

use super::{Event, Phase, Session};
use crate::{CallId, Error, Role};

/// A frame, and the buffers that follow it on the wire.
#[derive(Debug)]
pub struct Transmit {
    /// The frame.
    pub frame: Frame,
    /// The buffers of its batch, which share the memory of the arrays that were sent.
    pub buffers: Vec<Buffer>,
}

impl From<Frame> for Transmit {
    fn from(frame: Frame) -> Self {
        Self { frame, buffers: Vec::new() }
    }
}

impl Session {
    /// Whether [`poll_transmit`](Self::poll_transmit) may have a frame.
    pub fn wants_to_transmit(&self) -> bool {
        let has_call_frame = matches!(self.phase, Phase::Open) && self.schedule.has_call();
        has_call_frame || !self.schedule.control.is_empty() || self.has_drained()
    }

    /// The most pressing frame. Ask only when the transport has room: a frame that is still here
    /// can be overtaken, which is how a small call passes a bulk stream.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit> {
        while self.wants_to_transmit() {
            let transmit = if let Some(frame) = self.schedule.control.pop_front() {
                Some(frame.into())
            } else if let Some(id) = self.schedule.unopened.pop_first() {
                self.opening_frame(id, now)
            } else if let Some(id) = self.schedule.urgent.next_turn() {
                let with_batch = self.has_urgent_batch(id);
                self.call_frame(Frame { stream_id: id.0, ..Frame::default() }, with_batch, now)
            } else if let Some(id) = self.schedule.bulk.next_turn() {
                self.call_frame(Frame { stream_id: id.0, ..Frame::default() }, true, now)
            } else {
                self.close(Ok(()));
                None
            };
            if transmit.is_some() {
                self.last_sent = now;
                return transmit;
            }
        }
        None
    }

    fn opening_frame(&mut self, id: CallId, now: Instant) -> Option<Transmit> {
        let call = self.calls.get_mut(&id)?;
        self.ours.highest = id.0;
        let mut frame = Frame {
            stream_id: id.0,
            open_call: Some(take(&mut call.name)),
            payloads: take(&mut call.unsent_metadata),
            ..Frame::default()
        };
        let Some(outcome) = &call.outcome else { return self.call_frame(frame, true, now) };
        // Cancelled before it left: only its metadata matters, on which later calls rely.
        frame.error = outcome.as_ref().err().map(Error::to_part);
        frame.close_call = true;
        self.remove_if_spent(id);
        (!frame.payloads.is_empty()).then(|| frame.into())
    }

    /// Adds all that the call has to say to `frame`.
    fn call_frame(&mut self, mut frame: Frame, with_batch: bool, now: Instant) -> Option<Transmit> {
        let id = CallId(frame.stream_id);
        let call = self.calls.get_mut(&id)?;
        frame.payloads.append(&mut call.unsent_payloads);
        call.outbound.announce(&mut frame);
        let buffers = if with_batch && call.outbound.can_send_batch() {
            let was_full = call.outbound.demand().is_none();
            let buffers = call.outbound.add_batch(&mut frame, &self.config, now);
            if was_full && call.outbound.demand().is_some() {
                self.events.push_back(Event::Writable(id));
            }
            buffers
        } else {
            Ok(Vec::new())
        };
        if let Some(header) = &frame.batch {
            call.traffic.rows_sent += header.rows() as u64;
            call.traffic.bytes_sent += header.cost();
        }
        if buffers.is_err() || call.can_close() {
            let error = buffers.as_ref().err();
            frame.error = error.map(Error::to_part);
            frame.close_call = true;
            self.conclude(id, error.cloned().map_or(Ok(()), Err));
        } else {
            call.outbound.add_end(&mut frame);
            frame.next = call.inbound.next(&mut self.windows, self.extensions.release);
            self.reschedule(id);
        }
        let has_data = frame.data_schema.is_some() || frame.batch.is_some() || frame.next.is_some();
        (has_data || frame.open_call.is_some() || frame.close_call || !frame.payloads.is_empty())
            .then(|| Transmit { frame, buffers: buffers.unwrap_or_default() })
    }

    /// A first batch may be all that a small call has, and a script waits for a callback's answer.
    fn has_urgent_batch(&self, id: CallId) -> bool {
        let is_callback = self.role == Role::Db && !self.is_ours(id);
        self.calls.get(&id).is_some_and(|call| {
            call.outbound.can_send_batch() && (is_callback || call.outbound.is_first_batch())
        })
    }

    /// Puts a call into the queues that its state calls for.
    pub(super) fn reschedule(&mut self, id: CallId) {
        let call = self
            .calls
            .get(&id)
            .filter(|call| call.is_open() && !self.schedule.unopened.contains(&id));
        let is_bulk = call.is_some_and(|call| call.outbound.can_send_batch());
        let is_urgent = call.is_some_and(|call| {
            call.can_close()
                || !call.unsent_payloads.is_empty()
                || call.outbound.has_news()
                || call.inbound.has_news(&self.windows)
                || (is_bulk && self.has_urgent_batch(id))
        });
        self.schedule.urgent.set(id, is_urgent);
        self.schedule.bulk.set(id, is_bulk);
    }

    pub(super) fn send_failure(&mut self, id: CallId, error: &Error) {
        let error = Some(error.to_part());
        self.schedule.control.push_back(Frame {
            stream_id: id.0,
            error,
            close_call: true,
            ..Frame::default()
        });
    }
}

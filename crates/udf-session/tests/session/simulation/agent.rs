//! The user code at one end of one call. It runs only when an event has woken it.

use std::task::Poll;

use fastrand::Rng;
use udf_session::{CallId, Data, Demand, Error, Session};
use udf_wire::Payload;

use crate::rows;

/// What both ends know of a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub(super) rows_up: u64,
    pub(super) rows_down: u64,
    pub(super) seeks: u32,
    pub(super) batch_rows: u64,
}

#[derive(Debug)]
pub(super) struct Agent {
    id: CallId,
    is_opener: bool,
    batch_rows: u64,
    to_send: u64,
    sent: u64,
    has_sent_end: bool,
    to_receive: u64,
    received: u64,
    has_received_end: bool,
    seeks_left: u32,
    is_seeking: bool,
    has_replied: bool,
    pub(super) may_send: bool,
    pub(super) may_receive: bool,
    pub(super) may_end: bool,
}

pub(super) enum Step {
    Continued,
    Sought,
    Ended(Result<(), Error>),
}

impl Agent {
    pub(super) fn new(id: CallId, plan: Plan, is_opener: bool) -> Self {
        let Plan { rows_up, rows_down, seeks, batch_rows } = plan;
        let (to_send, to_receive) =
            if is_opener { (rows_up, rows_down) } else { (rows_down, rows_up) };
        Self {
            id,
            is_opener,
            batch_rows,
            to_send,
            sent: 0,
            has_sent_end: false,
            to_receive,
            received: 0,
            has_received_end: false,
            seeks_left: if is_opener { 0 } else { seeks },
            is_seeking: false,
            has_replied: false,
            may_send: true,
            may_receive: true,
            may_end: true,
        }
    }

    pub(super) fn is_awake(&self) -> bool {
        self.may_send || self.may_receive || self.may_end
    }

    pub(super) fn step(&mut self, session: &mut Session, rng: &mut Rng) -> Step {
        match rng.u8(..3) {
            0 if self.may_send => self.send(session, rng),
            1 if self.may_receive => return self.receive(session, rng),
            2 if self.may_end => return self.end(session),
            _ => {}
        }
        Step::Continued
    }

    fn send(&mut self, session: &mut Session, rng: &mut Rng) {
        let replay_from = match session.demand(self.id) {
            Poll::Ready(Ok(Demand::Replay(row))) => Some(row),
            Poll::Ready(Ok(Demand::More)) if !self.has_sent_end => None,
            _ => return self.may_send = false,
        };
        let start = replay_from.unwrap_or(self.sent);
        self.sent = self.to_send.min(start + rng.u64(..=self.batch_rows));
        self.has_sent_end = self.sent == self.to_send && rng.bool();
        // An acceptor's close may stand for its end.
        let end = self.has_sent_end && (self.is_opener || rng.bool());
        session
            .send(self.id, Data { replay_from, end, ..rows::batch(start..self.sent).into() })
            .unwrap();
        self.may_end = true;
    }

    fn receive(&mut self, session: &mut Session, rng: &mut Rng) -> Step {
        let wants_to_seek = self.has_received_end || rng.u8(..4) == 0;
        if self.seeks_left > 0 && !self.is_seeking && wants_to_seek {
            let row = rng.u64(..=self.received);
            if session.seek(self.id, row).is_ok() {
                (self.received, self.has_received_end, self.is_seeking) = (row, false, true);
            }
            self.seeks_left -= 1;
            return Step::Sought;
        }
        match session.receive(self.id) {
            Poll::Ready(Ok(data)) if !self.has_received_end => {
                self.is_seeking &= data.batch.is_none() && !data.end;
                if let Some(batch) = data.batch {
                    let end = self.received + batch.rows() as u64;
                    assert_eq!(batch, rows::batch(self.received..end));
                    self.received = end;
                }
                self.has_received_end = data.end;
                assert!(!data.end || self.received == self.to_receive, "a short result: {self:?}");
            }
            _ => self.may_receive = false,
        }
        self.may_end = true;
        Step::Continued
    }

    fn end(&mut self, session: &mut Session) -> Step {
        let reply = [Payload::text("reply", self.id.0.to_string())];
        let has_read_all = self.has_received_end && self.seeks_left == 0;
        if !self.is_opener && self.has_sent_end && has_read_all && !self.has_replied {
            session.reply(self.id, Ok(reply.to_vec()));
            self.has_replied = true;
        }
        match session.outcome(self.id) {
            Poll::Ready(Ok(())) if has_read_all => {
                assert!(!self.is_opener || session.payloads(self.id) == reply);
                Step::Ended(Ok(()))
            }
            Poll::Ready(Err(error)) => Step::Ended(Err(error)),
            _ => {
                self.may_end = false;
                Step::Continued
            }
        }
    }
}

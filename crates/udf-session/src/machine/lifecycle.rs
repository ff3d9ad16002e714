//! Liveness, and the ways in which a connection ends.

use std::fmt::Display;
use std::task::Poll;
use std::time::Instant;

use udf_wire::Frame;

use super::{Event, Session};
use crate::{CallId, Error, ErrorCode, Role};

#[derive(Debug)]
pub(super) enum Phase {
    AwaitingGreeting,
    Open,
    Closing(Closing),
}

#[derive(Debug)]
pub(super) struct Closing {
    outcome: Result<(), Error>,
    /// What calls fail with.
    refusal: Error,
    awaits: Awaits,
    deadline: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Awaits {
    Reply,
    Flush,
    Nothing,
}

impl Session {
    /// Ready once the DB has been greeted; an error once the connection closes.
    pub fn readiness(&self) -> Poll<Result<(), Error>> {
        match &self.phase {
            Phase::AwaitingGreeting => Poll::Pending,
            Phase::Open => Poll::Ready(Ok(())),
            Phase::Closing(closing) => Poll::Ready(Err(closing.refusal.clone())),
        }
    }

    /// How the connection ended, once nothing more will be read or transmitted. What has been
    /// transmitted should still be flushed, unless [`is_abandoned`](Self::is_abandoned).
    pub fn ending(&self) -> Option<Result<(), Error>> {
        let Phase::Closing(closing) = &self.phase else { return None };
        (closing.awaits != Awaits::Reply && self.schedule.control.is_empty())
            .then(|| closing.outcome.clone())
    }

    /// Whether the transport is lost, or has taken too long to close.
    pub fn is_abandoned(&self) -> bool {
        matches!(self.phase, Phase::Closing(Closing { awaits: Awaits::Nothing, .. }))
    }

    /// Takes no more calls of the DB, and closes the connection once the open ones are done.
    pub fn drain(&mut self) {
        self.is_draining = true;
    }

    /// Closes the connection now. Every open call fails.
    pub fn close(&mut self, outcome: Result<(), Error>) {
        self.start_closing(outcome.clone(), Awaits::Reply, outcome.err().as_ref());
    }

    /// Tells the peer what it did wrong, and ends the connection without waiting for a reply.
    pub fn fail(&mut self, error: Error) {
        self.start_closing(Err(error.clone()), Awaits::Flush, Some(&error));
        self.await_only(Awaits::Flush);
    }

    /// The peer will send nothing more. It may still read, so a close that is under way is sent.
    pub fn handle_end_of_input(&mut self) {
        if self.is_closing() {
            self.await_only(Awaits::Flush);
        } else {
            self.handle_disconnect("it hung up");
        }
    }

    /// The transport has failed.
    pub fn handle_disconnect(&mut self, cause: impl Display) {
        let message = format_args!("the connection to the {} was lost: {cause}", self.role.peer());
        self.abandon(Error::new(ErrorCode::Unavailable, message));
    }

    /// Bytes have arrived, whether or not they complete a frame.
    pub fn handle_activity(&mut self, now: Instant) {
        self.last_heard = now;
    }

    /// When [`handle_time`](Self::handle_time) should next be called.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Closing(closing) => closing.deadline.or(Some(self.last_sent)),
            _ => self.keep_alive_deadline().into_iter().chain(self.silence_deadline()).min(),
        }
    }

    /// Acts on the deadlines that have passed.
    pub fn handle_time(&mut self, now: Instant) {
        let has_passed =
            |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);
        if let Phase::Closing(closing) = &mut self.phase {
            // Closing starts without a clock, so its time counts from the next tick.
            closing.deadline = closing.deadline.or(now.checked_add(self.config.close_timeout));
            if has_passed(closing.deadline) {
                self.await_only(Awaits::Nothing);
            }
        } else if has_passed(self.silence_deadline()) {
            let fault = if self.readiness().is_ready() { "was silent" } else { "sent no greeting" };
            let message = format_args!("the runner {fault} for {:?}", self.config.silence_timeout);
            self.fail(Error::new(ErrorCode::Timeout, message));
        } else if has_passed(self.keep_alive_deadline()) {
            self.last_sent = now;
            if self.schedule.control.is_empty() {
                self.schedule.control.push_back(Frame { keep_alive: true, ..Frame::default() });
            }
        }
    }

    fn keep_alive_deadline(&self) -> Option<Instant> {
        self.last_sent
            .checked_add(self.config.keep_alive)
            .filter(|_| matches!(self.phase, Phase::Open))
    }

    fn silence_deadline(&self) -> Option<Instant> {
        // We send nothing until we are greeted, and a trickle of bytes must not put that off.
        let is_ungreeted = matches!(self.phase, Phase::AwaitingGreeting);
        let since = if is_ungreeted { self.last_sent } else { self.last_heard };
        since.checked_add(self.config.silence_timeout).filter(|_| self.role == Role::Db)
    }

    pub(super) fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closing(_))
    }

    pub(super) fn has_drained(&self) -> bool {
        self.is_draining && !self.is_closing() && self.ours.open + self.theirs.open == 0
    }

    pub(super) fn handle_close_connection(&mut self, error: Option<Error>) {
        if let Phase::Closing(Closing { outcome: outcome @ Ok(()), .. }) = &mut self.phase {
            *outcome = error.clone().map_or(Ok(()), Err);
        }
        self.start_closing(error.map_or(Ok(()), Err), Awaits::Flush, None);
        self.await_only(Awaits::Flush);
    }

    fn abandon(&mut self, error: Error) {
        self.start_closing(Err(error), Awaits::Nothing, None);
        self.await_only(Awaits::Nothing);
    }

    fn await_only(&mut self, awaits: Awaits) {
        if let Phase::Closing(closing) = &mut self.phase
            && closing.awaits != Awaits::Nothing
        {
            closing.awaits = awaits;
        }
        if awaits == Awaits::Nothing {
            self.schedule.control.clear();
        }
    }

    fn start_closing(
        &mut self,
        outcome: Result<(), Error>,
        awaits: Awaits,
        report: Option<&Error>,
    ) {
        if self.is_closing() {
            return;
        }
        let refusal = outcome
            .clone()
            .err()
            .unwrap_or_else(|| Error::new(ErrorCode::Unavailable, "the connection was closed"));
        self.phase =
            Phase::Closing(Closing { outcome, refusal: refusal.clone(), awaits, deadline: None });
        self.pending_batch = None;

        let unopened = std::mem::take(&mut self.schedule.unopened);
        for id in self.calls.keys().copied().collect::<Vec<CallId>>() {
            let error = refusal.clone();
            self.conclude(id, Err(if unopened.contains(&id) { error.never_sent() } else { error }));
            self.remove_if_spent(id);
        }
        let error = report.map(Error::to_part);
        self.schedule.control.push_back(Frame {
            close_connection: true,
            error,
            ..Frame::default()
        });
        self.events.push_back(Event::Connection);
    }
}

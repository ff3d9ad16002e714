//! Two cores joined by bytes, on virtual time.

use std::collections::VecDeque;
use std::task::Poll;
use std::time::{Duration, Instant};

use udf_session::{
    Arrival, CallId, Config, Data, Deframer, Error, Event, Opening, Outbox, Role, Session, Transmit,
};
use udf_wire::{Batch, Frame, Next};

use crate::rows;

/// A core with its byte streams.
pub(crate) struct End {
    pub(crate) session: Session,
    deframer: Deframer,
    outbox: Outbox,
    /// Written, and not yet read by the other end.
    pub(crate) wire: VecDeque<u8>,
    pub(crate) sent: Vec<Frame>,
    pub(crate) received: Vec<Frame>,
}

impl End {
    pub(crate) fn new(role: Role, config: Config, now: Instant) -> Self {
        Self {
            deframer: Deframer::new(config.limits),
            session: Session::new(role, config, now),
            outbox: Outbox::default(),
            wire: VecDeque::new(),
            sent: Vec::new(),
            received: Vec::new(),
        }
    }

    /// Writes the next frame. Returns whether there was one.
    pub(crate) fn write(&mut self, now: Instant) -> bool {
        let Some(transmit) = self.session.poll_transmit(now) else { return false };
        self.sent.push(transmit.frame.clone());
        self.forge(transmit);
        true
    }

    /// Writes a frame behind the core's back.
    pub(crate) fn forge(&mut self, transmit: impl Into<Transmit>) {
        self.outbox.push(transmit.into());
        let before = self.wire.len();
        self.outbox.slices().for_each(|slice| self.wire.extend(&*slice));
        self.outbox.advance(self.wire.len() - before);
    }

    /// Reads up to `limit` bytes of what the other end has written.
    pub(crate) fn read(&mut self, wire: &mut VecDeque<u8>, limit: usize, now: Instant) {
        let mut left = limit.min(wire.len());
        while left > 0 {
            let target = self.deframer.unfilled();
            let room = target.len().min(left);
            let count = std::io::Read::read(wire, &mut target[..room]).unwrap();
            left -= count;
            self.session.handle_activity(now);
            self.deframer.advance(count);
            while let Some(arrival) = self.deframer.poll() {
                if let Arrival::Frame(frame) = &arrival {
                    self.received.push(frame.clone());
                }
                self.deframer.follow(self.session.handle_arrival(arrival));
            }
        }
    }

    pub(crate) fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.session.poll_event()).collect()
    }

    /// Takes all batches that have arrived, and tells whether the end has.
    pub(crate) fn take(&mut self, id: CallId) -> (Vec<Batch>, bool) {
        let mut batches = Vec::new();
        while let Poll::Ready(data) = self.session.receive(id) {
            let data = data.unwrap();
            batches.extend(data.batch);
            if data.end {
                return (batches, true);
            }
        }
        (batches, false)
    }

    pub(crate) fn call_error(&self, id: CallId) -> Error {
        match self.session.outcome(id) {
            Poll::Ready(Err(error)) => error,
            other => panic!("the call has not failed: {other:?}"),
        }
    }

    pub(crate) fn connection_error(&self) -> Error {
        self.session.ending().expect("the connection has not ended").unwrap_err()
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.session.readiness(), Poll::Ready(Ok(())))
    }
}

pub(crate) struct Pair {
    pub(crate) db: End,
    pub(crate) runner: End,
    pub(crate) now: Instant,
}

impl Pair {
    pub(crate) fn new() -> Self {
        Self::with(Config::default())
    }

    pub(crate) fn with(config: Config) -> Self {
        Self::between(config.clone(), config)
    }

    /// Greeted, with nothing in flight and nothing on record.
    pub(crate) fn between(db: Config, runner: Config) -> Self {
        let mut pair = Self::ungreeted(db, runner);
        pair.settle();
        pair.forget_frames();
        pair
    }

    pub(crate) fn ungreeted(db: Config, runner: Config) -> Self {
        let now = Instant::now();
        Self { db: End::new(Role::Db, db, now), runner: End::new(Role::Runner, runner, now), now }
    }

    pub(crate) fn forget_frames(&mut self) {
        for end in [&mut self.db, &mut self.runner] {
            end.sent.clear();
            end.received.clear();
        }
    }

    pub(crate) fn deliver_to_runner(&mut self) {
        while self.db.write(self.now) {}
        self.runner.read(&mut self.db.wire, usize::MAX, self.now);
    }

    pub(crate) fn deliver_to_db(&mut self) {
        while self.runner.write(self.now) {}
        self.db.read(&mut self.runner.wire, usize::MAX, self.now);
    }

    /// Moves frames until neither end has more.
    pub(crate) fn settle(&mut self) {
        loop {
            self.deliver_to_runner();
            self.deliver_to_db();
            if !self.db.session.wants_to_transmit() && !self.runner.session.wants_to_transmit() {
                return;
            }
        }
    }

    /// Lets time pass from deadline to deadline, with `step` run after each.
    pub(crate) fn wait(&mut self, duration: Duration, mut step: impl FnMut(&mut Self)) {
        let until = self.now + duration;
        while self.now < until {
            let deadlines = [&self.db, &self.runner].map(|end| end.session.poll_timeout());
            let next =
                deadlines.into_iter().flatten().filter(|&deadline| deadline > self.now).min();
            self.now = next.map_or(until, |next| next.min(until));
            self.db.session.handle_time(self.now);
            self.runner.session.handle_time(self.now);
            step(self);
        }
    }

    /// A call of the DB that the runner has accepted.
    pub(crate) fn call(&mut self, opening: Opening) -> CallId {
        let id = self.db.session.open(opening).unwrap();
        self.settle();
        assert_eq!(self.runner.session.accept().unwrap().id, id);
        id
    }

    /// A call with data both ways, of which `data` has been sent.
    pub(crate) fn streaming_call(&mut self, data: Data) -> CallId {
        self.call(streaming(data))
    }
}

pub(crate) fn streaming(data: Data) -> Opening {
    Opening { data: Some(data), receives_data: true, serves_seeks: true, ..Opening::new("stream") }
}

pub(crate) fn frame(id: CallId) -> Frame {
    Frame { stream_id: id.0, ..Frame::default() }
}

pub(crate) fn seek_frame(id: CallId, row_id: u64) -> Frame {
    Frame { next: Some(Next { byte_budget: 0, reset: true, row_id }), ..frame(id) }
}

pub(crate) fn batch_frame(id: CallId, batch: &Batch) -> Transmit {
    let encoded = rows::schema().encode(batch).unwrap();
    Transmit { frame: Frame { batch: Some(encoded.header), ..frame(id) }, buffers: encoded.buffers }
}

/// Checks that the batches hold exactly these rows, in order.
#[track_caller]
pub(crate) fn assert_rows(batches: &[Batch], expected: std::ops::Range<u64>) {
    let mut next = expected.start;
    for batch in batches {
        let end = next + batch.rows() as u64;
        assert_eq!(*batch, rows::batch(next..end));
        next = end;
    }
    assert_eq!(next, expected.end);
}

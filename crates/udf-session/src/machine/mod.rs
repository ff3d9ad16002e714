//! The protocol as a state machine: `handle_*` feeds it, and `poll_*` drains it.

pub(crate) mod budget;
mod call;
mod calls;
mod credit;
mod handshake;
mod inbound;
mod lifecycle;
mod outbound;
mod receive;
mod schedule;
mod transmit;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use udf_wire::Payload;

use self::budget::Budget;
use self::call::Call;
use self::credit::Windows;
use self::handshake::Extensions;
use self::lifecycle::Phase;
use self::receive::PendingBatch;
pub use self::receive::{Arrival, BodyPlan};
use self::schedule::Schedule;
pub use self::transmit::Transmit;
use crate::{CallId, Config, Error, ErrorCode, MetadataTexts, Role, Traffic};

/// One end of a connection, with no I/O and no clock.
///
/// Feed it what a [`Deframer`](crate::Deframer) finds and the time; after each input, drain
/// [`poll_event`](Self::poll_event), and write what [`poll_transmit`](Self::poll_transmit) gives
/// whenever the transport has room.
#[derive(Debug)]
pub struct Session {
    role: Role,
    config: Config,
    phase: Phase,
    is_draining: bool,
    extensions: Extensions,
    calls: BTreeMap<CallId, Box<Call>>,
    ours: Streams,
    theirs: Streams,
    next_id: u64,
    unaccepted: BTreeSet<CallId>,
    /// The metadata that the runner holds, once all that is queued has reached it.
    metadata: MetadataTexts,
    pending_batch: Option<PendingBatch>,
    batch_budget: Budget,
    payload_budget: Budget,
    windows: Windows,
    schedule: Schedule,
    events: VecDeque<Event>,
    idle_control_frames: usize,
    removed_traffic: Traffic,
    last_heard: Instant,
    last_sent: Instant,
}

/// The calls that one end has opened.
#[derive(Debug, Default)]
struct Streams {
    /// The highest id that has been on the wire.
    highest: u64,
    /// Calls that neither end has closed.
    open: usize,
    /// Calls that take a slot: the open ones, and closed ones that are still held.
    slots: usize,
}

/// Something that the embedder may be waiting for.
#[derive(Clone, Debug)]
pub enum Event {
    /// The greeting has arrived, or the connection has begun to close.
    Connection,
    /// [`Session::accept`] has a call.
    Incoming,
    /// [`Session::receive`] may have data.
    Readable(CallId),
    /// [`Session::demand`] may have changed.
    Writable(CallId),
    /// The call has new payloads or a seek, or is closed.
    Changed(CallId),
    /// The call is gone, and its slot is free. This is all that it has moved.
    Removed(CallId, Traffic),
    /// A payload on stream 0 that the session has no use for.
    Control(Payload),
}

impl Session {
    /// Starts a connection. A runner's greeting is ready to send at once.
    pub fn new(role: Role, config: Config, now: Instant) -> Self {
        let mut session = Self {
            role,
            phase: if role == Role::Db { Phase::AwaitingGreeting } else { Phase::Open },
            is_draining: false,
            extensions: Extensions::offer(&config),
            calls: BTreeMap::new(),
            ours: Streams::default(),
            theirs: Streams::default(),
            next_id: if role == Role::Db { 1 } else { 2 },
            unaccepted: BTreeSet::new(),
            metadata: MetadataTexts::default(),
            pending_batch: None,
            batch_budget: Budget::new(config.max_unconsumed_bytes, "unconsumed batches"),
            payload_budget: Budget::new(config.max_payload_bytes, "payloads and schemas"),
            windows: Windows::new(&config),
            schedule: Schedule::default(),
            events: VecDeque::new(),
            idle_control_frames: 0,
            removed_traffic: Traffic::default(),
            last_heard: now,
            last_sent: now,
            config,
        };
        if role == Role::Runner {
            session.greet();
        }
        session
    }

    /// Which end this is.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The next thing that has happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Whether [`poll_event`](Self::poll_event) has one.
    pub fn has_event(&self) -> bool {
        !self.events.is_empty()
    }

    /// How many bytes of the peer's batches and payloads are held.
    pub fn held_bytes(&self) -> u64 {
        self.batch_budget.used() + self.payload_budget.used()
    }

    /// What all calls have moved so far.
    pub fn total_traffic(&self) -> Traffic {
        self.calls.values().fold(self.removed_traffic, |total, call| total + call.traffic)
    }

    fn is_ours(&self, id: CallId) -> bool {
        (id.0 % 2 == 1) == (self.role == Role::Db)
    }

    fn streams_of(&mut self, id: CallId) -> &mut Streams {
        if self.is_ours(id) { &mut self.ours } else { &mut self.theirs }
    }

    fn open_db_calls(&self) -> usize {
        if self.role == Role::Db { self.ours.open } else { self.theirs.open }
    }

    fn insert(&mut self, id: CallId, call: Box<Call>) {
        let streams = self.streams_of(id);
        streams.open += 1;
        streams.slots += 1;
        self.calls.insert(id, call);
    }

    /// Ends a call at this end. A failure takes unread data with it, so that it is reported at once.
    fn conclude(&mut self, id: CallId, outcome: Result<(), Error>) {
        let Some(call) = self.calls.get_mut(&id).filter(|call| call.is_open()) else { return };
        if outcome.is_err() {
            call.inbound.discard();
        }
        call.outcome = Some(outcome);
        call.outbound.discard();
        call.inbound.give_up_window(&mut self.windows);
        self.streams_of(id).open -= 1;
        self.unaccepted.remove(&id);
        self.events.push_back(Event::Changed(id));
        self.reschedule(id);
        self.remove_if_spent(id);
        if self.role == Role::Db && self.is_ours(id) && self.ours.open == 0 && !self.is_closing() {
            self.cancel_callbacks();
        }
    }

    /// A runner may use the DB only on behalf of one of the DB's calls.
    fn cancel_callbacks(&mut self) {
        let open = self.calls.iter().filter(|(_, call)| call.is_open()).take(self.theirs.open);
        for id in open.map(|(&id, _)| id).collect::<Vec<CallId>>() {
            self.abort(id, Error::new(ErrorCode::Cancelled, "the DB's last call has ended"));
        }
    }

    fn remove_if_spent(&mut self, id: CallId) {
        let is_spent = self.calls.get(&id).is_some_and(|call| !call.is_open() && !call.is_held);
        if is_spent
            && !self.schedule.unopened.contains(&id)
            && let Some(call) = self.calls.remove(&id)
        {
            self.removed_traffic = self.removed_traffic + call.traffic;
            self.streams_of(id).slots -= 1;
            self.events.push_back(Event::Removed(id, call.traffic));
        }
    }
}

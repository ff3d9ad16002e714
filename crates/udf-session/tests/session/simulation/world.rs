//! Draws the next thing that happens.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use udf_session::{CallId, Config, Error, ErrorCode, Event, Opening};

use super::agent::{Agent, Plan, Step};
use super::auditor::Auditor;
use crate::pair::{End, Pair, streaming};
use crate::rows;

const DB: usize = 0;
const RUNNER: usize = 1;
/// Far more than any seed needs, so that a livelock fails too.
const MAX_STEPS: usize = 1_000_000;
/// A batch of 20 rows, and what the core charges for its arrays.
const LARGEST_BATCH: u64 = 20 * (rows::LONGEST_TEXT as u64 + 13) + 600;

/// How often each kind of thing has happened.
#[derive(Debug, Default)]
pub(super) struct Tally(pub(super) BTreeMap<&'static str, u64>);

impl Tally {
    pub(super) const KINDS: usize = 8;

    fn count(&mut self, kind: &'static str) {
        *self.0.entry(kind).or_default() += 1;
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        for (kind, count) in tallies.flat_map(|tally| tally.0) {
            *total.0.entry(kind).or_default() += count;
        }
        total
    }
}

#[derive(Default)]
struct Side {
    window: u32,
    calls_to_open: u32,
    agents: BTreeMap<CallId, Agent>,
    accepted: BTreeSet<CallId>,
    has_incoming: bool,
    auditor: Auditor,
    /// Its reading stands still until this step.
    stalled_until: usize,
}

pub(super) struct World {
    rng: Rng,
    pair: Pair,
    sides: [Side; 2],
    plans: BTreeMap<CallId, Plan>,
    cancelled: BTreeSet<CallId>,
    max_calls: usize,
    wire_bytes: usize,
    cut_at: Option<usize>,
    is_cut: bool,
    tally: Tally,
}

fn ends(pair: &mut Pair, side: usize) -> (&mut End, &mut End) {
    if side == DB { (&mut pair.db, &mut pair.runner) } else { (&mut pair.runner, &mut pair.db) }
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let max_calls = if rng.u8(..4) == 0 { rng.usize(1..3) } else { 1024 };
        let mut sides: [Side; 2] = Default::default();
        let [db, runner] = sides.each_mut().map(|side| {
            let (widest, longest) = (1 << rng.u8(..14), 1 << rng.u8(5..14));
            (side.window, side.calls_to_open) = (rng.u32(1..=widest), rng.u32(1..4));
            Config {
                window_bytes: side.window,
                target_batch_bytes: rng.u64(1..longest),
                max_calls,
                ..Config::default()
            }
        });
        Self {
            pair: Pair::ungreeted(db, runner),
            sides,
            plans: BTreeMap::new(),
            cancelled: BTreeSet::new(),
            max_calls,
            wire_bytes: 1 << rng.u8(..14),
            cut_at: (rng.u8(..6) == 0).then(|| rng.usize(..1500)),
            is_cut: false,
            tally: Tally::default(),
            rng,
        }
    }

    pub(super) fn run(mut self) -> Tally {
        for step in 0..MAX_STEPS {
            if self.cut_at == Some(step) {
                self.cut();
            }
            let side = self.rng.usize(..2);
            self.act(side, step);
            self.review();
            if !self.can_move() {
                return self.conclude();
            }
        }
        panic!("a livelock");
    }

    fn act(&mut self, side: usize, step: usize) {
        let now = self.pair.now;
        let (end, other) = ends(&mut self.pair, side);
        match self.rng.u16(..1000) {
            0..200 if end.wire.len() < self.wire_bytes => drop(end.write(now)),
            200..400 if step >= self.sides[side].stalled_until && !self.is_cut => {
                let most = 1 << self.rng.u8(..14);
                end.read(&mut other.wire, self.rng.usize(1..=most), now);
            }
            400..410 => self.open(side),
            410..450 => self.accept(side),
            450..453 => self.sides[side].stalled_until = step + self.rng.usize(..300),
            453 => self.cancel(side),
            454 if !self.is_cut && self.rng.u8(..4) == 0 => self.pause(),
            455.. => self.run_agent(side),
            _ => {}
        }
    }

    fn open(&mut self, side: usize) {
        let state = &mut self.sides[side];
        let Some(left) = state.calls_to_open.checked_sub(1) else { return };
        let seeks = if self.rng.bool() { 0 } else { self.rng.u32(..3) };
        // Batches of one row fill the sender's queue.
        let batch_rows = if self.rng.u8(..4) == 0 { 1 } else { 20 };
        let plan =
            Plan { rows_up: self.rng.u64(..30), rows_down: self.rng.u64(..30), seeks, batch_rows };
        let opening =
            Opening { receives_data: self.rng.bool(), ..streaming(rows::schema().into()) };
        match ends(&mut self.pair, side).0.session.open(opening) {
            Ok(id) => {
                self.plans.insert(id, plan);
                state.agents.insert(id, Agent::new(id, plan, true));
            }
            Err(error) if side == RUNNER && !self.is_cut => return assert!(error.was_never_sent()),
            Err(error) => assert!(error.was_never_sent()),
        }
        state.calls_to_open = left;
    }

    fn accept(&mut self, side: usize) {
        let (state, session) = (&mut self.sides[side], &mut ends(&mut self.pair, side).0.session);
        if !state.has_incoming {
            return;
        }
        let Some(call) = session.accept() else { return state.has_incoming = false };
        assert!(state.accepted.insert(call.id), "a call was accepted twice");
        session.send(call.id, rows::schema().into()).unwrap();
        state.agents.insert(call.id, Agent::new(call.id, self.plans[&call.id], false));
    }

    fn cancel(&mut self, side: usize) {
        let agents = &mut self.sides[side].agents;
        let Some(id) = self.rng.choice(agents.keys().copied()) else { return };
        agents.remove(&id);
        self.cancelled.insert(id);
        ends(&mut self.pair, side).0.session.forget(id);
    }

    fn run_agent(&mut self, side: usize) {
        let (agents, session) =
            (&mut self.sides[side].agents, &mut ends(&mut self.pair, side).0.session);
        let Some((&id, agent)) = self.rng.choice(agents.iter_mut()) else { return };
        match agent.step(session, &mut self.rng) {
            Step::Continued => {}
            Step::Sought => self.tally.count("seek"),
            Step::Ended(outcome) => {
                agents.remove(&id);
                session.forget(id);
                self.judge(id, outcome);
            }
        }
    }

    fn judge(&mut self, id: CallId, outcome: Result<(), Error>) {
        let is_callback = id.0.is_multiple_of(2);
        let kind = match outcome.as_ref().map_err(Error::code) {
            Ok(()) if is_callback => "whole callback",
            Ok(()) => "whole call",
            Err(ErrorCode::Cancelled) if is_callback || self.cancelled.contains(&id) => "cancelled",
            Err(ErrorCode::LimitExceeded) if self.max_calls < 1024 => "refused",
            Err(ErrorCode::Unavailable) if self.is_cut => "lost",
            Err(ErrorCode::Timeout) if self.is_cut => "timed out",
            Err(_) => panic!("nothing justifies {outcome:?} of {id:?}"),
        };
        self.tally.count(kind);
    }

    /// All user code blocks for longer than the DB bears silence.
    fn pause(&mut self) {
        self.tally.count("pause");
        for _ in 0..8 {
            for side in [DB, RUNNER] {
                let now = self.pair.now;
                let (end, _) = ends(&mut self.pair, side);
                end.session.handle_time(now);
                while end.write(now) {}
                self.review();
                let (end, other) = ends(&mut self.pair, side);
                other.read(&mut end.wire, usize::MAX, now);
                self.review();
            }
            self.pair.now += Duration::from_secs(5);
        }
    }

    /// The bytes in flight are lost. The ends are told, or else the DB has to notice.
    fn cut(&mut self) {
        self.is_cut = true;
        if self.rng.bool() {
            self.pair.wait(Duration::from_secs(31), |_| ());
            assert!(!self.pair.db.is_open(), "the DB bears silence for ever");
        }
        self.pair.db.session.handle_disconnect("cut");
        self.pair.runner.session.handle_disconnect("cut");
    }

    /// Audits what the last step sent and received, and wakes whom its events concern.
    fn review(&mut self) {
        for (side, end) in self.sides.iter_mut().zip([&mut self.pair.db, &mut self.pair.runner]) {
            end.sent.drain(..).for_each(|frame| side.auditor.sent(&frame, side.window));
            end.received.drain(..).for_each(|frame| side.auditor.received(&frame));
            for event in end.events() {
                let (id, may_receive, may_send, may_end) = match event {
                    Event::Readable(id) => (id, true, false, false),
                    Event::Writable(id) => (id, false, true, false),
                    Event::Changed(id) => (id, true, true, true),
                    other => {
                        side.has_incoming |= matches!(other, Event::Incoming);
                        continue;
                    }
                };
                if let Some(agent) = side.agents.get_mut(&id) {
                    agent.may_receive |= may_receive;
                    agent.may_send |= may_send;
                    agent.may_end |= may_end;
                }
            }
            // Beside a free batch and a debt, a window holds batches of 32 bytes or more.
            let for_each_call = 2 * LARGEST_BATCH + u64::from(side.window) * 18;
            assert!(end.session.held_bytes() <= self.plans.len() as u64 * for_each_call);
        }
    }

    fn can_move(&self) -> bool {
        let ends = [&self.pair.db, &self.pair.runner];
        let has_frames =
            ends.iter().any(|end| end.session.wants_to_transmit() || !end.wire.is_empty());
        let has_user_code = self
            .sides
            .iter()
            .any(|side| side.has_incoming || side.agents.values().any(Agent::is_awake));
        (has_frames && !self.is_cut) || has_user_code || self.sides[DB].calls_to_open > 0
    }

    fn conclude(mut self) -> Tally {
        for side in &self.sides {
            assert!(side.agents.is_empty(), "a deadlock: {:#?}", side.agents);
        }
        ends(&mut self.pair, self.rng.usize(..2)).0.session.drain();
        if !self.is_cut {
            self.pair.settle();
        }
        for end in [&self.pair.db, &self.pair.runner] {
            assert_eq!(end.session.held_bytes(), 0);
            assert_eq!(end.session.ending().map(|ending| ending.is_ok()), Some(!self.is_cut));
        }
        self.tally
    }
}

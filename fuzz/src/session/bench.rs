//! Applies steps to a session, and checks it after each.

use std::collections::BTreeMap;
use std::io::Read;
use std::task::Poll;
use std::time::{Duration, Instant};

use udf_session::{
    Arrival, CallId, Config, Data, Deframer, Demand, Error, ErrorCode, Event, MetadataKey,
    MetadataTexts, Opening, Role, Session,
};
use udf_wire::{Frame, Version};

use super::auditor::Auditor;
use super::peer::{Peer, row_id};
use super::rows;
use super::steps::{Action, Part, Payload, Step, Upset};

pub(super) struct Bench {
    session: Session,
    config: Config,
    deframer: Deframer,
    now: Instant,
    peer: Peer,
    auditor: Auditor,
    /// The streams that have been opened on the wire, by either end.
    streams: Vec<u64>,
    next_peer_id: u64,
    delayed_bytes: usize,
    held: BTreeMap<CallId, Held>,
    has_received_rows: bool,
}

/// What the embedder knows of a call.
#[derive(Default)]
struct Held {
    has_sent_schema: bool,
    next_row: u64,
    /// Seeking or finishing gives up rows that the peer has sent.
    may_skip_rows: bool,
    outcome: Option<Result<(), ErrorCode>>,
}

impl Bench {
    pub(super) fn new(role: Role, config: Config) -> Self {
        let now = Instant::now();
        Self {
            session: Session::new(role, config.clone(), now),
            deframer: Deframer::new(config.limits),
            config,
            now,
            peer: Peer::default(),
            auditor: Auditor::default(),
            streams: Vec::new(),
            next_peer_id: if role == Role::Db { 2 } else { 1 },
            delayed_bytes: 0,
            held: BTreeMap::new(),
            has_received_rows: false,
        }
    }

    pub(super) fn greet(&mut self, with_extensions: bool) {
        let version = (self.session.role() == Role::Db).then_some(Version { major: 2, minor: 0 });
        let extensions = with_extensions.then_some(Part::Payload(Payload::EXTENSIONS));
        self.peer_sends(Frame { server_capabilities: version, ..Frame::default() }, extensions);
    }

    pub(super) fn apply(&mut self, step: Step) {
        match step {
            Step::PeerOpens(parts) => {
                let id = self.next_peer_id;
                self.next_peer_id += 2;
                self.streams.push(id);
                self.peer_sends(Frame { open_call: Some("call".into()), ..on(id) }, parts);
            }
            Step::PeerSends { call, first, more } => {
                if let Some(&id) = recent(self.streams.iter(), call) {
                    self.peer_sends(on(id), [first].into_iter().chain(more));
                }
            }
            Step::PeerStreams { call, rows } => {
                let is_held = |id: &&u64| self.held.contains_key(&CallId(**id));
                if let Some(&id) = recent(self.streams.iter().filter(is_held), call) {
                    let has_schema = self.peer.streams.get(&id).is_some_and(|s| s.has_schema);
                    let schema = (!has_schema).then_some(Part::Schema { is_other: false });
                    self.peer_sends(on(id), schema.into_iter().chain([Part::Batch(rows)]));
                }
            }
            Step::PeerControls(payload) => self.peer_sends(on(0), [Part::Payload(payload)]),
            Step::Delay(bytes) => self.delayed_bytes = bytes.into(),
            Step::Open { has_data, receives_data, serves_seeks, script } => {
                let metadata = script.map(|name| {
                    MetadataTexts::default().with(MetadataKey::ScriptName, name.to_string())
                });
                let data = has_data.then(Data::default);
                let opening =
                    Opening { metadata, data, receives_data, serves_seeks, ..Opening::new("call") };
                let id = self.session.open(opening).ok();
                self.hold(id);
            }
            Step::Accept => {
                let id = self.session.accept().map(|call| call.id);
                self.hold(id);
            }
            Step::Receive(call) => self.on_held(call, Self::receive),
            Step::Send { call, rows, end } => self.on_held(call, |it, id| it.send(id, rows, end)),
            Step::Act(call, action) => self.on_held(call, |it, id| it.act(id, action)),
            Step::Transmit(frames) => self.transmit(1 << (frames % 8)),
            Step::Rarely { odds: 0..224, .. } => {}
            Step::Rarely { upset, .. } => self.upset(upset),
        }
        self.check();
    }

    /// Closes the connection, with no help from the peer. Returns whether any rows had arrived.
    pub(super) fn finish(mut self) -> bool {
        self.session.close(Ok(()));
        for _ in 0..2 {
            self.now = self.now.max(self.session.poll_timeout().unwrap());
            self.session.handle_time(self.now);
        }
        self.check();
        assert!(self.session.ending().is_some(), "the connection does not end");
        assert!(self.session.accept().is_none());
        for (id, call) in self.held {
            assert!(call.outcome.is_some(), "{id:?} outlives its connection");
            self.session.forget(id);
        }
        let may_hold_metadata = self.peer.has_sent_metadata || self.peer.is_garbled;
        let allowed = if may_hold_metadata { self.config.max_payload_bytes } else { 0 };
        assert!(self.session.held_bytes() <= allowed, "bytes are held for no call");
        self.has_received_rows
    }

    fn check(&mut self) {
        let Config { max_unconsumed_bytes, max_payload_bytes, max_calls, .. } = self.config;
        assert!(self.session.held_bytes() <= max_unconsumed_bytes + max_payload_bytes);
        assert!(self.held.len() <= 2 * max_calls);
        let mut changed = Vec::new();
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Changed(id) => changed.push(id),
                Event::Removed(id, _) => {
                    assert!(!self.held.contains_key(&id), "{id:?} is still held")
                }
                _ => {}
            }
        }
        for (id, call) in &mut self.held {
            let outcome = match self.session.outcome(*id) {
                Poll::Ready(outcome) => Some(outcome.map_err(|error| error.code())),
                Poll::Pending => None,
            };
            if outcome != call.outcome {
                assert_eq!(call.outcome, None, "{id:?} has ended twice");
                assert!(changed.contains(id), "{id:?} has ended without an event");
                call.outcome = outcome;
            }
        }
    }

    fn peer_sends(&mut self, frame: Frame, parts: impl IntoIterator<Item = Part>) {
        self.peer.send(frame, parts);
        let delayed = std::mem::take(&mut self.delayed_bytes);
        while self.peer.wire.len() > delayed && self.session.ending().is_none() {
            let unfilled = self.deframer.unfilled();
            let room = unfilled.len().min(self.peer.wire.len() - delayed);
            let count = self.peer.wire.read(&mut unfilled[..room]).unwrap();
            assert!(count > 0, "the deframer takes no more bytes");
            self.session.handle_activity(self.now);
            self.deframer.advance(count);
            while let Some(arrival) = self.deframer.poll() {
                // The auditor judges only us, so it learns of grants and of nothing else.
                if let Arrival::Frame(frame) = &arrival {
                    self.auditor.received(&Frame { next: frame.next, ..on(frame.stream_id) });
                }
                self.deframer.follow(self.session.handle_arrival(arrival));
            }
        }
    }

    fn transmit(&mut self, max_frames: usize) {
        for _ in 0..max_frames {
            let Some(transmit) = self.session.poll_transmit(self.now) else {
                return assert!(!self.session.wants_to_transmit(), "a driver would spin");
            };
            self.auditor.sent(&transmit.frame, u32::MAX);
            if transmit.frame.open_call.is_some() {
                self.streams.push(transmit.frame.stream_id);
            }
        }
    }

    fn hold(&mut self, id: Option<CallId>) {
        if let Some(id) = id {
            assert!(self.held.insert(id, Held::default()).is_none(), "{id:?} has begun twice");
        }
    }

    fn on_held(&mut self, choice: u8, act: impl FnOnce(&mut Self, CallId)) {
        if let Some(&id) = recent(self.held.keys(), choice) {
            act(self, id);
        }
    }

    fn receive(&mut self, id: CallId) {
        let Poll::Ready(Ok(data)) = self.session.receive(id) else { return };
        let call = self.held.get_mut(&id).unwrap();
        if self.peer.is_garbled {
            return;
        }
        for &row in data.batch.iter().flat_map(rows::numbers) {
            assert!(row == call.next_row || (call.may_skip_rows && row > call.next_row));
            (call.next_row, self.has_received_rows) = (row + 1, true);
        }
        if data.end && !call.may_skip_rows {
            assert_eq!(Some(call.next_row), self.peer.streams[&id.0].rows_at_end);
        }
    }

    fn send(&mut self, id: CallId, rows: u8, end: bool) {
        let Poll::Ready(Ok(demand)) = self.session.demand(id) else { return };
        let call = self.held.get_mut(&id).unwrap();
        let has_sent_schema = std::mem::replace(&mut call.has_sent_schema, true);
        let data = Data {
            schema: (!has_sent_schema).then(|| rows::SCHEMA.clone()),
            replay_from: if let Demand::Replay(row) = demand { Some(row) } else { None },
            batch: Some(rows::batch(0..u64::from(rows % 32))),
            end,
        };
        self.session.send(id, data).expect("what was demanded can be sent");
    }

    fn act(&mut self, id: CallId, action: Action) {
        let (session, call) = (&mut self.session, self.held.get_mut(&id).unwrap());
        call.may_skip_rows |= matches!(action, Action::Seek(_) | Action::Finish);
        match action {
            Action::SendPayload(payload) => _ = session.send_payloads(id, vec![payload.into()]),
            Action::Seek(row) => _ = session.seek(id, row_id(row)),
            Action::Release(row) => session.release(id, row_id(row)),
            Action::Cork => session.cork(id),
            Action::Finish => session.finish(id),
            Action::Abort => session.abort(id, Error::new(ErrorCode::ScriptError, "it failed")),
            Action::Forget => {
                self.held.remove(&id);
                session.forget(id);
            }
        }
    }

    fn upset(&mut self, upset: Upset) {
        match upset {
            Upset::Stray { stream, opens, greeting, closes, parts } => {
                let frame = Frame {
                    open_call: opens.then(|| "stray".into()),
                    server_capabilities: greeting.map(|v| Version { major: v.into(), minor: 0 }),
                    close_connection: closes,
                    ..on(i64::from(stream).cast_unsigned())
                };
                self.peer_sends(frame, parts);
            }
            Upset::Damage { at, mask } => self.peer.damage = Some((at.into(), mask)),
            Upset::Wait { seconds } => {
                self.now += Duration::from_secs(u64::from(seconds % 40));
                self.session.handle_time(self.now);
            }
            Upset::Drain => self.session.drain(),
            Upset::Close => self.session.close(Ok(())),
            Upset::Disconnect => self.session.handle_disconnect("it was cut"),
        }
    }
}

fn on(stream_id: u64) -> Frame {
    Frame { stream_id, ..Frame::default() }
}

/// One of the last items, and most often the very last.
fn recent<T>(items: impl DoubleEndedIterator<Item = T>, choice: u8) -> Option<T> {
    items.rev().take(1 + choice.trailing_ones() as usize).last()
}

//! A peer that keeps the books of a connection, and checks all that the other end sends.

use std::collections::BTreeMap;
use std::ops::Index;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use udf_wire::{Batch, Frame, Payload, Version};

use super::call::last_text;
use super::feed::Feed;
use super::message::END_OF_DATA;
use super::{Call, Ending, Message, Peer, Received};

const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// Everything received is kept, so a flood must end somewhere.
const MAX_KEPT_BYTES: u64 = 512 << 20;
const BYTES_PER_MESSAGE: u64 = 1 << 10;

/// The part that an end plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The client, which owns the odd streams.
    Db,
    /// The server, which owns the even ones.
    Runner,
}

/// What the other end has sent about the connection itself.
#[derive(Debug, Default)]
pub struct Control {
    /// The version in its greeting.
    pub version: Option<Version>,
    /// The payloads on stream 0, in order.
    pub payloads: Vec<Payload>,
    /// How many keep-alives have come.
    pub keep_alives: usize,
    /// Its `CloseConnection`.
    pub ending: Option<Ending>,
    /// Whether its socket has closed.
    pub has_hung_up: bool,
}

impl Control {
    /// The last text payload of this name.
    pub fn text(&self, name: &str) -> Option<&str> {
        last_text(&self.payloads, name)
    }

    /// The extensions that it lists.
    pub fn extensions(&self) -> Result<Vec<String>> {
        serde_json::from_str(self.text("extensions").unwrap_or("[]"))
            .context("the peer's extensions are not a JSON array of names")
    }

    /// Whether the connection is ending or has ended.
    pub fn is_over(&self) -> bool {
        self.ending.is_some() || self.has_hung_up
    }
}

/// One end of a connection. Our own messages may break any rule; the other end's may not.
///
/// `referee[stream]` is the record of a [`Call`].
pub struct Referee {
    /// For raw bytes and the deadline. What goes around the referee is not in its books.
    pub peer: Peer,
    /// The record of stream 0.
    pub control: Control,
    /// Stops all that it sends unasked: keep-alives, grants, fed rows and the answer to a close.
    pub is_mute: bool,
    role: Role,
    calls: BTreeMap<u64, Call>,
    our_highest: u64,
    their_highest: u64,
    accepted: u64,
    has_closed: bool,
    last_sent: Instant,
    kept_bytes: u64,
}

impl Referee {
    /// Plays `role` on a connection on which nothing has been sent.
    pub fn new(peer: Peer, role: Role) -> Self {
        Self {
            peer,
            control: Control::default(),
            is_mute: false,
            role,
            calls: BTreeMap::new(),
            our_highest: 0,
            their_highest: 0,
            accepted: 0,
            has_closed: false,
            last_sent: Instant::now(),
            kept_bytes: 0,
        }
    }

    /// A message that opens a call on our next stream.
    pub fn opening(&self, name: &str) -> Message {
        let first = if self.role == Role::Db { 1 } else { 2 };
        Message::on(if self.our_highest == 0 { first } else { self.our_highest + 2 }).open(name)
    }

    /// Sends a message, and returns its stream.
    pub fn send(&mut self, message: Message) -> Result<u64> {
        let stream = message.frame.stream_id;
        let bytes = self.encode(message)?;
        self.peer.write(&bytes).map(|()| stream)
    }

    /// Books a message as sent, and leaves it to the caller to write its bytes.
    pub fn encode(&mut self, message: Message) -> Result<Vec<u8>> {
        let stream = message.frame.stream_id;
        if let Some(name) = message.frame.open_call.as_ref().filter(|_| stream != 0) {
            self.calls.entry(stream).or_default().name = name.to_string();
            if self.is_ours(stream) {
                self.our_highest = self.our_highest.max(stream);
            }
        }
        if let Some(call) = self.calls.get_mut(&stream) {
            if let Some(Ok(schema)) = &message.frame.data_schema {
                call.feed = Some(Feed::new(schema.clone()));
            }
            call.feed
                .iter_mut()
                .for_each(|feed| feed.note_sent(&message, message.has(END_OF_DATA)));
        }
        self.book(message)
    }

    fn book(&mut self, mut message: Message) -> Result<Vec<u8>> {
        let bytes = self.peer.encode(&mut message)?;
        if let Some(call) = self.calls.get_mut(&message.frame.stream_id) {
            call.note_sent(&message.frame);
        }
        self.has_closed |= message.frame.close_connection;
        self.last_sent = Instant::now();
        Ok(bytes)
    }

    /// Queues rows after the call's schema has been sent. They go as the credit allows, and again
    /// after a seek.
    pub(crate) fn feed(&mut self, stream: u64, batches: &[Batch]) -> Result<()> {
        self.feed_of(stream)?.push(batches);
        self.serve(stream)
    }

    /// Queues `end_of_data` behind the fed rows.
    pub(crate) fn end_feed(&mut self, stream: u64) -> Result<()> {
        self.feed_of(stream)?.end();
        self.serve(stream)
    }

    fn feed_of(&mut self, stream: u64) -> Result<&mut Feed> {
        let feed = self.calls.get_mut(&stream).and_then(|call| call.feed.as_mut());
        feed.context("rows are fed only after their schema")
    }

    /// Raises the other end's credit to `window` whenever it has run out, from now on.
    pub fn keep_granting(&mut self, stream: u64, window: u32) -> Result<()> {
        self.calls.get_mut(&stream).context("no such call")?.window = Some(window);
        self.serve(stream)
    }

    /// Sends what is due on a stream.
    fn serve(&mut self, stream: u64) -> Result<()> {
        while let Some(message) = self.due(stream)? {
            let bytes = self.book(message)?;
            self.peer.write(&bytes)?;
        }
        Ok(())
    }

    fn due(&mut self, stream: u64) -> Result<Option<Message>> {
        if self.is_mute || self.has_closed {
            return Ok(None);
        }
        if self.control.ending.is_some() {
            return Ok(Some(Message::control().close_connection()));
        }
        let Some(call) = self.calls.get_mut(&stream).filter(|call| call.is_open()) else {
            return Ok(None);
        };
        let credit = call.their_credit.bytes;
        if let Some(window) = call.window.filter(|_| credit <= 0 && !call.has_data_ended) {
            let bytes = u32::try_from(i64::from(window) - credit).unwrap_or(u32::MAX);
            return Ok(Some(Message::on(stream).grant(bytes)));
        }
        call.feed.as_mut().map_or(Ok(None), |feed| feed.next(stream, &call.our_credit))
    }

    /// The oldest call of the other end that this has not returned yet.
    pub(crate) fn take_opened(&mut self) -> Option<u64> {
        let later = self.calls.range(self.accepted..).map(|(stream, _)| *stream);
        let stream = later.filter(|it| *it > self.accepted).find(|it| !self.is_ours(*it))?;
        self.accepted = stream;
        Some(stream)
    }

    /// Whether [`take_opened`](Self::take_opened) has a call.
    pub(crate) fn has_opened(&self) -> bool {
        self.their_highest > self.accepted
    }

    /// Handles the next message, and says whether one came. It returns by `time`.
    pub fn step(&mut self, time: Instant) -> Result<bool> {
        let keeps_alive = !self.is_mute && !self.has_closed;
        if keeps_alive && self.last_sent.elapsed() >= KEEP_ALIVE {
            self.send(Message::control().keep_alive())?;
        }
        match self.peer.receive_before(time.min(Instant::now() + KEEP_ALIVE))? {
            Received::Nothing => {}
            Received::HangUp => self.control.has_hung_up = true,
            Received::Message(message) => {
                let stream = message.frame.stream_id;
                if let Err(rule) = self.note_received(*message) {
                    bail!("the peer broke a rule on stream {stream}: {rule:#}");
                }
                return self.serve(stream).map(|()| true);
            }
        }
        Ok(false)
    }

    fn is_ours(&self, stream: u64) -> bool {
        stream.is_multiple_of(2) == (self.role == Role::Runner)
    }

    fn note_received(&mut self, message: Message) -> Result<()> {
        let (frame, stream) = (&message.frame, message.frame.stream_id);
        self.count(frame)?;
        ensure!(self.control.ending.is_none(), "it sent a frame after its own CloseConnection");
        let is_greeting_due = self.role == Role::Db && self.control.version.is_none();
        match frame.server_capabilities {
            None => ensure!(!is_greeting_due, "its first frame has no ServerCapabilities"),
            Some(_) => {
                ensure!(is_greeting_due && stream == 0, "it sent a stray ServerCapabilities")
            }
        }
        self.control.keep_alives += usize::from(frame.keep_alive);
        if stream == 0 {
            return self.note_control(message.frame);
        }
        ensure!(!frame.close_connection, "CloseConnection belongs on stream 0");
        if let Some(name) = &frame.open_call {
            ensure!(!self.is_ours(stream), "it opened a stream of the other end's parity");
            ensure!(stream > self.their_highest, "it opened a stream that is not above its last");
            self.their_highest = stream;
            self.calls.entry(stream).or_default().name = name.to_string();
        }
        self.calls.get_mut(&stream).context("the stream was never opened")?.note_received(message)
    }

    fn note_control(&mut self, frame: Frame) -> Result<()> {
        let has_data = frame.data_schema.is_some() || frame.batch.is_some() || frame.next.is_some();
        let has_call = frame.open_call.is_some() || frame.close_call;
        ensure!(!has_data && !has_call, "it sent a part that belongs to a call");
        let control = &mut self.control;
        control.version = control.version.or(frame.server_capabilities);
        control.ending = frame.close_connection.then(|| Ending::of(&frame));
        control.payloads.extend(frame.payloads);
        Ok(())
    }

    fn count(&mut self, frame: &Frame) -> Result<()> {
        let texts = frame.payloads.iter().map(|it| it.name.len() + it.value.len());
        let error = frame.error.iter().map(|it| it.code.len() + it.message.len());
        let name = frame.open_call.iter().map(|name| name.len());
        let parts = texts.chain(error).chain(name).map(|len| len as u64 + 64);
        let columns = frame.data_schema.iter().flatten().map(|it| it.columns().fields().len());
        let batch = frame.batch.iter().map(|header| header.cost() + header.rows() as u64);
        self.kept_bytes += BYTES_PER_MESSAGE * (1 + columns.sum::<usize>() as u64);
        self.kept_bytes += parts.chain(batch).sum::<u64>();
        ensure!(self.kept_bytes <= MAX_KEPT_BYTES, "it sent over {} MiB", MAX_KEPT_BYTES >> 20);
        Ok(())
    }
}

impl Index<u64> for Referee {
    type Output = Call;

    /// # Panics
    /// If neither end has opened the stream.
    fn index(&self, stream: u64) -> &Call {
        &self.calls[&stream]
    }
}

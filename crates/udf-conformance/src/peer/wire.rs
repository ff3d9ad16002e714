//! Messages to and from the bytes of a connection.

use std::collections::HashMap;
use std::fs::File;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use udf_wire::{
    Batch, BatchHeader, BufferPool, DataSchema, Frame, FrameDecoder, FrameEncoder, IdEncoding,
    Limits,
};

use super::link::Link;
use super::{Message, Ring, Transcript};

const PREFIX_BYTES: usize = 4;
/// How much is read ahead while a write waits for room.
const MAX_READ_AHEAD: usize = 256 << 20;

/// One end of a connection. It sends whatever it is told to, and decodes whatever comes.
pub struct Peer {
    /// When waiting turns into an error.
    pub deadline: Instant,
    /// Whether it reads ahead while a write waits, as a correct end does. It starts out true.
    pub reads_while_writing: bool,
    /// Where the messages are noted.
    pub transcript: Transcript,
    link: Link,
    inbox: Vec<u8>,
    consumed: usize,
    /// A frame whose buffers are still on their way.
    pending: Option<Frame>,
    encoder: FrameEncoder,
    decoder: FrameDecoder,
    our_schemas: HashMap<u64, DataSchema>,
    their_schemas: HashMap<u64, DataSchema>,
}

/// What a wait has brought.
#[derive(Debug)]
pub enum Received {
    /// A whole message.
    Message(Box<Message>),
    /// The other end has closed its socket.
    HangUp,
    /// The time has passed.
    Nothing,
}

impl Peer {
    /// Takes over a socket, with a deadline `patience` from now.
    pub fn new(socket: UnixStream, patience: Duration) -> Result<Self> {
        Ok(Self {
            deadline: Instant::now() + patience,
            reads_while_writing: true,
            transcript: Transcript::default(),
            link: Link::new(socket)?,
            inbox: Vec::new(),
            consumed: 0,
            pending: None,
            encoder: FrameEncoder::default(),
            decoder: FrameDecoder::new(Limits::default()),
            our_schemas: HashMap::new(),
            their_schemas: HashMap::new(),
        })
    }

    /// Sends a message.
    pub fn send(&mut self, mut message: Message) -> Result<()> {
        let bytes = self.encode(&mut message)?;
        self.write(&bytes)
    }

    /// The bytes of a message, which gets its batch header. Rows on a stream without a schema go
    /// with plain ids.
    pub fn encode(&mut self, message: &mut Message) -> Result<Vec<u8>> {
        let frame = &mut message.frame;
        if let Some(Ok(schema)) = &frame.data_schema {
            self.our_schemas.insert(frame.stream_id, schema.clone());
        }
        let encoded = message.batch.as_ref().map(|batch| {
            let schema = self.our_schemas.get(&frame.stream_id).cloned();
            schema.map_or_else(|| plain_schema(batch), Ok)?.encode(batch)
        });
        let (header, buffers) = encoded.transpose()?.map(|it| (it.header, it.buffers)).unzip();
        frame.batch = header;
        let mut bytes = self.encoder.encode(frame).to_vec();
        buffers.iter().flatten().for_each(|buffer| bytes.extend_from_slice(buffer));
        self.transcript.note("sent", message);
        Ok(bytes)
    }

    /// Sends bytes that need not be a frame.
    pub(crate) fn send_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.transcript.note("sent", format_args!("{} bytes of its own making", bytes.len()));
        self.write(bytes)
    }

    /// Writes bytes without a note in the transcript. If the other end has hung up, they are
    /// dropped: see [`is_cut_off`](Self::is_cut_off).
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() && !self.link.is_cut_off {
            let written = self.link.write(bytes)?;
            bytes = &bytes[written..];
            let reads = self.reads_while_writing && self.inbox.len() < MAX_READ_AHEAD;
            if written == 0 && !(reads && self.link.read(&mut self.inbox)?) {
                ensure!(Instant::now() < self.deadline, "the peer has stopped reading");
                self.link.wait(reads, true, self.deadline)?;
            }
        }
        Ok(())
    }

    /// Sends a message with a descriptor beside it.
    pub fn send_with_file(&mut self, mut message: Message, file: impl AsFd) -> Result<()> {
        let bytes = self.encode(&mut message)?;
        let written = self.link.write_with(&bytes, file.as_fd())?;
        self.write(&bytes[written..])
    }

    /// The last descriptor that has come with the messages so far.
    pub fn take_file(&mut self) -> Option<File> {
        self.link.descriptor.take().map(File::from)
    }

    /// Goes on in a ring. What was read ahead on the socket counts as wake-ups.
    pub fn start_ring(&mut self, ring: Ring) {
        self.inbox.truncate(self.consumed);
        self.link.ring = Some(ring);
    }

    /// Moves the ring's count of written bytes on, without writing any.
    pub fn overstate_ring(&mut self, bytes: u64) -> Result<()> {
        let ring = self.link.ring.as_ref().context("the connection has no ring")?;
        Ok(ring.overstate(bytes, &self.link.socket)?)
    }

    /// Whether a write has found the other end gone.
    pub fn is_cut_off(&self) -> bool {
        self.link.is_cut_off
    }

    /// Closes the socket in both directions, without a word.
    pub fn hang_up(&mut self) {
        self.transcript.note("sent", "the end of the socket");
        // It fails only if the other end was quicker.
        self.link.socket.shutdown(Shutdown::Both).ok();
    }

    /// Ends our direction of the socket, and goes on reading.
    pub(crate) fn stop_writing(&mut self) {
        self.transcript.note("sent", "the end of its direction");
        self.link.socket.shutdown(Shutdown::Write).ok();
    }

    /// The next message, or `None` once the other end has hung up.
    pub fn receive(&mut self) -> Result<Option<Message>> {
        match self.receive_before(self.deadline)? {
            Received::Message(message) => Ok(Some(*message)),
            Received::HangUp => Ok(None),
            Received::Nothing => bail!("the peer sent nothing before the deadline"),
        }
    }

    /// Waits for the next message, at most until `time`. Bytes that do not decode are an error.
    pub(crate) fn receive_before(&mut self, time: Instant) -> Result<Received> {
        loop {
            if let Some(message) = self.decode()? {
                self.transcript.note("received", &message);
                return Ok(Received::Message(Box::new(message)));
            }
            self.inbox.drain(..std::mem::take(&mut self.consumed));
            if self.link.read(&mut self.inbox)? {
                continue;
            }
            if self.link.has_ended {
                self.transcript.note("received", "the end of the socket");
                return Ok(Received::HangUp);
            }
            if Instant::now() >= time {
                return Ok(Received::Nothing);
            }
            self.link.wait(true, false, time)?;
        }
    }

    /// Copies all that comes to another peer, without decoding it.
    pub(super) fn pass_bytes(&mut self, target: &mut Self) -> Result<()> {
        while !self.link.has_ended && Instant::now() < self.deadline {
            self.link.wait(true, false, self.deadline)?;
            self.link.read(&mut self.inbox)?;
            target.write(self.inbox.drain(..).as_slice())?;
        }
        Ok(())
    }

    fn decode(&mut self) -> Result<Option<Message>> {
        if self.pending.is_none() {
            self.pending = self.decode_frame().context("the peer sent a bad frame")?;
        }
        let waiting = (self.inbox.len() - self.consumed) as u64;
        let is_whole =
            |frame: &mut Frame| frame.batch.as_ref().is_none_or(|it| it.cost() <= waiting);
        let Some(frame) = self.pending.take_if(is_whole) else { return Ok(None) };
        let batch = frame.batch.as_ref().map(|header| self.decode_batch(frame.stream_id, header));
        Ok(Some(Message { batch: batch.transpose()?, frame }))
    }

    fn decode_frame(&mut self) -> Result<Option<Frame>> {
        let Some((prefix, rest)) = self.inbox[self.consumed..].split_first_chunk() else {
            return Ok(None);
        };
        let Some(bytes) = rest.get(..self.decoder.frame_len(*prefix)?) else { return Ok(None) };
        let frame = self.decoder.decode(bytes)?;
        self.consumed += PREFIX_BYTES + bytes.len();
        if let Some(schema) = &frame.data_schema {
            self.their_schemas.insert(frame.stream_id, schema.clone()?);
        }
        frame.batch.iter().try_for_each(|header| header.check(&Limits::default()))?;
        Ok(Some(frame))
    }

    fn decode_batch(&mut self, stream: u64, header: &BatchHeader) -> Result<Batch> {
        let schema = (self.their_schemas.get(&stream)).with_context(|| {
            format!("the peer sent a batch before its schema on stream {stream}")
        })?;
        let mut body = BufferPool::default().body_for(header);
        while body.remaining() > 0 {
            let unfilled = body.unfilled();
            let count = unfilled.len();
            unfilled.copy_from_slice(&self.inbox[self.consumed..][..count]);
            body.advance(count);
            self.consumed += count;
        }
        schema
            .decode(header, body.finish(), &Limits::default())
            .context("the peer sent a bad batch")
    }
}

/// The schema of a batch, with plain ids if it has any.
pub(super) fn plain_schema(batch: &Batch) -> Result<DataSchema, udf_wire::Error> {
    let mut schema = DataSchema::new(batch.columns.schema())?;
    if batch.group_ids.is_some() {
        schema = schema.with_group_ids(IdEncoding::Plain);
    }
    if batch.row_ids.is_some() {
        schema = schema.with_row_ids(IdEncoding::Plain);
    }
    Ok(schema)
}

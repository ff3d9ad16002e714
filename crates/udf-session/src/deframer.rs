//! From a stream of bytes to frames and batches.

use udf_wire::{BatchHeader, BodyReader, BufferPool, DataSchema, FrameDecoder, Limits};

use crate::{Arrival, BodyPlan, Error};

const PREFIX_BYTES: usize = 4;
const DEFAULT_READ_AHEAD: usize = 16 << 10;
/// The staging area grows past this only for a large frame, and shrinks back afterwards.
const STAGING_BYTES: usize = 64 << 10;

/// Finds frames and batches in the bytes that are read into it, however they are split.
///
/// Frames pass through a small staging area. A batch's buffers are read straight into their final
/// place, but for small ones, and the few bytes that were read ahead.
pub struct Deframer {
    decoder: FrameDecoder,
    limits: Limits,
    pool: BufferPool,
    staging: Vec<u8>,
    staged: std::ops::Range<usize>,
    read_ahead: usize,
    state: State,
}

#[expect(clippy::large_enum_variant, reason = "there is one, and a box would cost each batch")]
enum State {
    /// Waiting for this many staged bytes.
    Frame(usize),
    Body(BatchHeader, DataSchema, BodyReader),
    Skip(u64),
    Lost,
}

impl Deframer {
    /// A deframer that refuses whatever passes `limits`.
    pub fn new(limits: Limits) -> Self {
        Self {
            decoder: FrameDecoder::new(limits),
            limits,
            pool: BufferPool::default(),
            staging: Vec::new(),
            staged: 0..0,
            read_ahead: DEFAULT_READ_AHEAD,
            state: State::Frame(PREFIX_BYTES),
        }
    }

    /// Drops the bytes that were read ahead, and reads `read_ahead` bytes ahead from now on.
    /// For a stream that continues on another transport after a frame.
    #[cfg(feature = "tokio")]
    pub(crate) fn restart(&mut self, read_ahead: usize) {
        self.staged = 0..0;
        self.read_ahead = read_ahead;
    }

    /// Where the next bytes should be read to, once [`poll`](Self::poll) has nothing more.
    pub fn unfilled(&mut self) -> &mut [u8] {
        let is_in_place = self.reads_in_place();
        let wanted = match &mut self.state {
            State::Body(.., body) if is_in_place => return body.unfilled(),
            State::Body(..) => self.read_ahead,
            // Memory follows the bytes that have come, and not the length that was claimed.
            State::Frame(needed) => {
                let missing = needed.saturating_sub(self.staged.len());
                missing.min(self.staged.len().max(STAGING_BYTES)).max(self.read_ahead)
            }
            State::Skip(_) | State::Lost => STAGING_BYTES,
        };
        if self.staged.start > 0 {
            self.staging.copy_within(self.staged.clone(), 0);
            self.staged = 0..self.staged.len();
        }
        let end = self.staged.end + wanted;
        if self.staging.len() < end || self.staging.len() > end.max(STAGING_BYTES) * 2 {
            self.staging.resize(end, 0);
            self.staging.shrink_to_fit();
        }
        &mut self.staging[self.staged.end..end]
    }

    /// Says that `count` bytes were read into [`unfilled`](Self::unfilled).
    pub fn advance(&mut self, count: usize) {
        let is_in_place = self.reads_in_place();
        match &mut self.state {
            State::Body(.., body) if is_in_place => body.advance(count),
            _ => self.staged.end += count,
        }
    }

    /// The next complete frame or batch. Give it to the session, and the answer to
    /// [`follow`](Self::follow).
    pub fn poll(&mut self) -> Option<Arrival> {
        loop {
            let staged = &self.staging[self.staged.clone()];
            match &mut self.state {
                State::Frame(_) => {
                    return self.poll_frame().unwrap_or_else(|error| {
                        self.state = State::Lost;
                        Some(Arrival::Garbage(Error::framing(&error)))
                    });
                }
                State::Body(.., body) if body.remaining() == 0 => return self.finish_body(),
                _ if staged.is_empty() => return None,
                State::Body(.., body) => {
                    let target = body.unfilled();
                    let count = target.len().min(staged.len());
                    target[..count].copy_from_slice(&staged[..count]);
                    body.advance(count);
                    self.staged.start += count;
                }
                State::Skip(bytes) => {
                    let count = usize::try_from(*bytes)
                        .map_or(staged.len(), |bytes| bytes.min(staged.len()));
                    self.staged.start += count;
                    let rest = *bytes - count as u64;
                    self.state = State::skipping(rest);
                }
                State::Lost => self.staged = 0..0,
            }
        }
    }

    /// Says what becomes of the bytes that follow the last arrival.
    pub fn follow(&mut self, plan: BodyPlan) {
        self.state = match plan {
            _ if matches!(self.state, State::Lost) => return,
            BodyPlan::Skip(bytes) => State::skipping(bytes),
            BodyPlan::Read(header, schema) => {
                let body = self.pool.body_for(&header);
                State::Body(header, schema, body)
            }
        };
    }

    /// Whether the next bytes go straight to a body's own memory.
    fn reads_in_place(&mut self) -> bool {
        let State::Body(.., body) = &mut self.state else { return false };
        body.unfilled().len() >= self.read_ahead / 2
    }

    fn poll_frame(&mut self) -> Result<Option<Arrival>, udf_wire::Error> {
        let staged = &self.staging[self.staged.clone()];
        let Some((prefix, rest)) = staged.split_first_chunk() else { return Ok(None) };
        let length = self.decoder.frame_len(*prefix)?;
        let Some(frame) = rest.get(..length) else {
            self.state = State::Frame(PREFIX_BYTES + length);
            return Ok(None);
        };
        let frame = self.decoder.decode(frame)?;
        self.staged.start += PREFIX_BYTES + length;
        self.state = State::Frame(PREFIX_BYTES);
        Ok(Some(Arrival::Frame(frame)))
    }

    fn finish_body(&mut self) -> Option<Arrival> {
        let State::Body(header, schema, body) =
            std::mem::replace(&mut self.state, State::Frame(PREFIX_BYTES))
        else {
            return None;
        };
        Some(Arrival::Batch(
            schema.decode(&header, body.finish(), &self.limits).map_err(Error::from),
        ))
    }
}

impl State {
    fn skipping(bytes: u64) -> Self {
        if bytes == 0 { Self::Frame(PREFIX_BYTES) } else { Self::Skip(bytes) }
    }
}

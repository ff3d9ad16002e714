//! The memory that batches are received into.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, mem};

use arrow_buffer::Buffer;
use bytes::Bytes;

use crate::{BatchHeader, Error};

const MAX_IDLE_BYTES: usize = 64 << 20;
const MAX_IDLE_BLOCKS: usize = 1024;
const CACHE_LINE: usize = 64;
/// The block that the body of a refused batch passes through.
const DISCARD_BYTES: usize = 64 << 10;

/// Where a buffer goes when the one before it ended at `end`. No Arrow type needs more than 16.
pub(crate) fn aligned(end: usize) -> usize {
    end.next_multiple_of(16)
}

/// Lends memory for batch bodies, and takes it back when a batch's last array is dropped.
///
/// It keeps at most 64 MiB idle, and no block is more than twice the size that its batch needs.
/// Clones share one pool.
#[derive(Clone, Default)]
pub struct BufferPool {
    idle: Arc<Mutex<Idle>>,
}

impl BufferPool {
    /// Makes room for the bytes that follow `header`.
    ///
    /// A header that its decoder's limits refuse, or that the process has no memory for, gets no
    /// room: its reader takes the bytes and forgets them.
    pub fn body_for(&self, header: &BatchHeader) -> BodyReader {
        let remaining = header.body_len() as usize;
        if header.is_refused {
            return BodyReader::discarding(remaining, unread());
        }
        let mut spans = VecDeque::<Range<usize>>::new();
        let mut end = 0;
        for &len in header.buffer_lens.iter().filter(|&&len| len > 0) {
            let start = aligned(end);
            end = start + len;
            match spans.back_mut() {
                Some(span) if span.end == start => span.end = end,
                _ => spans.push_back(start..end),
            }
        }
        match self.lend(aligned(end)) {
            Some(lease) => BodyReader { lease, spans, remaining, refusal: None },
            None => BodyReader::discarding(remaining, Error::OutOfMemory(remaining)),
        }
    }

    fn lend(&self, len: usize) -> Option<Lease> {
        let size = len.next_power_of_two() + CACHE_LINE;
        let reused = self.idle.lock().ok().and_then(|mut idle| idle.take(size));
        // Fresh zeroed pages take up no memory until bytes arrive for them. They do count against
        // a cap, so a mere claim must not be able to abort the process.
        let block = reused.or_else(|| bytemuck::try_zeroed_vec(size).ok())?;
        let start = block.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Some(Lease { block, used: start..start + len, home: Arc::downgrade(&self.idle) })
    }
}

fn unread() -> Error {
    Error::batch("the body was not read in full")
}

impl fmt::Debug for BufferPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferPool").finish_non_exhaustive()
    }
}

/// Unused blocks, the oldest first.
#[derive(Default)]
struct Idle {
    blocks: VecDeque<Vec<u8>>,
    bytes: usize,
}

impl Idle {
    /// The newest block of this size, which is the likeliest to be in the cache still.
    fn take(&mut self, size: usize) -> Option<Vec<u8>> {
        let index = self.blocks.iter().rposition(|block| block.len() == size)?;
        self.bytes -= size;
        self.blocks.remove(index)
    }

    fn put(&mut self, block: Vec<u8>) {
        self.bytes += block.len();
        self.blocks.push_back(block);
        while (self.bytes > MAX_IDLE_BYTES || self.blocks.len() > MAX_IDLE_BLOCKS)
            && let Some(oldest) = self.blocks.pop_front()
        {
            self.bytes -= oldest.len();
        }
    }
}

struct Lease {
    block: Vec<u8>,
    used: Range<usize>,
    home: Weak<Mutex<Idle>>,
}

impl AsRef<[u8]> for Lease {
    fn as_ref(&self) -> &[u8] {
        &self.block[self.used.clone()]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.block.len() <= MAX_IDLE_BYTES
            && let Some(home) = self.home.upgrade()
            && let Ok(mut idle) = home.lock()
        {
            idle.put(mem::take(&mut self.block));
        }
    }
}

/// Takes a batch's unpadded bytes as they arrive, and lays its buffers out aligned.
pub struct BodyReader {
    lease: Lease,
    /// The parts of the lease that are still to fill.
    spans: VecDeque<Range<usize>>,
    remaining: usize,
    /// Why the bytes are forgotten, if they are.
    refusal: Option<Error>,
}

impl BodyReader {
    fn discarding(remaining: usize, refusal: Error) -> Self {
        let len = remaining.min(DISCARD_BYTES);
        let lease = Lease { block: vec![0; len], used: 0..len, home: Weak::new() };
        Self { lease, spans: VecDeque::new(), remaining, refusal: Some(refusal) }
    }

    /// Where the next bytes go. It may be shorter than [`remaining`](Self::remaining), but is empty
    /// only when the body is complete.
    pub fn unfilled(&mut self) -> &mut [u8] {
        let room = &mut self.lease.block[self.lease.used.clone()];
        let whole = 0..self.remaining.min(room.len());
        &mut room[self.spans.front().cloned().unwrap_or(whole)]
    }

    /// Records that the first `filled` bytes of [`unfilled`](Self::unfilled) were written.
    ///
    /// # Panics
    /// If that slice is shorter than `filled`.
    pub fn advance(&mut self, filled: usize) {
        assert!(filled <= self.unfilled().len(), "advanced past the unfilled bytes");
        self.remaining -= filled;
        if let Some(span) = self.spans.front_mut() {
            span.start += filled;
            if span.start == span.end {
                self.spans.pop_front();
            }
        }
    }

    /// How many bytes of the body are still to come.
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// Ends the reading. A body that is not complete fails to decode.
    pub fn finish(self) -> Body {
        let refusal = self.refusal.or_else(|| (self.remaining > 0).then(unread));
        Body { bytes: refusal.map_or_else(|| Ok(Bytes::from_owner(self.lease).into()), Err) }
    }
}

impl fmt::Debug for BodyReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyReader").field("remaining", &self.remaining).finish_non_exhaustive()
    }
}

/// A batch's bytes, ready for [`DataSchema::decode`](crate::DataSchema::decode).
pub struct Body {
    /// An error unless every byte arrived, since the rest would be an earlier batch's.
    pub(crate) bytes: Result<Buffer, Error>,
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").field("len", &self.bytes.as_ref().map(Buffer::len)).finish()
    }
}

//! One end of one direction of the ring.

use std::io::{self, ErrorKind, IoSlice};
use std::sync::atomic::Ordering::SeqCst;

use super::memory::SharedMemory;
use super::stores::Stores;

/// Progress is published this often, so that the peer copies one piece while we copy the next.
const PIECE_BYTES: usize = 32 << 10;
/// Words lie this far apart, since processors fetch cache lines in pairs.
const WORD_SPACING: usize = 128;

#[derive(Clone, Copy, Debug)]
pub(super) enum Direction {
    ToRunner = 0,
    ToDb = 1,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Writer = 0,
    Reader = 1,
}

/// Where an end's words are in the header.
#[derive(Clone, Copy, Debug)]
struct Words {
    position: usize,
    is_asleep: usize,
}

impl Words {
    fn of(direction: Direction, end: End) -> Self {
        let position = (4 * direction as usize + 2 * end as usize) * WORD_SPACING;
        Self { position, is_asleep: position + WORD_SPACING }
    }
}

/// Our position is private, and is only ever copied to the header. The peer's is checked each time
/// it is read, and decides how much we copy, never where.
#[derive(Debug)]
pub(super) struct Lane {
    ours: Words,
    theirs: Words,
    start: usize,
    capacity: usize,
    /// How far we may be ahead of the peer.
    lead: u64,
    position: u64,
    /// How many bytes we may copy before we must look at the peer's position again.
    allowance: usize,
    is_asleep: bool,
    stores: Stores,
}

impl Lane {
    pub(super) fn new(memory: &SharedMemory, direction: Direction, end: End) -> Self {
        let capacity = memory.data_len() / 2;
        let (other_end, lead) = match end {
            End::Writer => (End::Reader, capacity as u64),
            End::Reader => (End::Writer, 0),
        };
        Self {
            ours: Words::of(direction, end),
            theirs: Words::of(direction, other_end),
            start: direction as usize * capacity,
            capacity,
            lead,
            position: 0,
            allowance: 0,
            is_asleep: false,
            stores: Stores::default(),
        }
    }

    /// Whether there are bytes for a reader, or room for a writer.
    pub(super) fn is_ready(&mut self, memory: &SharedMemory) -> io::Result<bool> {
        if self.allowance == 0 {
            let theirs = memory.word(self.theirs.position).load(SeqCst);
            let allowance = theirs.wrapping_add(self.lead).wrapping_sub(self.position);
            if allowance > self.capacity as u64 {
                return Err(io::Error::new(ErrorKind::InvalidData, "it corrupted the shared ring"));
            }
            self.allowance = allowance as usize;
        }
        Ok(self.allowance > 0)
    }

    pub(super) fn read(
        &mut self,
        memory: &SharedMemory,
        target: &mut [u8],
        wake_peer: impl Fn(),
    ) -> usize {
        let mut count = 0;
        while let Some((offset, len)) = self.claim(target.len() - count) {
            memory.read(offset, &mut target[count..count + len]);
            count += len;
            self.publish(memory, &wake_peer);
        }
        count
    }

    pub(super) fn write(
        &mut self,
        memory: &SharedMemory,
        slices: &[IoSlice<'_>],
        wake_peer: impl Fn(),
    ) -> usize {
        let (mut count, mut published) = (0, 0);
        for slice in slices {
            let mut rest = &slice[..];
            while let Some((offset, len)) = self.claim(rest.len()) {
                self.stores.write(memory, offset, &rest[..len]);
                rest = &rest[len..];
                count += len;
                if count - published >= PIECE_BYTES {
                    self.publish(memory, &wake_peer);
                    published = count;
                }
            }
        }
        if count > published {
            self.publish(memory, &wake_peer);
        }
        count
    }

    /// Moves past the next piece of at most `wanted` bytes, and returns its offset and length.
    fn claim(&mut self, wanted: usize) -> Option<(usize, usize)> {
        let offset = self.position as usize & (self.capacity - 1);
        let len = wanted.min(self.allowance).min(self.capacity - offset).min(PIECE_BYTES);
        self.position = self.position.wrapping_add(len as u64);
        self.allowance -= len;
        (len > 0).then_some((self.start + offset, len))
    }

    /// A sleeper raises its flag and then looks at our position, and we do the reverse, so at
    /// least one of us sees the other.
    fn publish(&self, memory: &SharedMemory, wake_peer: impl Fn()) {
        memory.word(self.ours.position).store(self.position, SeqCst);
        let is_asleep = memory.word(self.theirs.is_asleep);
        if is_asleep.load(SeqCst) != 0 && is_asleep.swap(0, SeqCst) != 0 {
            wake_peer();
        }
    }

    /// Asks the peer for a wake-up when it next moves.
    pub(super) fn fall_asleep(&mut self, memory: &SharedMemory) {
        self.is_asleep = true;
        memory.word(self.ours.is_asleep).store(1, SeqCst);
    }

    /// Spares the peer the system call of a wake-up.
    pub(super) fn stay_awake(&mut self, memory: &SharedMemory) {
        if std::mem::take(&mut self.is_asleep) {
            memory.word(self.ours.is_asleep).store(0, SeqCst);
        }
    }
}

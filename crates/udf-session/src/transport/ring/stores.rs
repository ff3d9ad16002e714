//! Chooses how bytes are stored into the ring.
//!
//! Between cores that share a cache, plain stores are the fastest. Between cores that do not, a
//! plain store must first take its line back from the reader, and stores that go straight to
//! memory are up to ten times as fast. The system moves threads at any time, so we keep measuring.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::{Duration, Instant};

use super::memory::SharedMemory;

const BYTES_BETWEEN_TRIALS: usize = 512 << 10;
/// A trial stores this much in each way.
const TRIAL_BYTES: usize = 4 << 10;
/// Less is not worth the wait for memory.
const MIN_UNCACHED_BYTES: usize = 1 << 10;
/// The reader pays for uncached stores too, so they must win clearly.
const MARGIN: u32 = 2;
/// One trial may have been interrupted, so it takes three to change our mind.
const MAX_SCORE: u8 = 5;

#[derive(Debug, Default)]
pub(super) struct Stores {
    /// Rises with each trial that uncached stores win, and falls with each that they lose.
    score: u8,
    bytes_since_trial: usize,
}

impl Stores {
    pub(super) fn write(&mut self, memory: &SharedMemory, mut offset: usize, mut bytes: &[u8]) {
        self.bytes_since_trial += bytes.len();
        if self.bytes_since_trial >= BYTES_BETWEEN_TRIALS
            && let Some(trial) = bytes.split_off(..2 * TRIAL_BYTES)
        {
            let (first, second) = trial.split_at(TRIAL_BYTES);
            let cached = time(|| memory.write(offset, first));
            let uncached = time(|| memory.write_uncached(offset + TRIAL_BYTES, second));
            self.score = match uncached * MARGIN < cached {
                true => MAX_SCORE.min(self.score + 1),
                false => self.score.saturating_sub(1),
            };
            (self.bytes_since_trial, offset) = (0, offset + trial.len());
        }
        if self.score > MAX_SCORE / 2 && bytes.len() >= MIN_UNCACHED_BYTES {
            memory.write_uncached(offset, bytes);
        } else {
            memory.write(offset, bytes);
        }
    }
}

fn time(store: impl FnOnce()) -> Duration {
    fence(SeqCst);
    let started = Instant::now();
    store();
    fence(SeqCst);
    started.elapsed()
}

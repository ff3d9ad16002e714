//! The arithmetic of byte credit.

use crate::{Config, Violation};

/// A sender's credit. Both ends keep one for each direction.
#[derive(Debug, Default)]
pub(super) struct Credit {
    /// Negative after a lone row that did not fit.
    bytes: i64,
    has_spent_free_batch: bool,
}

impl Credit {
    pub(super) fn bytes(&self) -> i64 {
        self.bytes
    }

    pub(super) fn has_free_batch(&self) -> bool {
        !self.has_spent_free_batch
    }

    pub(super) fn allows_batch(&self) -> bool {
        self.has_free_batch() || self.bytes > 0
    }

    pub(super) fn grant(&mut self, bytes: u32) {
        self.bytes = self.bytes.saturating_add(bytes.into());
    }

    /// Pays for a batch, and returns how much credit that took.
    pub(super) fn spend(&mut self, cost: u64, rows: usize) -> Result<u64, Violation> {
        if !std::mem::replace(&mut self.has_spent_free_batch, true) {
            return Ok(0);
        }
        let left = self.bytes.saturating_sub_unsigned(cost);
        let is_lone_row = rows == 1 && self.bytes > 0;
        if left < 0 && cost > 0 && !is_lone_row {
            return Err(Violation::CreditOverrun { cost, credit: self.bytes });
        }
        self.bytes = left;
        Ok(cost)
    }
}

/// Shares the connection's cap on unconsumed bytes among the windows of its calls.
///
/// A quarter of the cap is shared out, and an eighth keeps a small window open for every call,
/// so that stalled calls cannot stop another. The rest is left for free first batches and debts.
#[derive(Debug)]
pub(super) struct Windows {
    largest: u64,
    smallest: u64,
    pool: u64,
    reserved: u64,
    holders: u64,
}

/// One call's part of the [`Windows`].
#[derive(Debug, Default)]
pub(super) struct Window(u64);

impl Windows {
    pub(super) fn new(config: &Config) -> Self {
        let largest = u64::from(config.window_bytes).max(1);
        let calls = (config.max_calls as u64).saturating_mul(2).max(1);
        let smallest = (config.max_unconsumed_bytes / 8 / calls).clamp(1, largest);
        Self { largest, smallest, pool: config.max_unconsumed_bytes / 4, reserved: 0, holders: 0 }
    }

    /// The size that `window` should have now.
    pub(super) fn fair_size(&self, window: &Window) -> u64 {
        let holders = self.holders + u64::from(window.0 == 0);
        let free = self.pool.saturating_sub(self.reserved - window.0);
        (self.pool / holders).min(free).clamp(self.smallest, self.largest)
    }

    pub(super) fn resize(&mut self, window: &mut Window, bytes: u64) {
        self.holders = self.holders + u64::from(bytes > 0) - u64::from(window.0 > 0);
        self.reserved = self.reserved + bytes - window.0;
        window.0 = bytes;
    }
}

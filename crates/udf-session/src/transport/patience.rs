//! Polling for a moment before sleeping.
//!
//! To wake a sleeping processor takes several times as long as a small call does.

use std::pin::pin;
use std::task::Context;
use std::time::{Duration, Instant};

/// How long an end polls before it sleeps.
const PATIENCE: Duration = Duration::from_micros(100);
/// How long an end polls without giving its runtime a turn.
const LINGER: Duration = Duration::from_micros(10);

#[derive(Debug, Default)]
pub(super) struct Patience {
    /// Since when nothing has moved either way, if an end has found that it must wait.
    stalled_since: Option<Instant>,
}

impl Patience {
    /// For an end that must wait: has its task polled again soon, or returns false if it is time
    /// to sleep.
    pub(super) fn poll_again(&mut self, cx: &mut Context<'_>) -> bool {
        let is_patient = self.stalled_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE;
        if is_patient {
            // Unlike a plain wake, this lets everything else on the runtime go first.
            let _ = pin!(tokio::task::yield_now()).poll(cx);
        }
        is_patient
    }

    /// What moves one way is soon answered the other way, so both directions poll afresh.
    pub(super) fn renew(&mut self) {
        self.stalled_since = None;
    }

    /// Watches a stall for a moment. Between looks it gives up the processor, which the peer may
    /// be waiting for.
    pub(super) fn linger(&self, mut must_wait: impl FnMut() -> bool) {
        let Some(stalled_since) = self.stalled_since else { return };
        let mut deadline = None;
        while must_wait() {
            let stall = stalled_since.elapsed();
            if stall >= *deadline.get_or_insert(PATIENCE.min(stall + LINGER)) {
                break;
            }
            std::thread::yield_now();
        }
    }
}

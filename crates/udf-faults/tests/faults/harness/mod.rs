//! The processes under test, and scripted connections to them.

mod bout;
pub(crate) mod data;
mod process;
mod victim;

use std::time::{Duration, Instant};

pub(crate) use bout::{Bout, Judged, Outcome, on_both_ends};
pub(crate) use process::Usage;
pub(crate) use victim::{Db, Runner, Setup, Victim};

pub(crate) const MIB: usize = 1 << 20;
/// What a victim may reach when a fault should cost it next to nothing.
pub(crate) const LITTLE: usize = 64 * MIB;
/// Only a hang takes this long, even on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(600);

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

//! Counts the work as it passes, and shows the counts.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::terminal::{counted, show_status};

/// A count that several threads share.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Raises the count.
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// Counts the bytes that are read through it.
pub(crate) struct Metered<R>(pub R, pub Counter);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| self.1.add(bytes))
    }
}

/// How far a run has come.
#[derive(Clone, Default)]
pub struct Progress {
    /// The place in the input, in the unit of `length`.
    pub position: Counter,
    /// The input's size in bytes or rows; 0 if it is unknown.
    pub length: Counter,
    /// Rows that have left the input.
    pub rows_read: Counter,
    /// Rows that have gone to a runner.
    pub rows_sent: Counter,
    /// Rows that have reached the output.
    pub rows_written: Counter,
}

impl Progress {
    /// Keeps the counts on the terminal. Short work ends before they first appear.
    pub async fn show(&self) -> ! {
        let start = Instant::now();
        sleep(Duration::from_millis(700)).await;
        loop {
            let percent = (self.position.get() * 100).checked_div(self.length.get());
            show_status(&format!(
                "{} s: read {}{}, sent {}, wrote {}",
                start.elapsed().as_secs(),
                counted(self.rows_read.get(), "row"),
                percent.map(|percent| format!(" ({}%)", percent.min(100))).unwrap_or_default(),
                counted(self.rows_sent.get(), "row"),
                counted(self.rows_written.get(), "row"),
            ));
            sleep(Duration::from_millis(200)).await;
        }
    }
}

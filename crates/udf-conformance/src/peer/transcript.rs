//! The last things that were sent and received.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;

const KEPT_LINES: usize = 12;

/// The end of an exchange, a line for each message. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Transcript(Arc<Mutex<VecDeque<String>>>);

impl Transcript {
    /// The lines, oldest first. They hold the other end's text as it came.
    pub fn lines(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }

    pub(crate) fn note(&self, label: &str, what: impl Display) {
        let mut lines = self.0.lock();
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(format!("{label:<8} {what}"));
    }
}

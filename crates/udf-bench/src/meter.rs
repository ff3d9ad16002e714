//! The clock of one round.

use std::time::{Duration, Instant};

/// Even a slow build then measures something.
const MIN_STEPS: usize = 4;

/// Times steps through a warm-up and a measured run of the same length.
pub(crate) struct Meter {
    run_length: Duration,
    is_warm: bool,
    started: Instant,
    last_step: Instant,
    step_seconds: Vec<f64>,
    rows: usize,
}

impl Meter {
    pub(crate) fn start(run_length: Duration) -> Self {
        let (step_seconds, now) = (Vec::with_capacity(1 << 20), Instant::now());
        Self { run_length, is_warm: false, started: now, last_step: now, step_seconds, rows: 0 }
    }

    /// Notes that rows have come back, and returns whether to go on.
    pub(crate) fn step(&mut self, rows: usize) -> bool {
        let now = Instant::now();
        self.step_seconds.push((now - self.last_step).as_secs_f64());
        self.last_step = now;
        self.rows += rows;
        if now - self.started < self.run_length || self.step_seconds.len() < MIN_STEPS {
            return true;
        }
        if self.is_warm {
            return false;
        }
        (self.is_warm, self.started, self.rows) = (true, now, 0);
        self.step_seconds.clear();
        true
    }

    pub(crate) fn median_step_seconds(mut self) -> f64 {
        median(&mut self.step_seconds)
    }

    pub(crate) fn rows_per_second(&self) -> f64 {
        self.rows as f64 / (self.last_step - self.started).as_secs_f64()
    }
}

pub(crate) fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

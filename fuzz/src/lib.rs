//! What must hold of the parsers for any input.
//!
//! Each target is a module with `check` and `seeds`. The fuzzer and the seeded tests both run
//! `check`, on inputs that they derive from `seeds`.

pub mod batches;
pub mod declarations;
pub mod frames;
#[allow(dead_code)]
#[path = "../../crates/udf-wire/tests/wire/link.rs"]
mod link;
#[path = "../../crates/udf-wire/tests/wire/samples.rs"]
mod samples;
pub mod session;
mod transport;
pub mod values;

use std::fmt::Display;

use fastrand::Rng;
pub use transport::ring;

/// A parser's properties, and inputs to start from.
pub struct Target {
    /// The name of its fuzzer, and of its corpus.
    pub name: &'static str,
    /// Panics if a property fails. Returns whether the input got far enough to be of use.
    pub check: fn(&[u8]) -> bool,
    /// Inputs that our own encoders made.
    pub seeds: fn(&mut Rng) -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident),*) => {
        [$(Target { name: stringify!($name), check: $name::check, seeds: $name::seeds }),*]
    };
}

/// Every target.
pub const TARGETS: [Target; 6] = targets![frames, batches, session, ring, declarations, values];

/// Runs `job`, which may hold `max_bytes` at any one time.
#[track_caller]
fn within_memory<T>(max_bytes: usize, job: impl FnOnce() -> T) -> T {
    let mut result = None;
    let held = allocation_counter::measure(|| result = Some(job())).bytes_max;
    assert!(held <= max_bytes as u64, "{held} bytes were held, and {max_bytes} are allowed");
    result.expect("the job has run")
}

/// The value, or nothing for a refusal, which must be short and safe to show on a terminal.
#[track_caller]
fn accepted<T>(result: Result<T, impl Display>) -> Option<T> {
    let message = match result {
        Ok(value) => return Some(value),
        Err(error) => error.to_string(),
    };
    let is_printable = !message.is_empty() && !message.contains(char::is_control);
    assert!(is_printable && message.len() <= 4096, "a bad message: {message:?}");
    None
}

/// Seeds for a target that reads its input as steps, of which any bytes are a valid list.
fn random_steps(rng: &mut Rng) -> Vec<Vec<u8>> {
    (1..=200).map(|size| (0..8 * size).map(|_| rng.u8(..)).collect()).collect()
}

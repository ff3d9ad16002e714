//! The settings and limits of one connection.

use std::time::Duration;

use udf_wire::{Limits, Name};

const MIB: u64 = 1 << 20;

/// Which end of the connection we are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The client: it connects, and owns the odd stream ids.
    Db,
    /// The server: it listens, speaks first, and owns the even stream ids.
    Runner,
}

impl Role {
    /// The other end.
    #[must_use]
    pub fn peer(self) -> Self {
        match self {
            Self::Db => Self::Runner,
            Self::Runner => Self::Db,
        }
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Db => "DB",
            Self::Runner => "runner",
        })
    }
}

/// The settings of a connection. Whatever passes a limit is refused with
/// [`LimitExceeded`](crate::ErrorCode::LimitExceeded) before memory is committed to it.
#[derive(Clone, Debug)]
pub struct Config {
    /// The limits on one frame, schema or batch.
    pub limits: Limits,
    /// How many calls each end may have open.
    pub max_calls: usize,
    /// How many bytes of received batches may wait for their consumers, over all calls.
    pub max_unconsumed_bytes: u64,
    /// How many bytes of received payloads and large schemas may be held, over all calls. Parsed
    /// metadata may take as much again.
    pub max_payload_bytes: u64,
    /// How many differently named payloads one call may receive.
    pub max_payloads_per_call: usize,
    /// How many empty batches and diagnostics one stream may carry without making progress.
    pub max_idle_frames: usize,
    /// How many refusals may wait for a peer that does not read, beyond twice `max_calls`.
    pub max_unsent_refusals: usize,
    /// The most credit that one direction of a call is given.
    pub window_bytes: u32,
    /// The size that our own batches are cut to.
    pub target_batch_bytes: u64,
    /// How long we stay silent before we send a keep-alive.
    pub keep_alive: Duration,
    /// How long the DB bears a silent runner, and waits for the whole of its greeting.
    pub silence_timeout: Duration,
    /// How long a call waits for what the peer owes it but never promised: a request's late
    /// payloads, or more output of a runner that lacks the `end_of_data` extension.
    pub progress_timeout: Duration,
    /// How long the closing handshake may take.
    pub close_timeout: Duration,
    /// Whether a local connection moves to a shared ring when the peer can.
    pub ring: bool,
    /// The extensions that we offer beside the session's own.
    pub extensions: Vec<Name>,
    /// Whether we take ranges as the row ids of `EMITS` output. A relay takes them only if its DB does.
    pub range_row_ids: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            max_calls: 1024,
            max_unconsumed_bytes: 512 * MIB,
            max_payload_bytes: 256 * MIB,
            max_payloads_per_call: 256,
            max_idle_frames: 1024,
            max_unsent_refusals: 1024,
            window_bytes: 4 << 20,
            // Half a MiB stays in the cache, and the rest keeps its ids from cutting a sliver off it.
            target_batch_bytes: 528 << 10,
            keep_alive: Duration::from_secs(5),
            silence_timeout: Duration::from_secs(30),
            progress_timeout: Duration::from_secs(30),
            close_timeout: Duration::from_secs(5),
            ring: true,
            extensions: Vec::new(),
            range_row_ids: true,
        }
    }
}

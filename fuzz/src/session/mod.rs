//! One [`Session`](udf_session::Session) in either role, between a peer that sends anything and an
//! embedder that does anything. The input is four bytes of settings, and then `Step`s.

#[path = "../../../crates/udf-session/tests/session/simulation/auditor.rs"]
mod auditor;
mod bench;
mod peer;
mod rows;
mod steps;

use arbitrary::Unstructured;
use fastrand::Rng;
use udf_session::{Config, Role};
use udf_wire::Limits;

use self::bench::Bench;
use self::steps::Step;
use crate::within_memory;

/// Whatever happens, our own frames keep the rules, rows arrive in order and none go missing, each
/// call ends once and says so, memory stays within the limits, and the connection can be closed.
pub fn check(input: &[u8]) -> bool {
    let [flags, window, cap, batch, steps @ ..] = input else { return false };
    let config = Config {
        limits: Limits { frame_bytes: 4096, batch_bytes: 1024, ..Limits::default() },
        max_calls: 1 + 2 * usize::from(flags >> 5),
        max_unconsumed_bytes: 64 * u64::from(*cap),
        max_payload_bytes: 512,
        max_payloads_per_call: 2,
        max_idle_frames: 3,
        max_unsent_refusals: 2,
        window_bytes: 8 * u32::from(*window),
        target_batch_bytes: 4 * u64::from(*batch),
        ..Config::default()
    };
    let role = if flags & 1 == 0 { Role::Db } else { Role::Runner };
    within_memory((256 << 10) + 512 * steps.len(), || {
        let mut bench = Bench::new(role, config);
        if flags & 0b1110 != 0b1110 {
            bench.greet(flags & 0b1_0000 == 0);
        }
        let mut steps = Unstructured::new(steps);
        while !steps.is_empty() {
            bench.apply(steps.arbitrary::<Step>().unwrap());
        }
        bench.finish()
    })
}

/// Random steps.
pub fn seeds(rng: &mut Rng) -> Vec<Vec<u8>> {
    crate::random_steps(rng)
}

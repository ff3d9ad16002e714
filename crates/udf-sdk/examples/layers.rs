//! Stock tower layers around every call.
//!
//! ```sh
//! printf 'seconds\n60\n' | udf run nap --runner target/debug/examples/layers
//! ```

use std::time::Duration;

use tower::limit::GlobalConcurrencyLimitLayer;
use tower::timeout::TimeoutLayer;
use udf_sdk::{Runner, scalar};

/// Waits. The timeout drops its future.
#[scalar]
async fn nap(seconds: u32) -> u32 {
    tokio::time::sleep(Duration::from_secs(seconds.into())).await;
    seconds
}

fn main() -> std::process::ExitCode {
    Runner::new()
        .script(nap)
        .layer(GlobalConcurrencyLimitLayer::new(8))
        .layer(TimeoutLayer::new(Duration::from_secs(2)))
        .main()
}

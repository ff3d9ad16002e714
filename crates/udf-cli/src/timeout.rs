//! The deadline of a command, which is all that tells a stalled runner from a slow script.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeout(Duration);

impl FromStr for Timeout {
    type Err = &'static str;

    fn from_str(seconds: &str) -> Result<Self, Self::Err> {
        let duration = seconds.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
        duration.filter(|it| !it.is_zero()).map(Self).ok_or("expected a number of seconds above 0")
    }
}

/// Runs `work`, or drops it at the deadline.
pub(crate) async fn within<T>(
    timeout: Option<Timeout>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(Timeout(limit)) = timeout else { return work.await };
    let late = |_| anyhow!("not finished after the {} s of --timeout", limit.as_secs_f64());
    tokio::time::timeout(limit, work).await.map_err(late)?
}

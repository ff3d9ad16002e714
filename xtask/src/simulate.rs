//! The session's simulation test, optimised and with many more seeds.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

pub(crate) fn run(root: &Path, first: u64, count: u64) -> Result<()> {
    let status = Command::new(env!("CARGO"))
        .args(["test", "--release", "--package", "udf-session", "--test", "session"])
        .args(["--", "--nocapture", "simulation::"])
        .env("UDF_SEEDS", format!("{first}..{}", first + count))
        .current_dir(root)
        .status()?;
    ensure!(status.success(), "the simulation failed");
    Ok(())
}

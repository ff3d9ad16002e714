//! Runs other programs.

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Returns what the command printed. If it fails, the error holds its complaint.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", complaint.trim());
    Ok(String::from_utf8(output.stdout)?)
}

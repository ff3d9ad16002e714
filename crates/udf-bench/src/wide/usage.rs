//! What one command takes of the machine.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::Result;
use crate::processes::this_program;

/// The kernel keeps one peak for all the children of a process, so each command gets a parent of its own.
#[derive(clap::Args)]
pub(crate) struct Usage {
    program: OsString,
    #[arg(allow_hyphen_values = true)]
    args: Vec<OsString>,
}

impl Usage {
    /// Takes the program and its arguments, for [`Self::of`].
    pub(super) fn command() -> Result<Command> {
        this_program(&["usage", "--"])
    }

    /// The seconds by the clock and on the processors, and the peak in MB of the largest process.
    pub(super) fn of(command: &mut Command) -> Result<[f64; 3]> {
        let printed = super::output_of(command)?;
        let figures = printed
            .split_whitespace()
            .map(str::parse)
            .collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(figures[..].try_into()?)
    }

    pub(crate) fn run(&self) -> Result {
        let started = Instant::now();
        let status = Command::new(&self.program).args(&self.args).stdout(Stdio::null()).status();
        let status = status.map_err(|error| format!("{}: {error}", self.program.display()))?;
        let seconds = started.elapsed().as_secs_f64();
        if !status.success() {
            return Err(format!("{} ended with {status}", self.program.display()).into());
        }
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        let cpu_seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
        println!("{seconds} {cpu_seconds} {}", usage.max_rss() as f64 * 1024.0 / 1e6);
        Ok(())
    }
}

//! How a runner is started.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use crate::{Error, ErrorCode, RunnerProcess};

/// A program that serves scripts, with its arguments. It can be started many times.
#[derive(Clone)]
pub struct RunnerCommand {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    pub(crate) start_timeout: Duration,
    pub(crate) shows_output: bool,
}

impl RunnerCommand {
    /// A program's path, or a name to look up in `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            start_timeout: Duration::from_secs(30),
            shows_output: false,
        }
    }

    /// Splits a command line into words. Quotes and backslashes work as in a shell, but no shell
    /// sees it: `$`, `*`, `;` and the like are plain text.
    pub fn parse(line: &str) -> Result<Self, Error> {
        let invalid = |reason| {
            Error::new(ErrorCode::InvalidData, format_args!("the runner's command {reason}"))
        };
        let words =
            shlex::split(line).ok_or_else(|| invalid("ends inside a quote or an escape"))?;
        let (program, args) = words.split_first().ok_or_else(|| invalid("is empty"))?;
        Ok(Self::new(program).args(args))
    }

    /// Adds an argument. `--listen unix:PATH` follows the last one.
    #[must_use]
    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    /// Adds several arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable, on top of the environment that the runner inherits.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets how long the runner may take to listen, 30 s by default.
    #[must_use]
    pub fn start_timeout(self, start_timeout: Duration) -> Self {
        Self { start_timeout, ..self }
    }

    /// Copies what the runner prints to our standard error, with control characters escaped.
    /// Otherwise only its end is kept, for [`RunnerProcess::explain`]. None of it ever reaches our
    /// standard output.
    #[must_use]
    pub fn show_output(self, shows_output: bool) -> Self {
        Self { shows_output, ..self }
    }

    /// Starts the runner, and waits until it listens. Dropping the future kills it.
    pub async fn spawn(&self) -> Result<RunnerProcess, Error> {
        RunnerProcess::start(self).await
    }

    pub(crate) fn name(&self) -> impl std::fmt::Display {
        self.program.display()
    }

    pub(crate) fn to_std(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).envs(self.env.iter().cloned());
        command
    }
}

/// Leaves out the environment, which may hold passwords.
impl std::fmt::Debug for RunnerCommand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RunnerCommand")
            .field("program", &self.program)
            .field("args", &self.args)
            .finish_non_exhaustive()
    }
}

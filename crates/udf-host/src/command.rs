//! How a runner is started.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use crate::{Error, ErrorCode, RunnerProcess};

/// Sets the soft and the hard limit, and then becomes the runner, whose words stay arguments.
const WITHIN_MEMORY_CAP: &str = r#"ulimit -d "$1" && shift && exec "$@""#;

/// A program that serves scripts, with its arguments. It can be started many times.
#[derive(Clone)]
pub struct RunnerCommand {
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    pub(crate) memory_cap: Option<u64>,
    pub(crate) start_timeout: Duration,
    pub(crate) shows_output: bool,
    pub(crate) advice_if_missing: Option<&'static str>,
}

impl RunnerCommand {
    /// A program's path, or a name to look up in `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            memory_cap: None,
            start_timeout: Duration::from_secs(30),
            shows_output: false,
            advice_if_missing: None,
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

    /// Caps the bytes that the runner may allocate, and each of its children. There is no cap by
    /// default. Past it an allocation fails, which ends most programs, and
    /// [`RunnerProcess::explain`] names the cap.
    ///
    /// It is the kernel's `RLIMIT_DATA`, so it counts heaps and thread stacks whether or not they
    /// are used, and no shared memory. A runner on `udf-sdk` needs about 32 MiB, and 8 MiB of stack
    /// for each call that runs at once.
    #[must_use]
    pub fn memory_cap(self, bytes: u64) -> Self {
        Self { memory_cap: Some(bytes), ..self }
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

    /// Sets what the error says about getting the program, if it is not found.
    #[must_use]
    pub(crate) fn advice_if_missing(self, advice: &'static str) -> Self {
        Self { advice_if_missing: Some(advice), ..self }
    }

    /// Starts the runner, and waits until it listens. Dropping the future kills it.
    pub async fn spawn(&self) -> Result<RunnerProcess, Error> {
        RunnerProcess::start(self).await
    }

    pub(crate) fn name(&self) -> impl std::fmt::Display {
        self.program.display()
    }

    pub(crate) fn to_std(&self) -> Command {
        let mut command = match self.memory_cap {
            None => Command::new(&self.program),
            Some(bytes) => {
                // The kernel takes a limit of zero to mean none.
                let kibibytes = (bytes >> 10).max(1).to_string();
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", WITHIN_MEMORY_CAP, "udf-runner", &kibibytes]).arg(&self.program);
                shell
            }
        };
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

//! A runner that is our child.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use udf_calls::transport::LocalStream;
use udf_calls::{CallService, Client, Transport, db};

use crate::group::{Group, private_folder};
use crate::output::Output;
use crate::{Address, Config, Endpoint, Error, ErrorCode, RunnerCommand, unavailable};

/// How long a runner has between SIGTERM and SIGKILL.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// A dying process closes its socket a moment before it has an exit status.
const EXIT_GRACE: Duration = Duration::from_secs(1);
/// The runner's own children may keep its output open.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// A native runner listens within about 3 ms, and tokio's timer rounds each pause up to 2 ms.
const FIRST_POLLS: [Duration; 32] = [Duration::from_micros(150); 32];
const SHELL_FOUND_NO_PROGRAM: i32 = 127;
const MIB: f64 = (1 << 20) as f64;

/// A runner that this process has started. Dropping it kills the runner and its children, and
/// removes its socket.
///
/// It has a process group of its own, so Ctrl-C reaches only us.
#[derive(Debug)]
pub struct RunnerProcess {
    address: Address,
    /// The connection that proved it listens. Some runners accept no second one.
    first_connection: Mutex<Option<UnixStream>>,
    group: Group,
    exited: CancellationToken,
    output: Output,
    memory_cap: Option<u64>,
}

impl RunnerProcess {
    pub(crate) async fn start(command: &RunnerCommand) -> Result<Self, Error> {
        let name = command.name();
        let advice = |is_missing: bool| match command.advice_if_missing {
            Some(advice) if is_missing => format!("; {advice}"),
            _ => String::new(),
        };
        let (process, path) = Self::launch(command).map_err(|error| {
            let advice = advice(error.kind() == io::ErrorKind::NotFound);
            unavailable(format_args!("cannot start the runner {name}: {error}{advice}"))
        })?;
        let error = match timeout(command.start_timeout, process.await_listener(&path)).await {
            Ok(Some(stream)) => {
                *process.first_connection.lock() = stream.into_std().ok();
                return Ok(process);
            }
            Ok(None) => {
                let code = process.exit_status().and_then(|status| status.code());
                let advice = advice(code == Some(SHELL_FOUND_NO_PROGRAM));
                unavailable(format_args!("the runner {name} ended before it listened{advice}"))
            }
            Err(_) => Error::new(
                ErrorCode::Timeout,
                format_args!(
                    "the runner {name} did not listen within {:?} on the address after --listen",
                    command.start_timeout
                ),
            ),
        };
        Err(process.explain(error).await)
    }

    fn launch(command: &RunnerCommand) -> io::Result<(Self, PathBuf)> {
        let folder = private_folder()?;
        let path = folder.path().join("runner.sock");
        let mut address = OsString::from("unix:");
        address.push(&path);

        let (output, pipe) = Output::capture(command.shows_output)?;
        let mut runner = command.to_std();
        runner.arg("--listen").arg(address);
        runner.stdin(Stdio::null()).stdout(pipe.try_clone()?).stderr(pipe);
        let group = Group::start(runner, folder)?;
        let (address, memory_cap) = (Address::Unix(path.clone()), command.memory_cap);
        let (first_connection, exited) = (Mutex::default(), group.watch_runner()?);
        Ok((Self { address, first_connection, group, exited, output, memory_cap }, path))
    }

    async fn await_listener(&self, path: &Path) -> Option<LocalStream> {
        let mut first_polls = FIRST_POLLS.into_iter();
        while self.exit_status().is_none() {
            if let Ok(stream) = LocalStream::connect(path).await {
                return Some(stream);
            }
            match first_polls.next() {
                Some(pause) => _ = spawn_blocking(move || std::thread::sleep(pause)).await,
                None => sleep(POLL_INTERVAL).await,
            }
        }
        None
    }

    /// The runner's process id.
    pub fn id(&self) -> u32 {
        self.group.runner_id()
    }

    /// Where the runner listens.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// How the runner has ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.group.runner_status()
    }

    /// Connects to the runner, and denies all of its callbacks. A failure is
    /// [explained](Self::explain).
    pub async fn connect(&self, config: Config) -> Result<Client, Error> {
        self.connect_with(config, db::Callbacks::new()).await
    }

    /// Like [`connect`](Self::connect), but answers the runner's callbacks with a service.
    pub async fn connect_with(
        &self,
        config: Config,
        callbacks: impl CallService,
    ) -> Result<Client, Error> {
        match async { db::connect_with(self.transport().await?, config, callbacks).await }.await {
            Ok(client) => Ok(client),
            Err(error) => Err(self.explain(error).await),
        }
    }

    /// Opens a byte stream to the runner.
    pub async fn transport(&self) -> Result<Transport, Error> {
        let first = self.first_connection.lock().take();
        match first.and_then(|socket| LocalStream::from_std(socket).ok()) {
            Some(stream) => Ok(stream.into()),
            None => {
                let endpoint = Endpoint::from(&self.address);
                endpoint.open().await.map_err(|error| endpoint.blame(error))
            }
        }
    }

    /// Adds the runner's exit status, its memory cap and the end of its output to an error that
    /// they may explain: a lost connection, a timeout or a broken rule. Other errors stay as they are.
    pub async fn explain(&self, error: Error) -> Error {
        match error.code() {
            ErrorCode::Unavailable => _ = timeout(EXIT_GRACE, self.exited.cancelled()).await,
            ErrorCode::Timeout | ErrorCode::ProtocolViolation if !error.is_from_peer() => {}
            _ => return error,
        }
        self.with_evidence(error).await
    }

    async fn with_evidence(&self, error: Error) -> Error {
        let mut message = error.message().to_owned();
        if let Some(status) = self.exit_status() {
            _ = timeout(OUTPUT_GRACE, self.output.ended()).await;
            message += &format!("; the runner ended with {status}");
        }
        if let Some(bytes) = self.memory_cap {
            message += &format!("; its memory was capped at {} MiB", bytes as f64 / MIB);
        }
        let tail = self.output.tail();
        if !tail.is_empty() {
            message += &format!("; its last output was:\n{tail}");
        }
        error.with_message(message)
    }

    /// Asks the runner to stop with SIGTERM, and kills it if it is still there after 2 s. Close
    /// its connections first. It is an error if the runner ends with a failure of its own.
    pub async fn shutdown(self) -> Result<(), Error> {
        self.first_connection.lock().take();
        self.group.signal(Signal::TERM);
        _ = timeout(SHUTDOWN_GRACE, self.exited.cancelled()).await;
        let has_failed = self.exit_status().is_some_and(|status| {
            !status.success() && status.signal() != Some(Signal::TERM.as_raw())
        });
        self.group.signal(Signal::KILL);
        if has_failed {
            return Err(self.with_evidence(unavailable("the runner did not stop cleanly")).await);
        }
        _ = timeout(OUTPUT_GRACE, self.output.ended()).await;
        Ok(())
    }
}

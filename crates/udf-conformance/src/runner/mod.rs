//! Judging a runner: the kit plays the DB.

mod cases;
mod examples;
mod scripted_db;

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub(crate) use cases::cases;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, connect, socket_with};
use tokio::runtime::{Builder, Runtime};
use udf_host::{Address, Error, ErrorCode, RunnerCommand, RunnerProcess};

use crate::judge::Subject;
use crate::peer::{Peer, Received};

pub(crate) struct RunnerUnderTest {
    path: PathBuf,
    child: Option<Child>,
}

struct Child {
    command: RunnerCommand,
    process: Option<RunnerProcess>,
    runtime: Runtime,
}

impl RunnerUnderTest {
    pub(crate) fn to_start(command: &RunnerCommand) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let child = Child { command: command.clone(), process: None, runtime };
        Ok(Self { path: PathBuf::new(), child: Some(child) })
    }

    pub(crate) fn listening_at(path: &Path) -> Result<Self> {
        let runner = Self { path: path.to_owned(), child: None };
        runner.connect(Instant::now() + Duration::from_secs(10))?;
        Ok(runner)
    }

    /// Unlike a plain connect, this gives up on a listener whose queue is full.
    fn connect(&self, deadline: Instant) -> Result<UnixStream> {
        let patience = deadline.saturating_duration_since(Instant::now());
        let attempt = || {
            let flags = cfg_select! {
                target_vendor = "apple" => { SocketFlags::empty() }
                _ => { SocketFlags::CLOEXEC }
            };
            let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
            set_socket_timeout(&socket, Timeout::Send, Some(patience + Duration::from_millis(1)))?;
            connect(&socket, &SocketAddrUnix::new(&self.path)?).map(|()| socket.into())
        };
        attempt().with_context(|| format!("cannot connect to unix:{}", self.path.display()))
    }

    fn check_greets(&self, timeout: Duration) -> Result<()> {
        let mut peer = Peer::new(self.connect(Instant::now() + timeout)?, timeout)?;
        match peer.receive_before(peer.deadline)? {
            Received::Message(_) => Ok(()),
            _ => bail!("it does not greet a new connection"),
        }
    }
}

impl Subject for RunnerUnderTest {
    fn prepare(&mut self) -> Result<()> {
        let Some(child) = self.child.as_mut().filter(|child| child.process.is_none()) else {
            return Ok(());
        };
        let process = child.process.insert(child.runtime.block_on(child.command.spawn())?);
        // The connection that showed it listens would stay open, and no case would use it.
        child.runtime.block_on(process.transport())?;
        if let Address::Unix(path) = process.address() {
            self.path.clone_from(path);
        }
        Ok(())
    }

    fn check_survival(&mut self, timeout: Duration) -> Result<()> {
        let Err(error) = self.check_greets(timeout) else { return Ok(()) };
        let message = format_args!("the runner is out of service after this case: {error:#}");
        let mut error = Error::new(ErrorCode::Unavailable, message);
        if let Some(child) = &mut self.child
            && let Some(process) = child.process.take()
        {
            error = child.runtime.block_on(process.explain(error));
        }
        bail!("{}", error.message())
    }
}

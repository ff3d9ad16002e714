//! A child under a memory cap, and what the kernel says of it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use tempfile::TempDir;

use super::{MIB, Setup, wait_for};

/// Dropping it kills the child. The child also ends by itself when its input closes.
pub(crate) struct Process {
    pub child: Child,
    folder: TempDir,
    /// The main thread, one that reads the input, and in a runner two for the tasks of user code.
    idle_threads: usize,
    memory_cap: Option<u64>,
}

/// What a process holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Bytes of its own, without its program's pages.
    pub memory: usize,
    pub threads: usize,
    pub descriptors: usize,
    /// Rings that it has mapped.
    pub rings: usize,
}

impl Process {
    pub(super) fn start(setup: Setup, is_runner: bool) -> Result<Self> {
        let folder = TempDir::new()?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_udf-victim"));
        if is_runner {
            let mut address = OsString::from("unix:");
            address.push(folder.path().join("runner"));
            command.arg("--listen").arg(address);
        }
        command.args(setup.is_impatient.then_some("--impatient"));
        // What glibc keeps of freed memory would otherwise grow with the machine's cores.
        command.env("MALLOC_ARENA_MAX", "16");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.stderr(File::create(folder.path().join("errors"))?).spawn()?;
        let (idle_threads, memory_cap) =
            (if is_runner { 4 } else { 2 }, Some(setup.memory_cap as u64));
        let process = Self { child, folder, idle_threads, memory_cap };
        let (id, files) = (Pid::from_child(&process.child), getrlimit(Resource::Nofile).maximum);
        for (resource, limit) in
            [(Resource::Data, memory_cap), (Resource::Nofile, files), (Resource::Core, Some(0))]
        {
            prlimit(Some(id), resource, Rlimit { current: limit, maximum: limit })?;
        }
        Ok(process)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn about(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.child.id())
    }

    fn status(&self, key: &str) -> Result<usize> {
        let status = fs::read_to_string(self.about("status"))?;
        let value = status.lines().find_map(|line| line.strip_prefix(key));
        Ok(value.context("the victim is dead")?.trim().trim_end_matches(" kB").parse()?)
    }

    pub(crate) fn usage(&self) -> Result<Usage> {
        Ok(Usage {
            memory: self.status("RssAnon:")? << 10,
            threads: self.status("Threads:")?,
            descriptors: fs::read_dir(self.about("fd"))?.count(),
            rings: fs::read_to_string(self.about("maps"))?.matches("/memfd:").count(),
        })
    }

    /// Its usage once it has let go of every connection, and its idle threads have ended.
    pub(crate) fn idle_usage(&self, descriptors: usize) -> Result<Usage> {
        wait_for("the victim to let go of its threads, descriptors and rings", || {
            let is_busy = |it: &Usage| {
                it.threads > self.idle_threads || it.descriptors > descriptors || it.rings > 0
            };
            Some(self.usage()).filter(|usage| !usage.as_ref().is_ok_and(is_busy))
        })
    }

    /// What it holds without a connection, once it has started up.
    pub(crate) fn baseline(&self) -> Result<Usage> {
        self.settle().and_then(|()| self.idle_usage(usize::MAX))
    }

    /// Waits until every thread sleeps, and goes on sleeping. A victim that spins never does.
    pub(crate) fn settle(&self) -> Result<()> {
        let mut quiet_looks = 0;
        wait_for("the victim to fall asleep", || {
            let threads = fs::read_dir(self.about("task")).into_iter().flatten().flatten();
            let mut states = threads.flat_map(|it| fs::read_to_string(it.path().join("stat")));
            let is_quiet = states.all(|stat| stat.contains(") S ") || stat.contains(") Z "));
            quiet_looks = if is_quiet { quiet_looks + 1 } else { 0 };
            (quiet_looks == 10).then_some(())
        });
        self.check_silent()
    }

    /// Leaves it only so many more bytes to allocate while `act` runs.
    pub(crate) fn squeezed<T>(&self, room: usize, act: impl FnOnce() -> Result<T>) -> Result<T> {
        let id = Some(Pid::from_child(&self.child));
        let current = Some(((self.status("VmData:")? << 10) + room) as u64);
        let usual = prlimit(id, Resource::Data, Rlimit { current, maximum: self.memory_cap })?;
        let outcome = act();
        prlimit(id, Resource::Data, usual)?;
        outcome
    }

    pub(crate) fn check_peak(&self, limit: usize) -> Result<()> {
        let peak = self.status("VmHWM:")? << 10;
        ensure!(peak <= limit, "it took {} MiB, and may take {}", peak / MIB, limit / MIB);
        Ok(())
    }

    /// Neither end prints anything but a panic or a failed allocation.
    pub(crate) fn check_silent(&self) -> Result<()> {
        let errors = fs::read_to_string(self.path("errors"))?;
        ensure!(errors.is_empty(), "the victim printed: {errors:.2000}");
        Ok(())
    }

    pub(crate) fn kill(&mut self) -> Result<()> {
        self.child.kill().and_then(|()| self.child.wait())?;
        self.check_silent()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // For the test that is failing because of it.
        self.kill().unwrap_or_else(|error| eprintln!("{error}"));
    }
}

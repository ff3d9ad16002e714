//! A process group and a private folder that cannot outlive this process.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use parking_lot::Mutex;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::background::signalling;

/// The group's leader runs this, on a pipe that only closes when we die. The kernel's parent-death
/// signal would do less: it follows the spawning thread, misses the runner's own children, and
/// removes no folder.
const GUARD: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf -- "$1"; kill -s KILL 0"#;
/// Leaves room for our two names in the 107 bytes of a socket's path.
const MAX_PARENT_BYTES: usize = 80;

/// Dropping it kills and reaps every member, and then removes the folder.
#[derive(Debug)]
pub struct Group {
    guard: Child,
    runner: Mutex<Child>,
    _folder: TempDir,
}

pub(crate) fn private_folder() -> io::Result<TempDir> {
    let parent = std::path::absolute(std::env::temp_dir())?;
    let is_short = parent.as_os_str().len() <= MAX_PARENT_BYTES;
    tempfile::Builder::new()
        .prefix("udf-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(if is_short { parent } else { PathBuf::from("/tmp") })
}

impl Group {
    /// Starts `runner` in a new group.
    pub fn start(mut runner: Command, folder: TempDir) -> io::Result<Self> {
        let mut guard = start_guard(folder.path())?;
        match runner.process_group(Pid::from_child(&guard).as_raw_pid()).spawn() {
            Ok(runner) => Ok(Self { guard, runner: Mutex::new(runner), _folder: folder }),
            Err(error) => {
                stop(&mut guard);
                Err(error)
            }
        }
    }

    pub(crate) fn runner_id(&self) -> u32 {
        self.runner.lock().id()
    }

    /// How the runner has ended, if it has.
    pub fn runner_status(&self) -> Option<ExitStatus> {
        self.runner.lock().try_wait().ok().flatten()
    }

    /// A token that is cancelled once the runner has an exit status.
    pub(crate) fn watch_runner(&self) -> io::Result<CancellationToken> {
        let runner = Pid::from_child(&self.runner.lock());
        let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        signalling("udf-exit", move || _ = retry_on_intr(|| waitid(WaitId::Pid(runner), unreaped)))
    }

    /// The guard is reaped last, so until then the group's id cannot pass to strangers.
    pub(crate) fn signal(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.guard), signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        stop(self.runner.get_mut());
        stop(&mut self.guard);
    }
}

fn start_guard(folder: &Path) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", GUARD, "udf-guard"])
        .arg(folder)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(|error| io::Error::other(format!("its guard, /bin/sh, does not start: {error}")))
}

fn stop(child: &mut Child) {
    let _ = child.kill().and_then(|()| child.wait());
}

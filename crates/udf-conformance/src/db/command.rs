//! The command that starts a DB, and the process that it becomes.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, bail, ensure};
use udf_host::Group;

use super::job::{GROUP_COLUMN, Job};

pub(super) const SQL: &str = "{sql}";
pub(super) const GROUP_BY: &str = "{group_by}";
const ADDRESS: &str = "{address}";
const INPUT: &str = "{input}";
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// A command that runs the script `echo` over a CSV file on a given runner, and prints the result
/// as CSV. It parses from a line with quotes as in a shell, but no shell sees it.
///
/// | Placeholder | Stands for |
/// | --- | --- |
/// | `{address}` | Where the kit listens, as `unix:PATH`. |
/// | `{input}` | The CSV file. |
/// | `{sql}` | Optional: a file with the script's `CREATE SCRIPT`, for a DB that lacks `describe`. |
/// | `{group_by}` | Optional: the column to group by. Its word is left out where there is none. |
#[derive(Clone, Debug)]
pub struct DbCommand {
    words: Vec<String>,
}

impl FromStr for DbCommand {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let words =
            shlex::split(line).context("the DB's command ends inside a quote or an escape")?;
        let command = Self { words };
        for placeholder in [ADDRESS, INPUT] {
            ensure!(command.has(placeholder), "the DB's command needs {placeholder}");
        }
        Ok(command)
    }
}

impl DbCommand {
    pub(super) fn has(&self, placeholder: &str) -> bool {
        self.words.iter().any(|word| word.contains(placeholder))
    }

    pub(super) fn start(&self, job: &Job, parent: &Path) -> Result<DbProcess> {
        let mut folder = tempfile::Builder::new();
        let folder = folder.permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        let path = |name: &str| folder.path().join(name);
        fs::write(path("input.csv"), job.csv())?;
        fs::write(path("script.sql"), job.script.sql())?;
        let listener = UnixListener::bind(path("socket")).context("cannot listen for the DB")?;
        listener.set_nonblocking(true)?;

        let values = [
            (GROUP_BY, GROUP_COLUMN.to_owned()),
            (ADDRESS, format!("unix:{}", path("socket").display())),
            (INPUT, path("input.csv").display().to_string()),
            (SQL, path("script.sql").display().to_string()),
        ];
        let words = self.words.iter().filter(|word| job.is_grouped() || !word.contains(GROUP_BY));
        let mut words = words.map(|word| filled(word, &values));
        let program = words.next().unwrap_or_default();
        let mut command = Command::new(&program);
        command.args(words).stdin(Stdio::null());
        command.stdout(File::create(path("stdout"))?).stderr(File::create(path("stderr"))?);
        let files = folder.path().to_owned();
        let group =
            Group::start(command, folder).with_context(|| format!("cannot start {program}"))?;
        Ok(DbProcess { group, listener, files })
    }
}

/// In one pass, so that a path which looks like a placeholder stays as it is.
fn filled(word: &str, values: &[(&str, String)]) -> String {
    let fill = |piece: &str| {
        let found =
            values.iter().find_map(|(name, value)| Some((piece.strip_suffix(name)?, value)));
        found.map_or_else(|| piece.to_owned(), |(before, value)| format!("{before}{value}"))
    };
    word.split_inclusive('}').map(fill).collect()
}

/// Dropping it kills the DB and its children, and removes its files.
pub(super) struct DbProcess {
    group: Group,
    listener: UnixListener,
    files: PathBuf,
}

impl DbProcess {
    pub(super) fn accept(&self, deadline: Instant) -> Result<UnixStream> {
        loop {
            let status = self.status();
            match (self.listener.accept(), status) {
                (Ok((socket, _)), _) => return Ok(socket),
                (Err(error), _) if error.kind() != io::ErrorKind::WouldBlock => bail!(error),
                (_, Some(status)) => {
                    bail!("the DB ended with {status} before it connected{}", self.complaint())
                }
                _ => {
                    ensure!(Instant::now() < deadline, "the DB did not connect before the deadline")
                }
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    pub(super) fn status(&self) -> Option<ExitStatus> {
        self.group.runner_status()
    }

    pub(super) fn output(&self) -> Result<String> {
        read(self.files.join("stdout"), MAX_OUTPUT_BYTES)
    }

    /// The start of its standard error, to append to a message.
    pub(super) fn complaint(&self) -> String {
        match read(self.files.join("stderr"), 1000).unwrap_or_default().trim() {
            "" => String::new(),
            text => format!("; it said:\n{text}"),
        }
    }
}

fn read(path: PathBuf, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

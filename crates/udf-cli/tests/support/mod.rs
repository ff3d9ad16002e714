//! Runs the real `udf` in a folder of its own.

#![allow(dead_code, reason = "each test binary uses its part")]

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_select::concat::concat_batches;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use tempfile::TempDir;

pub(crate) const UDF: &str = env!("CARGO_BIN_EXE_udf");

/// A working folder, and a second one for whatever `udf` makes on the side.
pub(crate) struct Folder {
    work: TempDir,
    scratch: TempDir,
}

impl Folder {
    pub(crate) fn new() -> Self {
        Self { work: TempDir::new().unwrap(), scratch: TempDir::new().unwrap() }
    }

    pub(crate) fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, contents);
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn write_parquet(&self, name: &str, batches: impl IntoIterator<Item = RecordBatch>) {
        let mut batches = batches.into_iter().peekable();
        let (file, schema) = (File::create(self.path(name)), batches.peek().unwrap().schema());
        let mut writer = ArrowWriter::try_new(file.unwrap(), schema, None).unwrap();
        batches.for_each(|batch| writer.write(&batch).unwrap());
        writer.close().unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn files(&self) -> Vec<String> {
        names_in(self.work.path())
    }

    /// `udf` with the words of `line`, which are split as a shell would.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(UDF);
        command.args(shlex::split(line).unwrap()).current_dir(self.work.path());
        command.env("TMPDIR", self.scratch.path()).env("XDG_RUNTIME_DIR", self.scratch.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn udf(&self, line: &str) -> Outcome {
        self.finish(self.command(line).spawn().unwrap())
    }

    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Outcome {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        self.finish(child)
    }

    /// Waits for `udf`, and checks that it has left no socket or spill file.
    pub(crate) fn finish(&self, child: Child) -> Outcome {
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert_eq!(names_in(self.scratch.path()), [""; 0], "left behind after: {stderr}");
        Outcome { code: status.code(), stdout, stderr }
    }

    /// What a terminal is sent.
    pub(crate) fn on_terminal(&self, line: &str) -> String {
        let controller = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&controller).and_then(|()| unlockpt(&controller)).unwrap();
        let path = ptsname(&controller, Vec::new()).unwrap().into_string().unwrap();
        let open = || File::options().write(true).open(&path).unwrap();
        let child = self.command(line).stdout(open()).stderr(open()).spawn().unwrap();
        let mut shown = Vec::new();
        // Linux reports the end of a terminal as an error.
        let _ = File::from(controller).read_to_end(&mut shown);
        self.finish(child);
        String::from_utf8(shown).unwrap().replace("\r\n", "\n")
    }

    /// Starts `udf serve` on the socket `name`.
    pub(crate) fn serve(&self, name: &str) -> Server {
        let server = Server(self.command(&format!("serve --listen unix:{name}")).spawn().unwrap());
        wait_for("the socket", || UnixStream::connect(self.path(name)).ok());
        server
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

pub(crate) struct Server(pub Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Outcome {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// The output of a run that succeeded without a word.
    #[track_caller]
    pub(crate) fn output(self) -> String {
        assert_eq!(self.stderr, "");
        self.output_noting("")
    }

    #[track_caller]
    pub(crate) fn output_noting(self, note: &str) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        assert!(self.stderr.contains(note), "no {note:?} in {:?}", self.stderr);
        String::from_utf8(self.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails_with(self, cause: &str) -> Self {
        assert!(matches!(self.code, Some(1 | 2)), "exit {:?}: {}", self.code, self.stderr);
        assert!(self.stderr.contains(cause), "no {cause:?} in {:?}", self.stderr);
        self
    }
}

pub(crate) fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process.cast_signed()).unwrap(), signal).unwrap();
}

/// A line of `/proc/PID/status`, while the process exists.
pub(crate) fn status(process: u32, key: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(key))?.trim().to_owned())
}

pub(crate) fn is_running(process: u32) -> bool {
    status(process, "State:").is_some_and(|state| !state.starts_with('Z'))
}

/// The runners that `parent` has started.
pub(crate) fn runners_of(parent: u32) -> Vec<u32> {
    let processes = names_in(Path::new("/proc")).into_iter().filter_map(|name| name.parse().ok());
    let children =
        processes.filter(|&process| status(process, "PPid:") == Some(parent.to_string()));
    let listens = |process: &u32| {
        fs::read_to_string(format!("/proc/{process}/cmdline"))
            .is_ok_and(|it| it.contains("--listen"))
    };
    children.filter(listens).collect()
}

pub(crate) fn parquet_batches(path: &Path) -> ParquetRecordBatchReader {
    ParquetRecordBatchReader::try_new(File::open(path).unwrap(), 1 << 16).unwrap()
}

pub(crate) fn whole(reader: impl RecordBatchReader) -> RecordBatch {
    concat_batches(&reader.schema(), &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

/// Spreads `0..count` over itself, for any count that is a product of twos and fives.
pub(crate) fn shuffled(index: u64, count: u64) -> u64 {
    index * 2_654_435_761 % count
}

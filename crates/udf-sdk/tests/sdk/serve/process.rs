//! What only shows in a process of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use udf_calls::transport::Address;
use udf_calls::{Client, Config};

use super::{ask, connect, eventually, server_of};

const SOCKET_VARIABLE: &str = "UDF_TEST_SOCKET";

struct Process {
    child: Child,
    socket: PathBuf,
    _folder: TempDir,
}

impl Process {
    /// Starts the calling test again. That copy comes here too, and serves.
    fn start() -> Self {
        if let Some(socket) = std::env::var_os(SOCKET_VARIABLE) {
            let outcome = std::thread::spawn(|| serve(socket.into())).join().unwrap();
            std::process::exit(outcome.is_err().into());
        }
        let folder = TempDir::new().unwrap();
        let socket = folder.path().join("s");
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(SOCKET_VARIABLE, &socket)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        Self { child, socket, _folder: folder }
    }

    async fn client(&self) -> Client {
        connect(&self.socket, Config::default()).await.unwrap()
    }

    /// Starts a call that runs until the returned file is removed.
    async fn hold(&self, client: &Client) -> (PathBuf, tokio::task::JoinHandle<bool>) {
        let file = self.socket.with_file_name("held");
        let call = ask(client, file.to_str().unwrap());
        let call = tokio::spawn(async { call.await.is_ok() });
        eventually(async || file.exists().then_some(())).await;
        (file, call)
    }

    async fn start_draining(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        eventually(async || (!self.socket.exists()).then_some(())).await;
    }

    async fn exit_code(&mut self) -> Option<i32> {
        eventually(async || self.child.try_wait().unwrap()).await.code()
    }

    fn entries(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(format!("/proc/{}/{folder}", self.child.id())).unwrap();
        entries.flatten().map(|entry| entry.path()).collect()
    }

    fn count_threads_named(&self, name: &str) -> usize {
        let names =
            self.entries("task").into_iter().map(|task| fs::read_to_string(task.join("comm")));
        names.flatten().filter(|theirs| theirs.trim() == name).count()
    }

    /// Changes whenever any thread runs.
    fn scheduler_statistics(&self) -> Vec<String> {
        let read = |task: PathBuf| fs::read_to_string(task.join("schedstat"));
        self.entries("task").into_iter().flat_map(read).collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn serve(socket: PathBuf) -> Result<(), udf_calls::Error> {
    let server = server_of(|word, _, _| {
        if word.starts_with('/') {
            fs::write(word, "").unwrap();
            while fs::exists(word).unwrap() {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    });
    server.drain_timeout(Duration::from_secs(600)).listen(&Address::Unix(socket))
}

#[tokio::test]
async fn sigterm_lets_open_calls_finish() {
    let mut process = Process::start();
    let (busy, idle) = (process.client().await, process.client().await);
    let (file, call) = process.hold(&busy).await;
    process.start_draining(Signal::TERM).await;
    eventually(async || ask(&idle, "late").await.err()).await;

    fs::remove_file(file).unwrap();
    assert!(call.await.unwrap());
    assert_eq!(process.exit_code().await, Some(0));
}

#[tokio::test]
async fn a_second_signal_ends_the_drain() {
    let mut process = Process::start();
    let (_, call) = process.hold(&process.client().await).await;
    process.start_draining(Signal::INT).await;
    process.start_draining(Signal::INT).await;
    assert_eq!(process.exit_code().await, Some(1));
    assert!(!call.await.unwrap());
}

#[tokio::test]
async fn connections_leave_no_thread_or_descriptor_behind() {
    let process = Process::start();
    let usage = || (process.entries("task").len(), process.entries("fd").len());
    let visit = async |_| ask(&process.client().await, "hello").await.unwrap();
    visit(0).await;
    eventually(async || (process.count_threads_named("udf-standby") == 0).then_some(())).await;
    let before = usage();

    assert_eq!(join_all((0..100).map(visit)).await, ["hello"; 100]);
    let is_flat = |(threads, descriptors)| threads <= before.0 && descriptors <= before.1;
    eventually(async || is_flat(usage()).then_some(())).await;
}

#[tokio::test]
async fn no_thread_runs_while_a_connection_is_idle() {
    let process = Process::start();
    let client = process.client().await;
    for _ in 0..10 {
        ask(&client, "hello").await.unwrap();
    }
    assert!(client.uses_ring());
    eventually(async || {
        let before = process.scheduler_statistics();
        tokio::time::sleep(Duration::from_millis(200)).await;
        (!before.is_empty() && process.scheduler_statistics() == before).then_some(())
    })
    .await;
}

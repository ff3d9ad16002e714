//! A runner program that does what each call tells it to.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use clap::Parser;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;
use udf_calls::calls::{GetScript, VirtualSchemaAdapter};
use udf_calls::types::Shape;
use udf_calls::{CallContext, CallExt, Metadata};
use udf_host::{Address, Error, ErrorCode, RunnerCommand};
use udf_sdk::serve::ListenArgs;
use udf_sdk::{Runner, scalar};

use crate::{eventually, script, test_name};

const ARGUMENTS_VARIABLE: &str = "UDF_TEST_ARGUMENTS";

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    listen: ListenArgs,
}

/// Starts copies of the calling test as runners.
pub(crate) struct Puppets(TempDir);

impl Puppets {
    /// The first thing that a test does: a copy of it comes here too, and serves.
    pub(crate) fn new() -> Self {
        if let Ok(arguments) = std::env::var(ARGUMENTS_VARIABLE) {
            let line = CommandLine::parse_from(["puppet"].into_iter().chain(arguments.lines()));
            let outcome =
                std::thread::spawn(move || line.listen.serve(runner().server())).join().unwrap();
            std::process::exit(outcome.inspect_err(|error| eprintln!("{error}")).is_err().into());
        }
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A child for a pool. It does not start while the file `broken` exists.
    pub(crate) fn command(&self) -> RunnerCommand {
        script(&format!(
            r#"if [ -e "$BROKEN" ]; then echo 'no licence' >&2; exit 7; fi
            {ARGUMENTS_VARIABLE}="--listen=$2" exec "$TESTS" --exact "$TEST" --nocapture"#
        ))
        .env("BROKEN", self.path("broken"))
        .env("TESTS", std::env::current_exe().unwrap())
        .env("TEST", test_name())
    }

    /// A runner that no pool owns. It runs in our folder.
    pub(crate) fn launch(&self, arguments: &str) -> Standalone {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &test_name(), "--nocapture"])
            .env(ARGUMENTS_VARIABLE, arguments.replace(' ', "\n"))
            .current_dir(&self.0)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        Standalone { log: BufReader::new(child.stderr.take().unwrap()).lines(), child }
    }

    /// Starts a call that runs until it is released, and waits until a runner has it.
    pub(crate) async fn hold(&self, service: &impl CallExt, name: &str) -> Held {
        let file = self.path(name);
        let call = tokio::spawn(tell(service, &format!("hold {}", file.display())));
        eventually(|| !visitors(&file).is_empty()).await;
        Held { runner: visitors(&file)[0], file, call }
    }
}

pub(crate) struct Standalone {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Standalone {
    pub(crate) fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub(crate) async fn next_line(&mut self) -> String {
        let line = tokio::time::timeout(Duration::from_secs(60), self.log.next_line());
        line.await.unwrap().unwrap().unwrap()
    }

    pub(crate) async fn announced_address(&mut self) -> Address {
        let line = self.next_line().await;
        line.strip_prefix("listening on ").expect(&line).parse().unwrap()
    }

    pub(crate) async fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().await.unwrap().code()
    }
}

pub(crate) struct Held {
    pub runner: u32,
    file: PathBuf,
    pub call: JoinHandle<Result<String, Error>>,
}

impl Held {
    pub(crate) async fn release(self) -> Result<String, Error> {
        fs::remove_file(self.file).unwrap();
        self.call.await.unwrap()
    }
}

pub(crate) fn signal(id: u32, signal: Signal) {
    kill_process(Pid::from_raw(id.try_into().unwrap()).unwrap(), signal).unwrap();
}

/// The process id of each runner that has run an order about this file.
pub(crate) fn visitors(file: &Path) -> Vec<u32> {
    fs::read_to_string(file).unwrap_or_default().lines().map(|id| id.parse().unwrap()).collect()
}

pub(crate) fn tell<S: CallExt>(
    service: &S,
    text: &str,
) -> impl Future<Output = Result<String, Error>> + Send + use<S> {
    service.invoke(order(text))
}

pub(crate) fn order(text: &str) -> VirtualSchemaAdapter {
    let metadata = Metadata::builder("puppet", Shape::SCALAR_RETURNS).build();
    VirtualSchemaAdapter { metadata, virtual_schema_request: text.to_owned() }
}

/// The process id of the runner that answers.
pub(crate) async fn who(service: &impl CallExt) -> u32 {
    tell(service, "identify yourself").await.unwrap().parse().unwrap()
}

fn runner() -> Runner {
    Runner::new().script(fragile).route(obey).route(udf_calls::runner::echo_stream)
}

/// Returns its argument, and crashes below zero.
#[scalar]
fn fragile(x: f64) -> f64 {
    if x < 0.0 { crash() } else { x }
}

fn crash() -> ! {
    eprintln!("out of luck");
    std::process::exit(3)
}

async fn obey(call: VirtualSchemaAdapter, cx: CallContext) -> Result<String, Error> {
    let id = std::process::id();
    let visit = |file| {
        let mut file = OpenOptions::new().create(true).append(true).open(file).unwrap();
        file.write_all(format!("{id}\n").as_bytes()).unwrap();
    };
    match call.virtual_schema_request.split_once(' ').unwrap() {
        ("hold", file) => {
            visit(file);
            while fs::exists(file).unwrap() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        ("crash", file) => {
            visit(file);
            crash()
        }
        ("fetch", name) => return cx.caller.invoke(GetScript { script_name: name.into() }).await,
        ("fail", reason) => return Err(Error::new(ErrorCode::ScriptError, reason)),
        _ => {}
    }
    Ok(id.to_string())
}

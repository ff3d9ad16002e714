//! Starts real processes as runners.

mod lifetime;
mod pool;
mod puppet;
mod starting;
mod talking;
mod tls;

use std::path::{Path, PathBuf};
use std::time::Duration;

use udf_calls::calls::Cleanup;
use udf_calls::transport::LocalListener;
use udf_calls::{CallContext, Router};
use udf_host::{Address, Config, RunnerCommand, RunnerProcess};

const ADDRESS_VARIABLE: &str = "UDF_TEST_ADDRESS";

/// A shell script as a runner. Its `$2` is the address.
fn script(text: &str) -> RunnerCommand {
    RunnerCommand::new("sh").args(["-c", text, "runner"])
}

/// A runner that starts with the shell commands `prelude`, serves one connection, and crashes when
/// it gets `cleanup`. It is a copy of the calling test, which comes here too.
async fn runner(prelude: &str) -> RunnerCommand {
    if let Ok(address) = std::env::var(ADDRESS_VARIABLE) {
        serve_once(&address.parse().unwrap()).await;
    }
    script(&format!(
        r#"{prelude} {ADDRESS_VARIABLE}="$2" exec "$TESTS" --exact "$TEST" --nocapture"#
    ))
    .env("TESTS", std::env::current_exe().unwrap())
    .env("TEST", test_name())
}

fn test_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}

async fn serve_once(address: &Address) -> ! {
    let listener = LocalListener::bind(path_of(address)).unwrap();
    let router = Router::new().route(async |_: Cleanup, _: CallContext| {
        eprintln!("out of \x1b[31mluck");
        std::process::exit(3)
    });
    let stream = listener.accept().await.unwrap();
    let _ =
        udf_calls::runner::serve(stream, Config::default(), router, std::future::pending()).await;
    std::future::pending().await
}

fn path_of(address: &Address) -> &Path {
    let Address::Unix(path) = address else { panic!("{address} is not local") };
    path
}

fn folder_of(runner: &RunnerProcess) -> PathBuf {
    path_of(runner.address()).parent().unwrap().to_owned()
}

/// An orphan stays a zombie where the first process reaps nothing.
fn is_running(id: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn eventually(is_done: impl Fn() -> bool) {
    let polling = async {
        while !is_done() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.unwrap();
}

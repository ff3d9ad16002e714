//! Scripts that stop at a gate: a socket of the test's, which lets them on by closing.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use tokio::io::AsyncReadExt;
use udf_sdk::{Context, Definition, Result, Runner, scalar};

static PASSED: AtomicI64 = AtomicI64::new(0);
static CLEANED: AtomicI64 = AtomicI64::new(-1);

pub(crate) fn add_to(runner: Runner) -> Runner {
    let messy =
        Definition::new("messy", "").on_cleanup(|| match std::env::var("VARIANT").as_deref() {
            Ok("messy") => panic!("cannot tidy up"),
            _ => Ok(()),
        });
    runner.script(messy).script(blocked).script(pending).script(spinning).script(cleaned)
}

#[scalar(cleanup = clean_up)]
fn blocked(gate: &str) -> io::Result<i64> {
    UnixStream::connect(gate)?.read_to_end(&mut Vec::new())?;
    Ok(PASSED.fetch_add(1, SeqCst) + 1)
}

fn clean_up() -> Result<()> {
    CLEANED.store(PASSED.swap(0, SeqCst), SeqCst);
    Ok(())
}

/// How many rows had passed the gate at the last cleanup.
#[scalar]
fn cleaned(_x: i64) -> i64 {
    CLEANED.load(SeqCst)
}

#[scalar]
async fn pending(gate: &str) -> io::Result<usize> {
    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    tokio::net::UnixStream::connect(gate).await?.read_to_end(&mut Vec::new()).await
}

#[scalar]
fn spinning(cx: &Context, gate: &str) -> Result<bool> {
    let _open_while_it_runs = UnixStream::connect(gate)?;
    loop {
        cx.check_cancelled()?;
        std::thread::yield_now();
    }
}

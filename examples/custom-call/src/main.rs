//! A DB that starts itself again as a runner, and makes a call that the protocol does not have.
//!
//! `cargo run -p custom-call`

use std::env;
use std::error::Error;
use std::process::ExitCode;

use arrow_array::record_batch;
use custom_call::calls::{Histogram, ReportProgress};
use custom_call::payloads::Bins;
use futures_util::stream;
use udf_calls::db::Callbacks;
use udf_calls::{CallExt, Config, Router};
use udf_host::RunnerCommand;
use udf_sdk::Runner;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    match env::var("CUSTOM_CALL_RUNNER").as_deref() {
        Ok("extended") => Ok(Runner::new().route(custom_call::histogram).main()),
        Ok(_) => Ok(Runner::new().main()),
        Err(_) => ask("extended").and_then(|()| ask("plain")).map(|()| ExitCode::SUCCESS),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn ask(kind: &str) -> Result<(), Box<dyn Error>> {
    let command = RunnerCommand::new(env::current_exe()?).env("CUSTOM_CALL_RUNNER", kind);
    let runner = command.spawn().await?;
    let log = Router::new().route(async |call: ReportProgress, _| {
        println!("progress: {}", call.progress.escape_debug());
        Ok(())
    });
    let callbacks = Callbacks::over(log).grant_call("report_progress");
    let client = runner.connect_with(Config::default(), callbacks).await?;

    let batch = record_batch!(("x", Float64, [-3.0, 2.0, 9.5, 10.0]))?;
    let call = Histogram { bins: Bins::new(vec![0.0, 10.0]) };
    match client.exchange(call, batch.schema(), stream::iter([Ok(batch)])).reply().await {
        Ok(histogram) => println!("the {kind} runner counts {:?}", histogram.counts),
        Err(error) => println!("the {kind} runner refuses: {error}"),
    }
    client.close().await?;
    Ok(runner.shutdown().await?)
}

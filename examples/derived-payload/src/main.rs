//! A DB that starts itself again as a runner, and makes a call whose payloads began as Rust types.
//!
//! `cargo run -p derived-payload`

use std::env;
use std::process::ExitCode;

use derived_payload::calls::PlanSample;
use derived_payload::payloads::{Population, SampleSize};
use udf_calls::{CallExt, Config};
use udf_host::RunnerCommand;
use udf_payloads::PayloadBody;
use udf_sdk::Runner;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<ExitCode> {
    match env::var("DERIVED_PAYLOAD_RUNNER").as_deref() {
        Ok("planning") => Ok(Runner::new().route(derived_payload::plan_sample).main()),
        Ok(_) => Ok(Runner::new().main()),
        Err(_) => ask_both(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn ask_both() -> Result<ExitCode> {
    let population = Population::new(1000, SampleSize::Percent(5));
    println!("request: {}", population.to_text());
    for kind in ["planning", "plain"] {
        let command = RunnerCommand::new(env::current_exe()?).env("DERIVED_PAYLOAD_RUNNER", kind);
        let runner = command.spawn().await?;
        let client = runner.connect(Config::default()).await?;
        let plan = client.invoke(PlanSample { population: population.clone() }).await;
        let answer = plan.map_or_else(|error| error.to_string(), |plan| plan.to_text());
        println!("the {kind} runner: {answer}");
        client.close().await?;
        runner.shutdown().await?;
    }
    Ok(ExitCode::SUCCESS)
}

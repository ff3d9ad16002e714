//! The new calls, between processes.

use std::process::Command;

use arrow_array::record_batch;
use custom_call::calls::Histogram;
use custom_call::payloads::Bins;
use futures_util::{StreamExt, stream};
use udf_calls::calls::Describe;
use udf_calls::{CallExt, Client, Config, Error, ErrorCode};
use udf_host::{RunnerCommand, RunnerProcess};

const PROGRAM: &str = env!("CARGO_BIN_EXE_custom-call");

async fn start(kind: &str) -> (RunnerProcess, Client) {
    let runner = RunnerCommand::new(PROGRAM).env("CUSTOM_CALL_RUNNER", kind).spawn().await.unwrap();
    let client = runner.connect(Config::default()).await.unwrap();
    (runner, client)
}

async fn count(client: &Client, edges: Vec<f64>) -> Result<Vec<u64>, Error> {
    let batch = record_batch!(("x", Float64, [Some(1.0), None, Some(7.0), Some(8.0)])).unwrap();
    let (schema, input) = (batch.schema(), stream::repeat(Ok(batch)).take(100));
    Ok(client.exchange(Histogram { bins: Bins::new(edges) }, schema, input).reply().await?.counts)
}

#[test]
fn the_program_makes_its_call_and_gets_its_callback() {
    let output = Command::new(PROGRAM).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "progress: 4 rows\n\
         the extended runner counts [1, 2, 1]\n\
         the plain runner refuses: there is no call named \"histogram\" (unknown_call)\n"
    );
}

#[tokio::test]
async fn a_db_that_lacks_the_callback_refuses_it_and_gets_its_answer() {
    let (_runner, client) = start("extended").await;
    assert_eq!(count(&client, vec![5.0, 1.0]).await.unwrap_err().code(), ErrorCode::InvalidPayload);
    assert_eq!(count(&client, vec![5.0]).await.unwrap(), [100, 200]);
}

#[tokio::test]
async fn a_runner_that_lacks_the_call_refuses_it_and_goes_on() {
    let (_runner, client) = start("plain").await;
    assert_eq!(count(&client, vec![5.0]).await.unwrap_err().code(), ErrorCode::UnknownCall);
    assert_eq!(client.invoke(Describe).await.unwrap().scripts, []);
}

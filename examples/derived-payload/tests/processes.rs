//! The new call, between processes.

use std::process::Command;

use derived_payload::calls::PlanSample;
use derived_payload::payloads::SamplePlan;
use tower::ServiceExt;
use udf_calls::{Config, ErrorCode, Payloads, Request, TypedCall};
use udf_host::RunnerCommand;

const PROGRAM: &str = env!("CARGO_BIN_EXE_derived-payload");

#[test]
fn one_runner_answers_and_one_that_lacks_the_call_refuses() {
    let output = Command::new(PROGRAM).output().unwrap();
    let lines = [
        r#"request: {"rows":1000,"size":{"percent":5}}"#,
        r#"the planning runner: {"rows":50,"step":20}"#,
        r#"the plain runner: there is no call named "plan_sample" (unknown_call)"#,
    ];
    assert_eq!(String::from_utf8_lossy(&output.stdout).lines().collect::<Vec<_>>(), lines);
    assert!(output.status.success());
}

#[tokio::test]
async fn the_runner_takes_the_json_that_the_rust_types_describe_and_no_other() {
    let command = RunnerCommand::new(PROGRAM).env("DERIVED_PAYLOAD_RUNNER", "planning");
    let runner = command.spawn().await.unwrap();
    let client = runner.connect(Config::default()).await.unwrap();
    let send = |json: &str| {
        let payloads = Payloads::new().with("population", &json.to_owned());
        client.clone().oneshot(Request::new("plan_sample", payloads))
    };
    for (json, property) in [
        (r#"{"rows": -1, "size": {"rows": 1}}"#, "`rows`"),
        (r#"{"rows": 1, "size": {"percent": 256}}"#, "`size.percent`"),
        (r#"{"rows": 1}"#, "`size`"),
    ] {
        let error = send(json).await.unwrap_err();
        assert!(error.code() == ErrorCode::InvalidPayload, "{error}");
        assert!(error.message().contains(property), "{error}");
    }
    let reply = send(r#"{"rows": 9, "size": {"rows": 0}, "later": true}"#).await.unwrap();
    assert_eq!(PlanSample::reply_from_payloads(&reply.payloads).unwrap(), SamplePlan::new(0));
}

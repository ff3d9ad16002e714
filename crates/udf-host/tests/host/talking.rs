use udf_calls::CallExt;
use udf_calls::calls::{Cleanup, Describe};
use udf_host::{Address, Config, ErrorCode};

use crate::runner;

#[tokio::test]
async fn a_crash_is_explained_and_a_refusal_is_left_alone() {
    let runner = runner("").await.spawn().await.unwrap();
    let client = runner.connect(Config::default()).await.unwrap();

    let refusal = client.invoke(Describe).await.unwrap_err();
    assert_eq!(runner.explain(refusal.clone()).await.message(), refusal.message());

    let crash = runner.explain(client.invoke(Cleanup).await.unwrap_err()).await;
    assert_eq!(crash.code(), ErrorCode::Unavailable);
    assert!(crash.message().contains("exit status: 3"), "{crash}");
    assert!(crash.message().ends_with(r"out of \u{1b}[31mluck"), "{crash}");

    let late = runner.connect(Config::default()).await.unwrap_err();
    assert!(late.message().contains("exit status: 3"), "{late}");
    runner.shutdown().await.unwrap_err();
}

#[tokio::test]
async fn a_failure_to_connect_names_the_address() {
    let folder = tempfile::tempdir().unwrap();
    let address = Address::Unix(folder.path().join("s"));
    let error = udf_host::connect(&address, Config::default()).await.unwrap_err();
    assert!(error.message().contains(&address.to_string()), "{error}");
    assert!(error.was_never_sent());
}

use std::num::NonZeroUsize;
use std::time::Duration;

use udf_calls::transport::Address;
use udf_calls::{Config, ErrorCode};

use super::{Gate, Running, ask, eventually};

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so() {
    let limit = NonZeroUsize::new(2).unwrap();
    let server = Running::start(Gate::default().server().max_connections(limit));
    let (first, _second) = (server.client().await, server.client().await);
    let error = server.connect(Config::default()).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::LimitExceeded, "{error}");
    assert_eq!(ask(&first, "still here").await.unwrap(), "still here");

    drop(first);
    let next = eventually(async || server.connect(Config::default()).await.ok()).await;
    assert_eq!(ask(&next, "my turn").await.unwrap(), "my turn");
}

#[tokio::test]
async fn a_drain_gives_up_at_its_deadline() {
    let gate = Gate::default();
    let server = Running::start(gate.server().drain_timeout(Duration::from_millis(50)));
    let _blocked = tokio::spawn(ask(&server.client().await, "block"));
    gate.reached().await;
    let error = server.stop().await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Timeout);
    assert!(error.message().contains("1 connection"), "{error}");
    gate.open();
}

#[test]
fn a_failure_to_listen_names_the_address() {
    let folder = tempfile::tempdir().unwrap();
    let address = Address::Unix(folder.path().join("missing/s"));
    let error = Gate::default().server().listen_until(&address, async {}).unwrap_err();
    assert!(error.message().starts_with(&format!("cannot listen on {address}: ")), "{error}");
}

//! What one call's failure, blocking or cancellation does to the others.

use std::pin::pin;

use futures_util::TryStreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use udf_calls::calls::Cleanup;
use udf_calls::db::Callbacks;
use udf_calls::{CallExt, Config, ErrorCode};

use crate::support::*;

const PENDING: &str = "SCALAR pending(gate VARCHAR(999)) RETURNS INT";
const SPINNING: &str = "SCALAR spinning(gate VARCHAR(999)) RETURNS BOOL";
const CLEANED: &str = "SCALAR cleaned(x INT) RETURNS INT";

async fn variant(name: &str) -> Db {
    Db::start_with(name, Config::default(), Callbacks::new()).await
}

#[tokio::test]
async fn errors_panics_and_blocked_code_leave_other_calls_alone() {
    let (db, gate) = (Db::start().await, Gate::new());
    let rows = [gate.path.as_str()];
    let mut blocked = pin!(db.rows(BLOCKED, &rows));
    let held = gate.arrival(&mut blocked).await;

    let sqrt = "SCALAR checked_sqrt(x DOUBLE) RETURNS DOUBLE";
    assert_fails(
        db.run(sqrt, &["4", "-1"]).await,
        ErrorCode::ScriptError,
        "checked_sqrt: cannot take the square root",
    );
    let panic = "SCALAR panic(x DOUBLE) RETURNS DOUBLE";
    assert_fails(db.run(panic, &["7"]).await, ErrorCode::ScriptError, "asked to panic at 7");
    assert_eq!(db.rows(sqrt, &["4"]).await, ["2.0"]);

    drop(held);
    assert_eq!(blocked.await, ["1"]);
}

#[tokio::test]
async fn an_async_script_uses_timers_and_sockets() {
    let (db, gate) = (Db::start().await, Gate::new());
    let rows = [gate.path.as_str()];
    let mut call = pin!(db.rows(PENDING, &rows));
    gate.arrival(&mut call).await.write_all(b"abc").await.unwrap();
    assert_eq!(call.await, ["3"]);
}

#[tokio::test]
async fn cancelling_stops_async_code_and_code_that_checks() {
    let (db, gate) = (Db::start().await, Gate::new());
    for script in [PENDING, SPINNING] {
        let mut held = gate.arrival(&mut pin!(db.run(script, &[&gate.path]))).await;
        assert_eq!(held.read(&mut [0]).await.unwrap(), 0);
    }
}

#[tokio::test]
async fn cancelling_stops_an_endless_emitter() {
    let db = Db::start().await;
    let mut endless =
        db.stream(&declare("SCALAR series(n INT) EMITS (n INT)"), [integers([1 << 59])]);
    assert!(endless.try_next().await.unwrap().is_some());
    drop(endless);
    db.client.invoke(Cleanup).await.unwrap();
}

#[tokio::test]
async fn a_cancelled_script_finishes_its_row_before_cleanup_and_begins_no_other() {
    let (db, gate) = (Db::start().await, Gate::new());
    let held = gate.arrival(&mut pin!(db.run(BLOCKED, &[gate.path.as_str(); 3]))).await;
    // The answer shows that the runner has seen the cancel.
    assert_eq!(db.rows(CLEANED, &["0"]).await, ["-1"]);
    let mut cleanup = pin!(db.client.invoke(Cleanup));
    let early = tokio::time::timeout(std::time::Duration::from_millis(200), &mut cleanup).await;
    assert!(early.is_err(), "{early:?}");
    drop(held);
    cleanup.await.unwrap();
    assert_eq!(db.rows(CLEANED, &["0"]).await, ["1"]);
}

#[tokio::test]
async fn a_failed_cleanup_is_reported_and_the_others_still_run() {
    let db = variant("messy").await;
    assert_fails(db.client.invoke(Cleanup).await, ErrorCode::ScriptError, "cannot tidy up");
    assert_eq!(db.rows(CLEANED, &["0"]).await, ["0"]);
}

#[tokio::test]
async fn a_timeout_layer_ends_a_call_and_cancels_its_script() {
    let (db, gate) = (variant("timeout").await, Gate::new());
    assert_fails(db.run(SPINNING, &[&gate.path]).await, ErrorCode::Timeout, "too long");
    let mut held = gate.arrival(&mut std::future::pending::<()>()).await;
    assert_eq!(held.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn limit_layers_shed_calls_while_one_runs() {
    let (db, gate) = (variant("one_call").await, Gate::new());
    let rows = [gate.path.as_str()];
    let mut blocked = pin!(db.rows(BLOCKED, &rows));
    let held = gate.arrival(&mut blocked).await;
    assert_fails(db.run(ADD, &["1|2"]).await, ErrorCode::Unavailable, "overloaded");
    drop(held);
    assert_eq!(blocked.await, ["1"]);
    assert_eq!(db.rows(ADD, &["1|2"]).await, ["3.0"]);
}

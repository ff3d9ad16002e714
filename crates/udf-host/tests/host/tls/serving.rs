use std::sync::Arc;
use std::time::Duration;

use arrow_array::{Int64Array, RecordBatch};
use futures_util::future::join_all;
use futures_util::{TryStreamExt, stream};
use rustix::process::Signal;
use udf_calls::calls::EchoStream;
use udf_calls::db::Callbacks;
use udf_calls::{CallExt, Role};
use udf_host::{Config, DevelopmentCa, ErrorCode, Pool};

use super::Remote;
use crate::puppet::{Puppets, signal, tell, who};

#[tokio::test]
async fn a_large_stream_comes_back_unchanged() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let runner = Remote::start(&puppets, &ca, "").await;
    let client = runner.connect(&ca, "db").await.unwrap();
    let numbers = Arc::new(Int64Array::from_iter_values(0..4_000_000));
    let batch = RecordBatch::try_from_iter([("n", numbers as _)]).unwrap();

    let mut echo = client.exchange(EchoStream, batch.schema(), stream::iter([Ok(batch.clone())]));
    let mut rows = 0;
    while let Some(piece) = echo.try_next().await.unwrap() {
        assert!(piece == batch.slice(rows, piece.num_rows()));
        rows += piece.num_rows();
    }
    assert_eq!(rows, batch.num_rows());
    assert!(!client.uses_ring());
    client.close().await.unwrap();
}

#[tokio::test]
async fn many_dbs_are_served_at_once_and_drained_on_sigterm() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let mut runner = Remote::start(&puppets, &ca, "--drain-timeout=600").await;
    let names = ["db", "other-db", "DB"].into_iter().cycle().take(48);
    let clients = join_all(names.map(|name| runner.connect(&ca, name))).await;
    let mut held = Vec::new();
    for (n, client) in clients.iter().enumerate() {
        held.push(puppets.hold(client.as_ref().unwrap(), &n.to_string()).await);
    }

    let idle = runner.connect(&ca, "db").await.unwrap();
    signal(runner.process.id(), Signal::TERM);
    idle.closed().await.unwrap();
    for call in held {
        call.release().await.unwrap();
    }
    assert_eq!(runner.process.exit_code().await, Some(0));
}

#[tokio::test]
async fn a_drain_ends_at_its_deadline() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let mut runner = Remote::start(&puppets, &ca, "--drain-timeout=1").await;
    let held = puppets.hold(&runner.connect(&ca, "db").await.unwrap(), "held").await;
    signal(runner.process.id(), Signal::TERM);
    assert_eq!(runner.process.exit_code().await, Some(1));
    assert!(runner.process.next_line().await.contains("1 connection(s) still busy"));
    let error = held.call.await.unwrap().unwrap_err();
    assert!(error.message().starts_with("the connection to the runner was lost"), "{error}");
    assert!(!error.message().contains("close_notify"), "{error}");
}

#[tokio::test]
async fn a_db_past_the_limit_is_told_so() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let runner = Remote::start(&puppets, &ca, "--max-connections=1").await;
    let _first = runner.connect(&ca, "db").await.unwrap();
    let error = runner.connect(&ca, "db").await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::LimitExceeded, "{error}");
}

#[tokio::test]
async fn callbacks_cross_the_connection() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let runner = Remote::start(&puppets, &ca, "").await;
    let endpoint = runner.endpoint(&ca.issue(Role::Db, &["db"]).unwrap(), &ca);
    let callbacks = Callbacks::new().script("LIB", "source");
    let client = udf_host::connect_with(endpoint, Config::default(), callbacks).await.unwrap();
    assert_eq!(tell(&client, "fetch LIB").await.unwrap(), "source");
}

#[tokio::test]
async fn a_pool_goes_on_with_the_remote_runner_that_is_left() {
    let (puppets, ca) = (Puppets::new(), DevelopmentCa::new().unwrap());
    let runners = [Remote::start(&puppets, &ca, "").await, Remote::start(&puppets, &ca, "").await];
    let own = ca.issue(Role::Db, &["db"]).unwrap();
    let endpoints = runners.iter().map(|runner| runner.endpoint(&own, &ca));
    // Nothing dials the dead runner's port again, which may have passed to another program.
    let hour = Duration::from_secs(3600);
    let pool = Pool::builder().endpoints(endpoints).backoff(hour, hour).start().await.unwrap();

    let held = puppets.hold(&pool, "held").await;
    signal(held.runner, Signal::KILL);
    assert!(held.call.await.unwrap().unwrap_err().message().starts_with("tls://127.0.0.1:"));
    for _ in 0..20 {
        assert_ne!(who(&pool).await, held.runner);
    }
    pool.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_runner_does_not_start_without_all_of_its_settings() {
    let puppets = Puppets::new();
    let files = "--tls-cert=cert --tls-key=key --tls-ca=ca";
    for (arguments, complaint) in [
        (
            "--listen=tls://127.0.0.1:0".to_owned(),
            "needs --tls-cert, --tls-key, --tls-ca and --tls-allow",
        ),
        (format!("--listen=tls://127.0.0.1:0 {files}"), "required arguments were not provided"),
        (format!("--listen=tls://127.0.0.1:0 {files} --tls-allow=db"), "cannot read \"cert\""),
        (format!("--listen=unix:socket {files} --tls-allow=db"), "only for a tls:// address"),
    ] {
        let mut runner = puppets.launch(&arguments);
        let line = runner.next_line().await;
        assert!(line.contains(complaint), "{line}");
        assert_ne!(runner.exit_code().await, Some(0));
    }
}

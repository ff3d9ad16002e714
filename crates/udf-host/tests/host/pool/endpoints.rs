use std::time::Duration;

use futures_util::FutureExt;
use rustix::process::Signal;
use tokio::time::Instant;
use tower::ServiceExt;
use udf_calls::db::Callbacks;
use udf_host::{Address, ErrorCode, Pool, PoolBuilder};

use super::{SHORT_PAUSE, start_with_reports};
use crate::eventually;
use crate::puppet::{Puppets, Standalone, signal, tell, who};

async fn listening(puppets: &Puppets, name: &str) -> Standalone {
    let runner = puppets.launch(&format!("--listen=unix:{name} --drain-timeout=600"));
    while tokio::net::UnixStream::connect(puppets.path(name)).await.is_err() {
        tokio::time::sleep(SHORT_PAUSE).await;
    }
    runner
}

fn pool_of(puppets: &Puppets, names: &[&str]) -> PoolBuilder {
    let addresses = names.iter().map(|name| Address::Unix(puppets.path(name)));
    Pool::builder().endpoints(addresses).backoff(SHORT_PAUSE, 20 * SHORT_PAUSE)
}

#[tokio::test]
async fn a_missing_runner_gets_no_call_and_joins_when_it_listens() {
    let puppets = Puppets::new();
    let a = listening(&puppets, "a").await;
    let pool = pool_of(&puppets, &["a", "b"]).start().await.unwrap();
    assert!(pool.members()[1].as_ref().unwrap_err().message().contains("/b: No such file"));
    for _ in 0..30 {
        assert_eq!(who(&pool).await, a.id());
    }

    let held = puppets.hold(&pool, "held").await;
    let b = listening(&puppets, "b").await;
    eventually(|| pool.members()[1].is_ok()).await;
    assert_eq!(who(&pool).await, b.id());

    signal(a.id(), Signal::KILL);
    let lost = held.call.await.unwrap().unwrap_err();
    assert!(lost.message().contains("/a: the connection to the runner was lost"), "{lost}");
    pool.shutdown().await.unwrap();
    assert_eq!(who(&pool_of(&puppets, &["b"]).start().await.unwrap()).await, b.id());
}

#[tokio::test]
async fn a_missing_runner_makes_the_pool_no_readier() {
    let puppets = Puppets::new();
    let _a = listening(&puppets, "a").await;
    let pool = pool_of(&puppets, &["a", "b"]).calls_per_runner(1).start().await.unwrap();
    let _held = puppets.hold(&pool, "held").await;
    assert!(pool.clone().ready().now_or_never().is_none());

    let b = listening(&puppets, "b").await;
    assert_eq!(who(&pool).await, b.id());
    signal(b.id(), Signal::KILL);
    eventually(|| pool.clone().ready().now_or_never().is_none()).await;
}

#[tokio::test]
async fn a_draining_runner_does_not_attract_the_calls() {
    let puppets = Puppets::new();
    let _runners = [listening(&puppets, "a").await, listening(&puppets, "b").await];
    let pool = pool_of(&puppets, &["a", "b"]).start().await.unwrap();
    let (draining, busy) = (pool.members().remove(0).unwrap(), pool.members().remove(1).unwrap());
    let _held = [puppets.hold(&pool, "first").await, puppets.hold(&pool, "second").await];
    signal(who(&draining).await, Signal::TERM);
    while tell(&draining, "say nothing").await.is_ok() {}

    let busy = who(&busy).await;
    for n in 0..10 {
        assert_eq!(puppets.hold(&pool, &n.to_string()).await.runner, busy);
    }
}

#[tokio::test]
async fn pools_on_one_runner_keep_their_grants_apart() {
    let puppets = Puppets::new();
    let _runner = listening(&puppets, "a").await;
    let granted =
        |name| pool_of(&puppets, &["a"]).callbacks(Callbacks::new().script(name, name)).start();
    let (left, right) = (granted("LEFT").await.unwrap(), granted("RIGHT").await.unwrap());
    let _active = puppets.hold(&left, "held").await;
    assert_eq!(tell(&left, "fetch LEFT").await.unwrap(), "LEFT");
    assert_eq!(tell(&right, "fetch LEFT").await.unwrap_err().code(), ErrorCode::PermissionDenied);
}

#[tokio::test]
async fn the_pauses_between_attempts_double_up_to_the_longest() {
    let puppets = Puppets::new();
    let mut runner = listening(&puppets, "a").await;
    let builder =
        pool_of(&puppets, &["a"]).backoff(Duration::from_secs(100), Duration::from_secs(800));
    let (_pool, mut reports) = start_with_reports(builder).await;
    signal(runner.id(), Signal::KILL);
    reports.recv().await.unwrap();
    runner.exit_code().await;

    // From here on the clock is a simulated one, which jumps to the next timer.
    tokio::time::pause();
    reports.recv().await.unwrap();
    for seconds in [200..=301, 400..=601, 800..=801, 800..=801] {
        let last = Instant::now();
        reports.recv().await.unwrap();
        assert!(seconds.contains(&last.elapsed().as_secs()), "{:?}", last.elapsed());
    }
}

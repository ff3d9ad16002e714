use std::collections::HashSet;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tower::{ServiceBuilder, ServiceExt};
use udf_calls::db::Callbacks;
use udf_host::{ErrorCode, Pool};

use super::{children, process_ids};
use crate::puppet::{Puppets, tell, who};

#[tokio::test]
async fn calls_go_around_a_busy_runner() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 2).start().await.unwrap();
    let held = puppets.hold(&pool, "held").await;
    for _ in 0..30 {
        assert_ne!(who(&pool).await, held.runner);
    }
    held.release().await.unwrap();
}

#[tokio::test]
async fn the_pool_is_ready_only_with_a_free_slot() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 3).calls_per_runner(1).start().await.unwrap();
    let [a, b, c] = [
        puppets.hold(&pool, "a").await,
        puppets.hold(&pool, "b").await,
        puppets.hold(&pool, "c").await,
    ];
    assert_eq!(HashSet::from([a.runner, b.runner, c.runner]).len(), 3);
    let shedding = ServiceBuilder::new().load_shed().service(pool.clone());
    assert!(tell(&shedding, "say nothing").await.unwrap_err().was_never_sent());

    let freed = b.runner;
    b.release().await.unwrap();
    let reserved = pool.clone().ready_oneshot().await.unwrap();
    assert!(pool.clone().ready().now_or_never().is_none());
    drop(reserved);
    assert_eq!(who(&shedding).await, freed);
}

#[tokio::test]
async fn a_cancelled_call_frees_its_slot() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 1).calls_per_runner(1).start().await.unwrap();
    let held = puppets.hold(&pool, "held").await;
    held.call.abort();
    assert_eq!(who(&pool).await, held.runner);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_more_calls_than_slots_all_get_their_own_answer() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 3).calls_per_runner(2).start().await.unwrap();
    let calls = (0..500).map(|n| tokio::spawn(tell(&pool, &format!("fail {n}"))));
    for (n, outcome) in join_all(calls).await.into_iter().enumerate() {
        assert_eq!(outcome.unwrap().unwrap_err().message(), n.to_string());
    }
    pool.shutdown().await.unwrap();
}

#[tokio::test]
async fn members_reach_each_runner() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 3).start().await.unwrap();
    let mut answers = Vec::new();
    for member in pool.members() {
        answers.push(who(&member.unwrap()).await);
    }
    assert_eq!(answers.len(), 3);
    assert_eq!(answers, process_ids(&pool));
}

#[tokio::test]
async fn callbacks_are_denied_until_granted_and_last_through_a_replacement() {
    let puppets = Puppets::new();
    let denying = children(&puppets, 1).start().await.unwrap();
    let grants = Callbacks::new().script("LIB", "source");
    let granting = children(&puppets, 1).callbacks(grants).start().await.unwrap();

    tell(&granting, &format!("crash {}", puppets.path("crash").display())).await.unwrap_err();
    assert_eq!(tell(&granting, "fetch LIB").await.unwrap(), "source");
    assert_eq!(tell(&denying, "fetch LIB").await.unwrap_err().code(), ErrorCode::PermissionDenied);
}

#[tokio::test]
async fn useless_settings_are_refused() {
    let puppets = Puppets::new();
    let second = Duration::from_secs(1);
    for (builder, cause) in [
        (Pool::builder(), "at least one runner"),
        (children(&puppets, 1).calls_per_runner(0), "room for a call"),
        (children(&puppets, 1).backoff(Duration::ZERO, second), "pause above zero"),
        (children(&puppets, 1).backoff(2 * second, second), "no longer than the longest"),
    ] {
        let error = builder.start().await.unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

use std::path::PathBuf;
use std::time::Duration;

use tower::ServiceExt;
use udf_host::{ErrorCode, Pool};

use super::children;
use crate::puppet::{Puppets, tell};
use crate::{eventually, is_running, path_of};

/// The process and the folder of each child.
struct Traces(Vec<(u32, PathBuf)>);

impl Traces {
    fn of(pool: &Pool) -> Self {
        let traces = pool.members().into_iter().map(|member| {
            let member = member.unwrap();
            (member.process_id().unwrap(), path_of(member.address()).parent().unwrap().to_owned())
        });
        Self(traces.collect())
    }

    fn are_gone(&self) -> bool {
        self.0.iter().all(|(id, folder)| !is_running(*id) && !folder.exists())
    }
}

#[tokio::test]
async fn open_calls_finish_and_nothing_is_left() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 2).drain_timeout(Duration::from_secs(600)).start().await.unwrap();
    let traces = Traces::of(&pool);
    let held = puppets.hold(&pool, "held").await;
    let reserved = pool.clone().ready_oneshot().await.unwrap();

    let (stopped, answer) = tokio::join!(biased; pool.shutdown(), async {
        let late = tell(&pool, "say nothing").await.unwrap_err();
        assert!(late.message().contains("shut down") && late.was_never_sent(), "{late}");
        let late = reserved.oneshot(udf_calls::Request::of(crate::puppet::order("say nothing")));
        assert!(late.await.unwrap_err().was_never_sent());
        held.release().await
    });
    answer.unwrap();
    stopped.unwrap();
    assert!(traces.are_gone());
    pool.shutdown().await.unwrap();
}

#[tokio::test]
async fn the_drain_timeout_cuts_a_call_off() {
    let puppets = Puppets::new();
    let pool =
        children(&puppets, 1).drain_timeout(Duration::from_millis(50)).start().await.unwrap();
    let traces = Traces::of(&pool);
    let held = puppets.hold(&pool, "held").await;
    assert_eq!(pool.shutdown().await.unwrap_err().code(), ErrorCode::Timeout);
    assert!(traces.are_gone());
    let error = held.call.await.unwrap().unwrap_err();
    assert!(error.message().contains("after the pool's shutdown"), "{error}");
}

#[tokio::test]
async fn a_shutdown_ends_the_wait_for_a_replacement() {
    let puppets = Puppets::new();
    let hour = Duration::from_secs(3600);
    let pool = children(&puppets, 1).backoff(hour, hour).start().await.unwrap();
    tell(&pool, &format!("crash {}", puppets.path("crash").display())).await.unwrap_err();
    let (waiting, stopped) = tokio::join!(biased; tell(&pool, "say nothing"), async {
        tokio::task::yield_now().await;
        pool.shutdown().await
    });
    assert!(waiting.unwrap_err().message().contains("shut down"));
    stopped.unwrap();
}

#[tokio::test]
async fn a_dropped_pool_lasts_as_long_as_its_calls() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 2).start().await.unwrap();
    let traces = Traces::of(&pool);
    let held = puppets.hold(&pool, "held").await;
    drop(pool);
    tokio::task::yield_now().await;
    held.release().await.unwrap();
    eventually(|| traces.are_gone()).await;
}

#[test]
fn the_end_of_the_runtime_ends_the_children() {
    let puppets = Puppets::new();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let pool = runtime.block_on(children(&puppets, 2).start()).unwrap();
    let traces = Traces::of(&pool);
    drop(runtime);
    assert!(traces.are_gone());
}

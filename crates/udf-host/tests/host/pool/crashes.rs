use std::fs;
use std::time::Duration;

use arrow_array::record_batch;
use futures_util::{StreamExt, stream};
use rustix::process::Signal;
use tower::{Service, ServiceExt};
use udf_calls::types::{Shape, parse_columns};
use udf_calls::{CallExt, Metadata, Request};
use udf_host::{Config, Error, ErrorCode};

use super::{children, process_ids, start_with_reports};
use crate::puppet::{Puppets, order, signal, tell, visitors, who};
use crate::{eventually, is_running};

fn assert_tells_of_the_crash(error: &Error) {
    assert_eq!(error.code(), ErrorCode::Unavailable);
    assert!(error.message().contains("exit status: 3"), "{error}");
    assert!(error.message().ends_with("out of luck"), "{error}");
    assert!(!error.was_never_sent());
}

#[tokio::test]
async fn a_crash_is_explained_and_its_call_is_not_repeated() {
    let puppets = Puppets::new();
    let (pool, mut reports) = start_with_reports(children(&puppets, 2)).await;
    let log = puppets.path("crashes");
    assert_tells_of_the_crash(&tell(&pool, &format!("crash {}", log.display())).await.unwrap_err());
    assert_tells_of_the_crash(&reports.recv().await.unwrap());

    eventually(|| process_ids(&pool).len() == 2).await;
    let [crashed] = visitors(&log)[..] else { panic!("the call has run more than once") };
    assert!(!process_ids(&pool).contains(&crashed));
    pool.shutdown().await.unwrap();
}

#[tokio::test]
async fn a_crash_within_a_stream_fails_it_and_the_calls_beside_it() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 1).start().await.unwrap();
    let beside = puppets.hold(&pool, "beside").await;

    let columns = parse_columns("x DOUBLE").unwrap();
    let fragile = Metadata::builder("fragile", Shape::SCALAR_RETURNS);
    let fragile = fragile.input(columns.clone()).output(columns).build();
    let (sender, mut values) = tokio::sync::mpsc::unbounded_channel();
    let input = stream::poll_fn(move |cx| values.poll_recv(cx));
    let mut output =
        pool.run(&fragile, input.map(|x: f64| Ok(record_batch!(("X", Float64, [x])).unwrap())));
    sender.send(1.0).unwrap();
    assert_eq!(output.next().await.unwrap().unwrap().columns.num_rows(), 1);
    sender.send(-1.0).unwrap();

    assert_tells_of_the_crash(&output.next().await.unwrap().unwrap_err());
    assert_tells_of_the_crash(&beside.call.await.unwrap().unwrap_err());
    assert_ne!(who(&pool).await, beside.runner);
}

#[tokio::test]
async fn a_script_error_keeps_its_words_and_its_runner() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 1).start().await.unwrap();
    let before = who(&pool).await;
    assert_eq!(tell(&pool, "fail badly").await.unwrap_err().message(), "badly");
    assert_eq!(who(&pool).await, before);
}

#[tokio::test]
async fn an_idle_runner_is_replaced_without_a_call() {
    let puppets = Puppets::new();
    let (pool, mut reports) = start_with_reports(children(&puppets, 1)).await;
    let first = pool.members().remove(0).unwrap();
    signal(first.process_id().unwrap(), Signal::KILL);
    assert!(reports.recv().await.unwrap().message().contains("SIGKILL"));
    eventually(|| process_ids(&pool).len() == 1).await;

    let late = tell(&first, "say nothing").await.unwrap_err();
    assert!(late.message().contains("SIGKILL") && late.was_never_sent(), "{late}");
    assert!(!crate::path_of(first.address()).exists());
}

#[tokio::test]
async fn a_runner_that_falls_silent_is_killed_and_replaced() {
    let puppets = Puppets::new();
    let config = Config { silence_timeout: Duration::from_secs(3), ..Config::default() };
    let pool = children(&puppets, 1).config(config).start().await.unwrap();
    let held = puppets.hold(&pool, "held").await;
    signal(held.runner, Signal::STOP);
    assert_eq!(held.call.await.unwrap().unwrap_err().code(), ErrorCode::Timeout);
    assert_ne!(who(&pool).await, held.runner);
    assert!(!is_running(held.runner));
}

#[tokio::test]
async fn a_call_that_nobody_polls_leaves_no_other_waiting() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 2).calls_per_runner(1).start().await.unwrap();
    let busy = puppets.hold(&pool, "busy").await;
    let file = puppets.path("unpolled");
    let request = Request::of(order(&format!("hold {}", file.display())));
    let _unpolled = pool.clone().ready_oneshot().await.unwrap().call(request);
    eventually(|| !visitors(&file).is_empty()).await;

    fs::write(puppets.path("broken"), "").unwrap();
    signal(visitors(&file)[0], Signal::KILL);
    signal(busy.runner, Signal::KILL);
    busy.call.await.unwrap().unwrap_err();
    assert!(tell(&pool, "say nothing").await.unwrap_err().message().ends_with("no licence"));
}

#[tokio::test]
async fn a_pool_whose_runners_cannot_start_says_why() {
    let puppets = Puppets::new();
    fs::write(puppets.path("broken"), "").unwrap();
    let error = children(&puppets, 2).start().await.unwrap_err();
    assert!(error.message().starts_with("none of the pool's 2 runners"), "{error}");
    assert!(error.message().contains("exit status: 7") && error.message().ends_with("no licence"));
}

#[tokio::test]
async fn calls_fail_while_no_replacement_starts_and_work_again_after() {
    let puppets = Puppets::new();
    let pool = children(&puppets, 1).start().await.unwrap();
    fs::write(puppets.path("broken"), "").unwrap();
    tell(&pool, &format!("crash {}", puppets.path("crash").display())).await.unwrap_err();
    for _ in 0..3 {
        let error = tell(&pool, "say nothing").await.unwrap_err();
        assert!(error.message().ends_with("no licence") && error.was_never_sent(), "{error}");
    }

    fs::remove_file(puppets.path("broken")).unwrap();
    eventually(|| process_ids(&pool).len() == 1).await;
    assert_eq!([who(&pool).await], process_ids(&pool)[..]);
}

#[tokio::test]
async fn calls_stop_waiting_for_runners_that_keep_dying_at_once() {
    let puppets = Puppets::new();
    let builder =
        children(&puppets, 1).backoff(Duration::from_millis(250), Duration::from_secs(3600));
    let (pool, mut reports) = start_with_reports(builder).await;
    for _ in 0..3 {
        eventually(|| process_ids(&pool).len() == 1).await;
        signal(process_ids(&pool)[0], Signal::KILL);
        reports.recv().await.unwrap();
    }
    let error = tell(&pool, "say nothing").await.unwrap_err();
    assert!(error.message().contains("SIGKILL") && error.was_never_sent(), "{error}");
}

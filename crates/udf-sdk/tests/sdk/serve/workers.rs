use std::sync::{Arc, Barrier};
use std::time::Duration;

use futures_util::future::{join, join_all, try_join_all};
use tokio::sync::{mpsc, oneshot};
use udf_calls::{CallContext, Config, ErrorCode, Router};
use udf_sdk::serve::{Server, Workers};

use super::{Ask, Gate, Running, ask, eventually, server_of};

#[tokio::test]
async fn blocked_code_stops_neither_keep_alives_nor_other_calls() {
    let silence_timeout = Duration::from_secs(2);
    let config =
        Config { keep_alive: Duration::from_millis(20), silence_timeout, ..Config::default() };
    join_all(["block", "block in a future", "block in a task"].map(async |word| {
        let gate = Gate::default();
        let server = Running::start(gate.server().config(config.clone()));
        let client = server.connect(config.clone()).await.unwrap();
        // From the second call on, the thread that blocks is the one that was driving.
        ask(&client, "warm up").await.unwrap();
        let blocked = tokio::spawn(ask(&client, word));
        gate.reached().await;

        tokio::time::sleep(silence_timeout.mul_f32(1.25)).await;
        assert_eq!(ask(&client, "meanwhile").await.unwrap(), "meanwhile");
        gate.open();
        assert_eq!(blocked.await.unwrap().unwrap(), word);
    }))
    .await;
}

#[tokio::test]
async fn a_cancel_reaches_a_job_that_never_waits_for_long() {
    let (events, mut seen) = mpsc::unbounded_channel();
    let server = Running::start(server_of(move |word, waiter, context| {
        events.send("started").unwrap();
        while !context.cancellation.is_cancelled() {
            if word == "yield" {
                waiter.wait(tokio::task::yield_now());
            }
        }
        events.send("cancelled").unwrap();
    }));
    let client = server.client().await;
    for word in ["spin", "yield", "spin"] {
        let call = tokio::spawn(ask(&client, word));
        assert_eq!(seen.recv().await, Some("started"));
        call.abort();
        assert_eq!(seen.recv().await, Some("cancelled"));
    }
}

#[tokio::test]
async fn jobs_that_arrive_together_all_run_at_once() {
    const JOBS: usize = 64;
    let barrier = Arc::new(Barrier::new(JOBS));
    let server = Running::start(server_of(move |word, waiter, _| {
        if word == "nap" {
            waiter.wait(tokio::time::sleep(Duration::from_millis(1)));
        }
        barrier.wait();
    }));
    let client = server.client().await;
    for word in ["go", "go", "nap", "go", "nap"] {
        let answers = try_join_all((0..JOBS).map(|_| ask(&client, word))).await.unwrap();
        assert_eq!(answers, [word; JOBS]);
    }
}

#[tokio::test]
async fn the_thread_that_read_a_call_runs_it() {
    let server = Running::start(Server::new(|workers| {
        Router::new().route(move |_: Ask, _: CallContext| {
            let reader = std::thread::current().id();
            workers.run(move |_| (std::thread::current().id() == reader).to_string())
        })
    }));
    let client = server.client().await;
    eventually(async || (ask(&client, "").await.unwrap() == "true").then_some(())).await;
}

#[tokio::test]
async fn a_panic_fails_its_call_alone() {
    let server = Running::start(server_of(|word, _, _| assert!(word == "fine", "no {word}!")));
    let client = server.client().await;
    let error = ask(&client, "way").await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::ScriptError);
    assert!(error.message().contains("no way!"), "{error}");
    assert_eq!(ask(&client, "fine").await.unwrap(), "fine");
}

#[tokio::test]
async fn a_nested_wait_loses_no_wake_up_of_the_outer_one() {
    let job = Workers::default().run(|waiter| {
        let (sender, receiver) = oneshot::channel();
        let inner = async {
            sender.send(7).unwrap();
            waiter.wait(tokio::time::sleep(Duration::from_millis(1)));
        };
        waiter.wait(join(receiver, inner)).0
    });
    assert_eq!(job.await.unwrap(), Ok(7));
}

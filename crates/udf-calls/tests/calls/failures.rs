//! A failure ends its own call, and is never a short result.

use std::future::pending;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;
use tower::{Service, ServiceExt, service_fn};
use udf_calls::calls::{Cleanup, Describe};
use udf_calls::db::{self, Callbacks};
use udf_calls::types::Shape;
use udf_calls::{CallExt, Config, Error, ErrorCode, Payloads, Request, Response, runner};

use crate::support::*;

#[test]
fn a_handlers_error_or_panic_ends_only_its_call() {
    everywhere(|link| async move {
        let client = link.connect(scripts::router()).await;
        let (sender, input) = channel();
        let mut bystander = client.run(&numeric("echo", Shape::SCALAR_RETURNS), input);
        for (script, code, words) in [
            ("fail", ErrorCode::ScriptError, "it failed"),
            ("panic", ErrorCode::Internal, "panicked"),
            ("absent", ErrorCode::UnknownScript, "absent"),
        ] {
            sender.send(numbers([1])).unwrap();
            bystander.next().await.unwrap().unwrap();
            let output = run(&client, &numeric(script, Shape::SCALAR_EMITS), [numbers([1])]).await;
            assert_fails(output, code, words);
        }
        drop(sender);
        assert!(bystander.next().await.is_none());
    });
}

#[test]
fn a_service_that_panics_before_it_has_a_future_ends_only_its_call() {
    everywhere(|link| async move {
        let service =
            service_fn(|request: Request| -> BoxFuture<'static, Result<Response, Error>> {
                assert_eq!(request.name(), "cleanup");
                Box::pin(async { Ok(Response::default()) })
            });
        let client = link.connect(service).await;
        assert_fails(client.invoke(Describe).await, ErrorCode::Internal, "panicked");
        client.invoke(Cleanup).await.unwrap();
    });
}

#[test]
fn unknown_calls_and_wrong_replies_are_named() {
    in_virtual_time(async {
        let client = Link::Stream.connect(scripts::router()).await;
        let unknown = client.oneshot(Request::new("frobnicate", Payloads::new())).await;
        assert_fails(unknown, ErrorCode::UnknownCall, "frobnicate");

        let (_runner, client) = Peer::as_runner(Callbacks::new()).await;
        assert_fails(client.invoke(Describe).await, ErrorCode::UnknownCall, "does not offer");

        let mute = service_fn(async |_| Ok::<_, Error>(Response::default()));
        let reply = Link::Stream.connect(mute).await.invoke(Describe).await;
        assert_fails(reply, ErrorCode::InvalidPayload, "script_list is missing");
    });
}

#[test]
fn a_failure_of_the_input_reaches_the_consumer_and_not_the_runner() {
    in_virtual_time(async {
        let (mut runner, client) = Peer::as_runner(Callbacks::new()).await;
        let (sender, input) = channel();
        let broken = stream::iter([Err(Error::new(ErrorCode::NotFound, "/private/table"))]);
        let mut output = client.run(&numeric("echo", Shape::SCALAR_RETURNS), input.chain(broken));
        sender.send(numbers([1])).unwrap();
        assert_waits(output.next()).await;
        drop(sender);
        assert_fails(output.next().await.unwrap(), ErrorCode::NotFound, "/private/table");

        let error = runner.receive_close().await.error.unwrap();
        assert!(error.code == "cancelled" && !error.message.contains("private"));
    });
}

#[test]
fn a_lost_runner_fails_the_call_and_the_client() {
    everywhere(|link| async move {
        let (near, far) = link.transports();
        let config = Config { ring: link == Link::Ring, ..Config::default() };
        let serving =
            tokio::spawn(runner::serve(far, config.clone(), scripts::router(), pending()));
        let mut client = db::connect(near, config).await.unwrap();
        let input = feed([numbers([1])]).chain(stream::pending());
        let mut output = client.run(&numeric("echo", Shape::SCALAR_EMITS), input);
        output.next().await.unwrap().unwrap();

        serving.abort();
        assert_fails(output.try_collect::<Vec<_>>().await, ErrorCode::Unavailable, "was lost");
        let readiness = std::future::poll_fn(|cx| client.poll_ready(cx)).await;
        assert!(readiness.unwrap_err().was_never_sent());
        assert_fails(client.closed().await, ErrorCode::Unavailable, "was lost");
    });
}

#[test]
fn a_runner_that_shuts_down_finishes_its_calls_and_refuses_new_ones() {
    in_virtual_time(async {
        let ((near, far), (stop, stopped)) = (Link::Stream.transports(), oneshot::channel());
        let shutdown = async { stopped.await.unwrap() };
        let serving =
            tokio::spawn(runner::serve(far, Config::default(), scripts::router(), shutdown));
        let client = db::connect(near, Config::default()).await.unwrap();
        let (sender, input) = channel();
        let mut output = client.run(&numeric("echo", Shape::SCALAR_RETURNS), input);
        assert_waits(output.next()).await;

        stop.send(()).unwrap();
        assert_waits(output.next()).await;
        assert_fails(client.invoke(Cleanup).await, ErrorCode::Unavailable, "shutting down");
        sender.send(numbers([8])).unwrap();
        drop(sender);
        assert_eq!(results(&output.try_collect::<Vec<_>>().await.unwrap()), [8]);
        serving.await.unwrap().unwrap();
    });
}

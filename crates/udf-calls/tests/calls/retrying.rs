//! A retry layer repeats no call whose data may have been used.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;
use tower::{ServiceBuilder, ServiceExt, service_fn};
use udf_calls::calls::{EchoStream, GetConnection};
use udf_calls::payloads::ConnectionInformation;
use udf_calls::types::Shape;
use udf_calls::{
    CallContext, CallExt, Error, ErrorCode, Payloads, Request, Response, RetryPolicy, Router,
};

use crate::layers::{Boxed, OpenStream, at_each_place, boxed};
use crate::support::*;

fn retrying(inner: Boxed) -> Boxed {
    boxed(ServiceBuilder::new().retry(RetryPolicy::new(2, Duration::from_secs(1))).service(inner))
}

fn unavailable(attempts: &AtomicU32) -> Error {
    Error::new(ErrorCode::Unavailable, format!("attempt {}", attempts.fetch_add(1, Relaxed) + 1))
}

/// Each failure says how many attempts there have been.
fn failing() -> Router {
    let (lookups, streams) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
    Router::new()
        .route(move |call: GetConnection, _| {
            let error = unavailable(&lookups);
            std::future::ready(match (&*call.connection_name, error.message()) {
                ("flaky", "attempt 3") => Ok(ConnectionInformation::new("", "", "ann", "")),
                ("absent", attempt) => Err(Error::new(ErrorCode::NotFound, attempt)),
                _ => Err(error),
            })
        })
        .route(move |_: EchoStream, mut context: CallContext| {
            let error = unavailable(&streams).never_sent();
            async move { context.input.next().await.and(Err(error)) }
        })
}

#[test]
fn a_call_without_data_is_repeated_while_it_is_unavailable() {
    at_each_place(failing, retrying, async |service| {
        let ask = |name: &str| service.invoke(GetConnection { connection_name: name.into() });
        let start = Instant::now();
        assert_eq!(ask("flaky").await.unwrap().user, "ann");
        assert_eq!(start.elapsed().as_secs(), 1 + 2);
        assert_fails(ask("down").await, ErrorCode::Unavailable, "attempt 6");
        assert_fails(ask("absent").await, ErrorCode::NotFound, "attempt 7");
    });
}

#[test]
fn a_stream_that_has_begun_is_never_repeated() {
    at_each_place(failing, retrying, async |service| {
        let outcome = OpenStream::new(&service).round_trip().await;
        assert_fails(outcome, ErrorCode::Unavailable, "attempt 1");
    });
}

#[test]
fn a_runner_does_not_repeat_a_call_that_may_have_data() {
    in_virtual_time(async {
        let attempts = Arc::new(AtomicU32::new(0));
        let service =
            service_fn(move |_| std::future::ready(Err::<Response, _>(unavailable(&attempts))));
        let client = Link::Stream.connect(retrying(boxed(service))).await;
        let outcome = client.oneshot(Request::new("another_teams_call", Payloads::new())).await;
        assert_fails(outcome, ErrorCode::Unavailable, "attempt 1");
    });
}

#[test]
fn a_run_that_was_never_sent_is_repeated_with_all_of_its_rows() {
    in_virtual_time(async {
        let [closed, open] = [
            Link::Stream.connect(scripts::router()).await,
            Link::Stream.connect(scripts::router()).await,
        ];
        closed.close().await.unwrap();
        let attempts = Arc::new(AtomicU32::new(0));
        let failing_over = service_fn(move |request| {
            let client = if attempts.fetch_add(1, Relaxed) < 2 { &closed } else { &open };
            client.clone().oneshot(request)
        });
        let metadata = numeric("echo", Shape::SCALAR_RETURNS);
        let input = [numbers([1, 2]), numbers([3]), numbers([4])];
        let output = run(&retrying(boxed(failing_over)), &metadata, input).await;
        assert_eq!(results(&output.unwrap()), [1, 2, 3, 4]);
    });
}

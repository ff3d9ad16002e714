//! Tower's own layers around the client, the runner's router and the DB's callbacks.

use std::future::poll_fn;
use std::time::Duration;

use arrow_array::RecordBatch;
use futures_util::StreamExt;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
use udf_calls::calls::{Cleanup, EchoStream, GetConnection};
use udf_calls::db::Callbacks;
use udf_calls::types::Shape;
use udf_calls::{
    CallExt, CallService, CallStream, Config, Error, ErrorCode, Request, Response, Router,
};

use crate::support::*;

pub(crate) type Boxed = BoxCloneSyncService<Request, Response, BoxError>;

pub(crate) fn boxed(service: impl CallService<Future: 'static> + Clone + Sync) -> Boxed {
    BoxCloneSyncService::new(service.map_err(Into::into))
}

/// Runs `test` on three services, whose calls pass the layer at the client, the runner and the callbacks.
pub(crate) fn at_each_place(
    router: impl Fn() -> Router,
    layer: impl Fn(Boxed) -> Boxed,
    test: impl AsyncFn(Boxed),
) {
    in_virtual_time(async {
        println!("around the client");
        test(layer(boxed(Link::Stream.connect(router()).await))).await;
        println!("around the runner's router");
        test(boxed(Link::Stream.connect(layer(boxed(router()))).await)).await;
        println!("around the callbacks");
        let callbacks =
            Callbacks::over(router()).grant_call("echo_stream").grant_call("get_connection");
        let (db, _run) = during_a_run(Link::Stream, layer(boxed(callbacks))).await;
        test(boxed(db)).await;
    });
}

/// A streaming call that stays open until its sender is dropped.
pub(crate) struct OpenStream {
    sender: UnboundedSender<RecordBatch>,
    echoes: CallStream<EchoStream>,
}

impl OpenStream {
    pub(crate) fn new(service: &Boxed) -> Self {
        let (sender, input) = channel();
        Self { sender, echoes: service.exchange(EchoStream, numbers([]).schema(), input) }
    }

    pub(crate) async fn round_trip(&mut self) -> Result<(), Error> {
        self.sender.send(numbers([1])).unwrap();
        assert_eq!(numbers_in(&self.echoes.next().await.unwrap()?), [1]);
        Ok(())
    }

    async fn finish(self) {
        drop(self.sender);
        self.echoes.reply().await.unwrap();
    }
}

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_timeout_covers_a_stream_that_keeps_moving() {
    let layer = |inner| boxed(ServiceBuilder::new().timeout(10 * SECOND).service(inner));
    at_each_place(scripts::router, layer, async |service| {
        let mut stream = OpenStream::new(&service);
        for _ in 0..4 {
            stream.round_trip().await.unwrap();
            sleep(3 * SECOND).await;
        }
        assert_fails(stream.round_trip().await, ErrorCode::Timeout, "too long");
        OpenStream::new(&service).finish().await;
    });
}

#[test]
fn a_concurrency_limit_holds_its_permit_until_the_stream_ends_or_is_dropped() {
    let layer = |inner| boxed(ServiceBuilder::new().concurrency_limit(1).service(inner));
    at_each_place(scripts::router, layer, async |service| {
        let [mut first, mut second, mut third] = [(); 3].map(|()| OpenStream::new(&service));
        first.round_trip().await.unwrap();
        assert_waits(second.round_trip()).await;
        // A service that is not ready does not stop the connection.
        first.round_trip().await.unwrap();
        first.finish().await;
        second.round_trip().await.unwrap();
        assert_waits(third.round_trip()).await;
        drop(second);
        third.round_trip().await.unwrap();
    });
}

#[test]
fn a_rate_limit_delays_calls_and_not_their_batches() {
    let layer =
        |inner| boxed(ServiceBuilder::new().buffer(8).rate_limit(2, 60 * SECOND).service(inner));
    at_each_place(scripts::router, layer, async |service| {
        let start = Instant::now();
        for minute in [0, 0, 1, 1, 2] {
            let mut stream = OpenStream::new(&service);
            for _ in 0..5 {
                stream.round_trip().await.unwrap();
            }
            assert_eq!(start.elapsed().as_secs() / 60, minute);
        }
    });
}

#[test]
fn load_shedding_refuses_calls_while_a_stream_runs() {
    let layer =
        |inner| boxed(ServiceBuilder::new().load_shed().concurrency_limit(1).service(inner));
    at_each_place(scripts::router, layer, async |service| {
        let mut first = OpenStream::new(&service);
        first.round_trip().await.unwrap();
        let refusal = OpenStream::new(&service).round_trip().await;
        assert_fails(refusal, ErrorCode::Unavailable, "overloaded");
        first.finish().await;
        OpenStream::new(&service).round_trip().await.unwrap();
    });
}

#[test]
fn a_buffer_queues_calls_and_keeps_their_errors() {
    let layer = |inner| boxed(ServiceBuilder::new().buffer(2).concurrency_limit(1).service(inner));
    at_each_place(scripts::router, layer, async |service| {
        let mut streams: Vec<_> = (0..5).map(|_| OpenStream::new(&service)).collect();
        streams[0].round_trip().await.unwrap();
        for waiting in &mut streams[1..] {
            assert_waits(waiting.round_trip()).await;
        }
        drop(streams.remove(1));
        let finishing = streams.into_iter().map(OpenStream::finish);
        futures_util::future::join_all(finishing).await;
        let reply = service.invoke(GetConnection { connection_name: "lib".into() }).await;
        assert_fails(reply, ErrorCode::UnknownCall, "get_connection");
    });
}

#[test]
fn a_run_with_seeks_passes_through_all_layers_at_both_ends() {
    fn stack(inner: Boxed) -> Boxed {
        let retry = udf_calls::RetryPolicy::new(2, SECOND);
        let outer = ServiceBuilder::new().retry(retry).timeout(60 * SECOND).load_shed();
        boxed(outer.buffer(4).concurrency_limit(2).rate_limit(100, SECOND).service(inner))
    }
    everywhere(|link| async move {
        let runner = stack(boxed(crate::seeking::rereading()));
        let client = stack(boxed(link.connect_with(narrow(), runner, Callbacks::new()).await));
        let rows: Vec<(u32, u32)> = (0..3000).map(|row| (row / 1000, 2)).collect();
        let output =
            run(&client, &numeric("reread", Shape::SET_RETURNS), grouped(&rows, 300)).await;
        assert_eq!(labelled(&output.unwrap()), [(0, 2000), (1, 2000), (2, 2000)]);
    });
}

#[test]
fn a_client_is_ready_exactly_when_it_holds_a_slot() {
    in_virtual_time(async {
        let config = Config { max_calls: 1, ..Config::default() };
        let router = scripts::router().route(async |_: Cleanup, _| Ok(()));
        let mut client = Link::Stream.connect_with(config, router, Callbacks::new()).await;

        let reserved = client.clone().ready_oneshot().await.unwrap();
        assert_waits(reserved.clone().ready_oneshot()).await;
        drop(reserved);

        let mut stream = OpenStream::new(&boxed(client.clone()));
        stream.round_trip().await.unwrap();
        let shedding = ServiceBuilder::new().load_shed().service(client.clone());
        assert_fails(shedding.invoke(Cleanup).await, ErrorCode::Unavailable, "overloaded");
        assert_waits(poll_fn(|cx| client.poll_ready(cx))).await;
        stream.finish().await;
        client.ready().await.unwrap().call(Request::of(Cleanup)).await.unwrap();
    });
}

#[test]
fn idle_connections_take_no_permit_of_a_shared_limit() {
    in_virtual_time(async {
        let shared = ServiceBuilder::new().concurrency_limit(1).service(scripts::router());
        let _idle = Link::Stream.connect(shared.clone()).await;
        let busy = Link::Stream.connect(shared).await;
        OpenStream::new(&boxed(busy)).finish().await;
    });
}

#[test]
fn callbacks_are_only_as_ready_as_the_service_behind_them() {
    in_virtual_time(async {
        let engine = ServiceBuilder::new().concurrency_limit(1).service(scripts::router());
        let callbacks = boxed(Callbacks::over(engine).grant_call("echo_stream"));
        let mut stream = OpenStream::new(&callbacks);
        stream.round_trip().await.unwrap();
        assert_waits(callbacks.clone().ready_oneshot()).await;
        stream.finish().await;
        callbacks.ready_oneshot().await.unwrap();
    });
}

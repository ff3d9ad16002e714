//! Connected endpoints, and small scripts and batches for them.

mod data;
mod peer;
pub(crate) mod scripts;

use std::future::pending;
use std::time::Duration;

pub(crate) use data::*;
use futures_util::{Stream, StreamExt, stream};
pub(crate) use peer::Peer;
use tokio::sync::mpsc;
use udf_calls::CallExt;
use udf_calls::db::{self, Callbacks};
use udf_calls::runner::RunCall;
use udf_calls::transport::LocalStream;
use udf_calls::types::Shape;
use udf_calls::{CallService, Client, Config, Error, ErrorCode, Router, Transport, runner};

/// What carries a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Link {
    Stream,
    Socket,
    Ring,
}

impl Link {
    pub(crate) async fn connect(self, service: impl CallService) -> Client {
        self.connect_with(Config::default(), service, Callbacks::new()).await
    }

    pub(crate) async fn connect_with(
        self,
        config: Config,
        service: impl CallService,
        callbacks: impl CallService,
    ) -> Client {
        let config = Config { ring: self == Self::Ring, ..config };
        let (near, far) = self.transports();
        tokio::spawn(runner::serve(far, config.clone(), service, pending()));
        db::connect_with(near, config, callbacks).await.unwrap()
    }

    pub(crate) fn transports(self) -> (Transport, Transport) {
        if self == Self::Stream {
            let (near, far) = tokio::io::duplex(1 << 16);
            return (Transport::new(near), Transport::new(far));
        }
        let (near, far) = LocalStream::pair().unwrap();
        (near.into(), far.into())
    }
}

/// Runs a test as a spawned task, over each link and on both kinds of runtime.
pub(crate) fn everywhere<F: Future<Output = ()> + Send + 'static>(test: impl Fn(Link) -> F) {
    use tokio::runtime::Builder;
    let mut threaded = Builder::new_multi_thread();
    threaded.worker_threads(2);
    for mut builder in [Builder::new_current_thread(), threaded] {
        let runtime = builder.enable_all().build().unwrap();
        for link in [Link::Stream, Link::Socket, Link::Ring] {
            println!("over {link:?}, on {:?}", runtime.handle().runtime_flavor());
            let task = runtime.spawn(test(link));
            let guarded = async { tokio::time::timeout(Duration::from_secs(60), task).await };
            runtime.block_on(guarded).expect("the test hangs").unwrap();
        }
    }
}

/// Cuts every batch into many, and makes senders wait for credit.
pub(crate) fn narrow() -> Config {
    Config { window_bytes: 4096, target_batch_bytes: 1024, ..Config::default() }
}

/// Runs a test on a clock that jumps ahead whenever every task waits. Only for [`Link::Stream`].
pub(crate) fn in_virtual_time(test: impl Future<Output = ()>) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().start_paused(true).build().unwrap();
    let guarded = async { tokio::time::timeout(Duration::from_secs(3600), test).await };
    runtime.block_on(guarded).expect("the test hangs");
}

/// In virtual time: polls `future` until nothing else can happen, and expects it to be unfinished.
pub(crate) async fn assert_waits(future: impl Future) {
    assert!(tokio::time::timeout(Duration::from_millis(1), future).await.is_err());
}

/// Input that the test hands over item by item. It ends when the sender is dropped.
pub(crate) fn channel<T: Send>() -> (mpsc::UnboundedSender<T>, impl Stream<Item = Result<T, Error>>)
{
    let (sender, mut receiver) = mpsc::unbounded_channel();
    (sender, stream::poll_fn(move |cx| receiver.poll_recv(cx)).map(Ok))
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T, Error>, code: ErrorCode, words: &str) {
    let Err(error) = result else { panic!("it succeeds, and should fail with: {words}") };
    assert!(error.code() == code && error.message().contains(words), "{error}");
}

/// The runner's client for callbacks, while a `Run` stays open until the task is aborted.
pub(crate) async fn during_a_run(
    link: Link,
    callbacks: impl CallService,
) -> (Client, tokio::task::JoinHandle<()>) {
    let (sender, mut clients) = mpsc::unbounded_channel();
    let router = Router::new().on_run(move |call: RunCall| {
        sender.send(call.db).unwrap();
        pending()
    });
    let client = link.connect_with(Config::default(), router, callbacks).await;
    let output = client.run(&numeric("wait", Shape::SCALAR_EMITS), feed([numbers([1])]));
    let run = tokio::spawn(output.for_each(async |output| panic!("it ends with {output:?}")));
    (clients.recv().await.unwrap(), run)
}

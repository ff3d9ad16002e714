//! Connected endpoints, and small scripts and batches for them.

mod data;
pub(crate) mod scripts;

use std::future::pending;
use std::time::Duration;

pub(crate) use data::*;
use udf_calls::db::{self, Callbacks};
use udf_calls::transport::LocalStream;
use udf_calls::{CallService, Client, Config, Transport, runner};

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
    Config { window_bytes: 4096, batch_bytes: 1024, ..Config::default() }
}

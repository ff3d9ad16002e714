//! One connection of a pool.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tower::Service;
use udf_calls::{Client, Request, Response};

use super::Answer;
use crate::{Address, Error, ErrorCode};

/// How long other runners are preferred to one that has turned a call away.
const AVOIDANCE: Duration = Duration::from_secs(10);

/// One runner of a [`Pool`](super::Pool), for calls that must reach a certain one, or each one:
/// `cleanup`, for example.
///
/// It is a service whose errors tell of a crash as the pool's do. Its calls take none of the pool's
/// slots, and it neither follows the runner's replacement nor keeps the pool alive.
#[derive(Clone, Debug)]
pub struct Member {
    client: Client,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    address: Address,
    process_id: Option<u32>,
    /// Why the connection has ended, with what the process has to say about it.
    post_mortem: watch::Receiver<Option<Error>>,
    history: Mutex<History>,
}

#[derive(Debug, Default)]
struct History {
    was_called: bool,
    last_refusal: Option<Instant>,
}

impl Member {
    pub(super) fn new(
        client: Client,
        address: Address,
        process_id: Option<u32>,
        post_mortem: watch::Receiver<Option<Error>>,
    ) -> Self {
        let shared = Shared { address, process_id, post_mortem, history: Mutex::default() };
        Self { client, shared: Arc::new(shared) }
    }

    /// Where the runner listens.
    pub fn address(&self) -> &Address {
        &self.shared.address
    }

    /// The runner's process id, if it is a child.
    pub fn process_id(&self) -> Option<u32> {
        self.shared.process_id
    }

    /// The connection, for its traffic and extensions.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub(super) fn is_usable(&self) -> bool {
        self.client.failure().is_none() && self.shared.post_mortem.has_changed().is_ok()
    }

    pub(super) fn was_called(&self) -> bool {
        self.shared.history.lock().was_called
    }

    /// A runner that drains or sheds load answers at once, and so looks like the least busy.
    pub(super) fn has_refused_lately(&self) -> bool {
        self.shared.history.lock().last_refusal.is_some_and(|then| then.elapsed() < AVOIDANCE)
    }

    /// Waits until the connection has ended, and the cause has been looked into.
    pub(super) async fn post_mortem(self) -> Option<Error> {
        self.shared.post_mortem.clone().wait_for(Option::is_some).await.ok()?.clone()
    }

    async fn explain(self, error: Error) -> Error {
        if self.client.failure().is_some_and(|failure| failure.message() == error.message()) {
            let Some(cause) = self.post_mortem().await else { return error };
            return error.with_message(cause.message());
        }
        if error.code() == ErrorCode::Unavailable && error.is_from_peer() {
            self.shared.history.lock().last_refusal = Some(Instant::now());
        }
        error
    }
}

impl Service<Request> for Member {
    type Response = Response;
    type Error = Error;
    type Future = Answer;

    /// A lost connection is ready, since only its call can wait for the cause.
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.client.poll_ready(cx).map(|_| Ok(()))
    }

    fn call(&mut self, request: Request) -> Answer {
        self.shared.history.lock().was_called = true;
        let (call, member) = (self.client.call(request), self.clone());
        Box::pin(async move {
            // Kept to the end: its data stream would report its drop ahead of the explanation.
            let mut call = pin!(call);
            match call.as_mut().await {
                Ok(response) => Ok(response),
                Err(error) => Err(member.explain(error).await),
            }
        })
    }
}

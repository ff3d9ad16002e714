//! Several runners behind one service.
//!
//! A call passes tower's concurrency limit, buffer and balancer on its way to a runner. Behind the
//! balancer, a task for each runner keeps it running, whether or not calls come.

mod balance;
mod builder;
mod member;
mod slots;
mod supervisor;

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tower::Service;
use tower::buffer::Buffer;
use tower::limit::ConcurrencyLimit;
use udf_calls::{Request, Response, into_error};

pub use self::builder::PoolBuilder;
pub use self::member::Member;
use self::supervisor::Watch;
use crate::{Error, unavailable};

type Answer = BoxFuture<'static, Result<Response, Error>>;

/// Spreads calls over child processes or addresses, and replaces the runners that it loses.
///
/// It is a tower service, and [`CallExt`](udf_calls::CallExt) has its typed calls. It is ready when
/// it has reserved one of the [call slots](PoolBuilder::calls_per_runner) of the runners that it
/// has. Each call goes to the less busy of two of them, and is never repeated. With no runner, a
/// call waits for one that is being replaced, and fails at once when none can start.
///
/// A pool is one trust domain: all of its connections have the same callbacks, and no other pool
/// uses them or its children. Callers with different grants need a pool each.
///
/// When the last clone and the last call are dropped, its children are killed.
///
/// ```no_run
/// # async fn example() -> Result<(), udf_host::Error> {
/// use udf_calls::{CallExt, calls::Describe};
/// use udf_host::{Pool, RunnerCommand};
///
/// let pool = Pool::builder().children(RunnerCommand::new("./my-runner"), 4).start().await?;
/// println!("{} scripts", pool.invoke(Describe).await?.scripts.len());
/// pool.shutdown().await
/// # }
/// ```
#[derive(Clone)]
pub struct Pool {
    calls: ConcurrencyLimit<Buffer<Request, Answer>>,
    runners: Arc<Runners>,
}

struct Runners {
    watches: Vec<Watch>,
    stop: CancellationToken,
    _tasks: JoinSet<()>,
}

impl Pool {
    /// A pool with no runners yet, which denies all callbacks.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::default()
    }

    /// Each runner as it is now, or why it is missing, in the order in which they were added.
    pub fn members(&self) -> Vec<Result<Member, Error>> {
        self.runners.watches.iter().map(Watch::member).collect()
    }

    /// Refuses the calls that no runner has yet, gives the others the
    /// [drain timeout](PoolBuilder::drain_timeout), and then stops the children and removes their
    /// sockets. It is an error if a call was cut off, or a runner ended badly meanwhile.
    ///
    /// This ends the pool for all of its clones. Cancel safe.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.runners.stop.cancel();
        let mut outcome = Ok(());
        for watch in &self.runners.watches {
            outcome = outcome.and(watch.stopped().await);
        }
        outcome
    }
}

impl Service<Request> for Pool {
    type Response = Response;
    type Error = Error;
    type Future = Answer;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.runners.stop.is_cancelled() {
            return Poll::Ready(Err(shut_down()));
        }
        self.calls.poll_ready(cx).map_err(into_error)
    }

    fn call(&mut self, request: Request) -> Answer {
        let runners = self.runners.clone();
        Box::pin(self.calls.call(request).map(move |outcome| {
            drop(runners);
            outcome.map_err(into_error)
        }))
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("members", &self.members()).finish_non_exhaustive()
    }
}

fn shut_down() -> Error {
    unavailable("the pool has been shut down").never_sent()
}

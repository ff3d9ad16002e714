//! The settings of a pool, and its start.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tower::buffer::Buffer;
use tower::limit::ConcurrencyLimit;
use tower::retry::backoff::ExponentialBackoffMaker;
use tower::util::BoxCloneService;
use tower::util::rng::HasherRng;
use udf_calls::db::Callbacks;
use udf_calls::{CallService, into_error};

use super::slots::withhold_missing;
use super::supervisor::{Settings, Supervisor};
use super::{Pool, Runners, balance};
use crate::{Config, Endpoint, Error, ErrorCode, RunnerCommand, RunnerSource};

/// A pause grows by up to this share, so that many DBs do not return to a runner all at once.
const JITTER: f64 = 0.5;
/// Keeps the number of slots within what a semaphore can count.
const MAX_CALLS_PER_RUNNER: usize = 1 << 20;

/// Collects the runners and settings of a [`Pool`].
#[must_use]
pub struct PoolBuilder {
    sources: Vec<RunnerSource>,
    calls_per_runner: Option<usize>,
    settings: Settings,
}

impl Default for PoolBuilder {
    fn default() -> Self {
        let settings = Settings {
            config: Config::default(),
            callbacks: BoxCloneService::new(Callbacks::new().map_err(into_error)),
            first_pause: Duration::from_millis(50),
            longest_pause: Duration::from_secs(5),
            drain_timeout: Duration::from_secs(10),
            on_failure: Arc::new(|_| {}),
        };
        Self { sources: Vec::new(), calls_per_runner: None, settings }
    }
}

impl PoolBuilder {
    /// Adds `count` child processes.
    pub fn children(mut self, command: RunnerCommand, count: usize) -> Self {
        self.sources.extend(std::iter::repeat_n(command.into(), count));
        self
    }

    /// Adds a connection to each of these runners, which already listen. A runner that is named
    /// twice gets two.
    pub fn endpoints(mut self, endpoints: impl IntoIterator<Item = impl Into<Endpoint>>) -> Self {
        self.sources.extend(endpoints.into_iter().map(Into::into).map(RunnerSource::Endpoint));
        self
    }

    /// Sets the settings and limits of each connection.
    pub fn config(mut self, config: Config) -> Self {
        self.settings.config = config;
        self
    }

    /// Answers the callbacks of all runners with clones of one service.
    pub fn callbacks(mut self, callbacks: impl CallService + Clone) -> Self {
        self.settings.callbacks = BoxCloneService::new(callbacks.map_err(into_error));
        self
    }

    /// Sets how many calls a runner gets at once: by default, and at most, [`Config::max_calls`].
    /// With 1, no runner is idle while a call waits, and a crash ends only the call that caused it.
    pub fn calls_per_runner(mut self, count: usize) -> Self {
        self.calls_per_runner = Some(count);
        self
    }

    /// Sets the pause before a runner is replaced, which doubles with each failure in a row:
    /// from 50 ms to 5 s by default. A runner that lasts for the longest pause starts it anew.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        (self.settings.first_pause, self.settings.longest_pause) = (first, longest);
        self
    }

    /// Sets how long open calls may go on after [`Pool::shutdown`], 10 s by default.
    pub fn drain_timeout(mut self, drain_timeout: Duration) -> Self {
        self.settings.drain_timeout = drain_timeout;
        self
    }

    /// Reports each runner that is lost or does not start, even if no call notices. `report` must
    /// not block.
    pub fn on_failure(mut self, report: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.settings.on_failure = Arc::new(report);
        self
    }

    /// Tries all runners at once, and fails if none of them answers. [`Pool::members`] tells of
    /// those that are missing, which the pool keeps trying.
    ///
    /// The pool runs as tasks of the current tokio runtime.
    pub async fn start(self) -> Result<Pool, Error> {
        let Self { sources, calls_per_runner, settings } = self;
        let invalid =
            |reason| Error::new(ErrorCode::InvalidData, format_args!("a pool needs {reason}"));
        let per_runner = calls_per_runner
            .unwrap_or(usize::MAX)
            .min(settings.config.max_calls)
            .min(MAX_CALLS_PER_RUNNER);
        let slots = sources.len() * per_runner;
        if slots == 0 {
            return Err(invalid("at least one runner, and room for a call on it"));
        }
        let (first, longest) = (settings.first_pause, settings.longest_pause);
        let backoff = || {
            ExponentialBackoffMaker::new(first, longest, JITTER, HasherRng::default())
                .ok()
                .filter(|_| !first.is_zero())
                .ok_or_else(|| invalid("a first pause above zero, and no longer than the longest"))
        };

        let (stop, mut tasks, mut watches) = (CancellationToken::new(), JoinSet::new(), Vec::new());
        for source in sources {
            let (supervisor, watch) = Supervisor::new(source, settings.clone(), stop.clone());
            tasks.spawn(supervisor.run(backoff()?));
            watches.push(watch);
        }
        for watch in &watches {
            watch.tried().await;
        }
        if let Some(error) = balance::why_none_is_left(&watches) {
            tasks.shutdown().await;
            return Err(error);
        }
        let balancer = balance::over(&watches, per_runner, stop.clone());
        let free_slots = Arc::new(Semaphore::new(slots));
        tasks.spawn(withhold_missing(free_slots.clone(), per_runner as u32, watches.clone()));
        Ok(Pool {
            calls: ConcurrencyLimit::with_semaphore(Buffer::new(balancer, slots), free_slots),
            runners: Arc::new(Runners { watches, stop, _tasks: tasks }),
        })
    }
}

impl std::fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PoolBuilder").field("runners", &self.sources).finish_non_exhaustive()
    }
}

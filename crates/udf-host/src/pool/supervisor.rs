//! Keeps one runner of a pool going: starts it, notices its end, and replaces it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tower::retry::backoff::{Backoff, MakeBackoff};
use tower::util::BoxCloneService;
use udf_calls::{Client, Request, Response};

use super::{Member, shut_down};
use crate::{Address, Config, Error, ErrorCode, RunnerProcess, RunnerSource, unavailable};

/// After so many runners in a row have ended early and uncalled, calls stop waiting for the next.
const MAX_FALSE_STARTS: usize = 3;

#[derive(Clone)]
pub(super) struct Settings {
    pub config: Config,
    pub callbacks: BoxCloneService<Request, Response, Error>,
    pub first_pause: Duration,
    pub longest_pause: Duration,
    pub drain_timeout: Duration,
    pub on_failure: Arc<dyn Fn(&Error) + Send + Sync>,
}

#[derive(Debug)]
enum State {
    Untried,
    Up(Member),
    /// Lost, and worth waiting for.
    Replacing(Error),
    /// The last attempt has failed. More will follow.
    Down(Error),
    Stopped(Result<(), Error>),
}

pub(super) struct Supervisor {
    source: RunnerSource,
    settings: Settings,
    state: watch::Sender<State>,
    stop: CancellationToken,
}

/// A connection, and the child at its other end if there is one.
struct Runner {
    client: Client,
    address: Address,
    process: Option<RunnerProcess>,
    post_mortem: watch::Sender<Option<Error>>,
}

impl Supervisor {
    pub(super) fn new(
        source: RunnerSource,
        settings: Settings,
        stop: CancellationToken,
    ) -> (Self, Watch) {
        let (state, watch) = watch::channel(State::Untried);
        (Self { source, settings, state, stop }, Watch(watch))
    }

    pub(super) async fn run(mut self, mut backoff: impl MakeBackoff) {
        let mut pauses = backoff.make_backoff();
        let mut false_starts = 0;
        let outcome = loop {
            let start = Runner::start(&self.source, self.settings.clone());
            let Some(started) = self.stop.run_until_cancelled(start).await else { break Ok(()) };
            match started {
                Ok(runner) => {
                    let (member, since) = (runner.member(), Instant::now());
                    self.state.send_replace(State::Up(member.clone()));
                    let Some(ending) = self.stop.run_until_cancelled(runner.client.closed()).await
                    else {
                        break runner.stop(self.settings.drain_timeout).await;
                    };
                    let has_lasted = since.elapsed() >= self.settings.longest_pause;
                    if has_lasted {
                        pauses = backoff.make_backoff();
                    }
                    false_starts =
                        if has_lasted || member.was_called() { 0 } else { false_starts + 1 };
                    let cause = runner.examine(ending).await;
                    drop(runner);
                    self.report(
                        cause,
                        if false_starts < MAX_FALSE_STARTS {
                            State::Replacing
                        } else {
                            State::Down
                        },
                    );
                }
                Err(error) => self.report(error, State::Down),
            }
            if self.stop.run_until_cancelled(pauses.next_backoff()).await.is_none() {
                break Ok(());
            }
        };
        self.state.send_replace(State::Stopped(outcome));
    }

    fn report(&mut self, error: Error, state: fn(Error) -> State) {
        tracing::warn!(%error, "a runner of the pool has failed");
        (self.settings.on_failure)(&error);
        self.state.send_replace(state(error));
    }
}

impl Runner {
    async fn start(
        source: &RunnerSource,
        Settings { config, callbacks, .. }: Settings,
    ) -> Result<Self, Error> {
        let (client, address, process) = match source {
            RunnerSource::Command(command) => {
                let process = command.spawn().await?;
                let client = process.connect_with(config, callbacks).await?;
                (client, process.address().clone(), Some(process))
            }
            RunnerSource::Endpoint(endpoint) => {
                let client = crate::connect_with(endpoint.clone(), config, callbacks).await?;
                (client, endpoint.address().clone(), None)
            }
        };
        Ok(Self { client, address, process, post_mortem: watch::Sender::new(None) })
    }

    fn member(&self) -> Member {
        let process_id = self.process.as_ref().map(RunnerProcess::id);
        Member::new(
            self.client.clone(),
            self.address.clone(),
            process_id,
            self.post_mortem.subscribe(),
        )
    }

    /// Finds out why the connection has ended, and tells the calls that it took along.
    async fn examine(&self, ending: Result<(), Error>) -> Error {
        let error = ending.err().unwrap_or_else(|| unavailable("the runner closed the connection"));
        let cause = match &self.process {
            Some(process) => process.explain(error).await,
            None => {
                error.clone().with_message(format_args!("{}: {}", self.address, error.message()))
            }
        };
        self.post_mortem.send_replace(Some(cause.clone()));
        cause
    }

    async fn stop(self, drain_timeout: Duration) -> Result<(), Error> {
        let closing = match timeout(drain_timeout, self.client.close()).await {
            Ok(Ok(())) => Ok(()),
            Ok(lost) => Err(self.examine(lost).await),
            Err(_) => {
                let message =
                    format!("calls were still open {drain_timeout:?} after the pool's shutdown");
                let error = Error::new(ErrorCode::Timeout, message);
                self.client.abort(error.clone());
                Err(error)
            }
        };
        drop(self.post_mortem);
        match self.process {
            Some(process) => closing.and(process.shutdown().await),
            None => closing.and(self.client.closed().await),
        }
    }
}

/// A view of what one supervisor has.
#[derive(Clone, Debug)]
pub(super) struct Watch(watch::Receiver<State>);

impl Watch {
    pub(super) fn member(&self) -> Result<Member, Error> {
        match &*self.0.borrow() {
            State::Up(member) => Ok(member.clone()),
            State::Replacing(error) | State::Down(error) => Err(error.clone()),
            State::Untried | State::Stopped(_) => Err(shut_down()),
        }
    }

    /// Why a call should not wait for this runner.
    pub(super) fn failure(&self) -> Option<Error> {
        match &*self.0.borrow() {
            State::Down(error) => Some(error.clone()),
            State::Stopped(_) => Some(shut_down()),
            _ => self.0.has_changed().is_err().then(supervisor_lost),
        }
    }

    pub(super) fn is_best_avoided(&self) -> bool {
        !matches!(&*self.0.borrow(), State::Up(member) if !member.has_refused_lately())
    }

    /// Waits for a state that this has not waited for before. False if there will be none.
    pub(super) async fn changed(&mut self) -> bool {
        self.0.changed().await.is_ok()
    }

    pub(super) async fn tried(&self) {
        self.find(|state| (!matches!(state, State::Untried)).then_some(())).await;
    }

    /// Waits for a runner whose connection is open, for ever if none comes.
    pub(super) async fn next_member(&self) -> Member {
        let found = self.find(|state| match state {
            State::Up(member) if member.is_usable() => Some(member.clone()),
            _ => None,
        });
        let Some(member) = found.await else { return std::future::pending().await };
        member
    }

    pub(super) async fn stopped(&self) -> Result<(), Error> {
        let found = self.find(|state| match state {
            State::Stopped(outcome) => Some(outcome.clone()),
            _ => None,
        });
        found.await.unwrap_or_else(|| Err(supervisor_lost()))
    }

    async fn find<T>(&self, pick: impl Fn(&State) -> Option<T>) -> Option<T> {
        let mut states = self.0.clone();
        let state = states.wait_for(|state| pick(state).is_some()).await.ok()?;
        pick(&state)
    }
}

fn supervisor_lost() -> Error {
    unavailable("the runner's supervisor has panicked, or its runtime has ended")
}

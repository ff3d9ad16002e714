//! Work that Ctrl-C can end at any moment.
//!
//! The main thread owns everything that needs cleaning up, and never blocks. Reading and writing happen on threads
//! that nobody waits for at exit.

use std::future::pending;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures_util::future::select_all;
use futures_util::{Stream, stream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

/// A signal has ended the work.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted(SignalKind);

impl Interrupted {
    /// Whether the signal is the one that Ctrl-C sends.
    pub fn is_ctrl_c(&self) -> bool {
        self.0 == SignalKind::interrupt()
    }

    /// As a shell reports it.
    pub fn exit_code(&self) -> ExitCode {
        (128 + self.0.as_raw_value() as u8).into()
    }
}

/// Runs `work` on this thread, or drops it at a signal.
pub fn until_interrupted(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(interruptible(work));
    runtime.shutdown_background();
    outcome
}

/// Awaits `work`, or drops it at a signal.
pub async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()];
    // Under nohup neither is a terminal, and a hangup has to stay ignored.
    if io::stdout().is_terminal() || io::stderr().is_terminal() {
        kinds.push(SignalKind::hangup());
    }
    let mut signals = kinds.iter().map(|&kind| signal(kind)).collect::<io::Result<Vec<_>>>()?;
    tokio::select! {
        biased;
        (_, which, _) = select_all(signals.iter_mut().map(|it| Box::pin(it.recv()))) => {
            Err(Interrupted(kinds[which]).into())
        }
        outcome = work => outcome,
    }
}

/// Starts `job` on a thread of its own.
pub fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let (sender, outcome) = oneshot::channel();
    std::thread::spawn(move || drop(sender.send(job())));
    async { outcome.await.ok().context("stopped at the panic above; the input may be damaged")? }
}

/// A short queue between two stages of a pipeline, whose end has to be announced.
///
/// A stage that fails only drops its side, so its neighbour never takes a short stream for a whole one. A
/// neighbour on the main thread then waits until that failure ends the command.
pub fn handover<T>() -> (Outbox<T>, Inbox<T>) {
    let (sender, receiver) = mpsc::channel(2);
    (Outbox(sender), Inbox(receiver))
}

/// The sending side of a [`handover`].
pub struct Outbox<T>(mpsc::Sender<Option<T>>);

impl<T> Outbox<T> {
    /// Waits for room, and queues an item.
    pub async fn send(&self, item: T) {
        self.post(Some(item)).await;
    }

    /// Announces the end.
    pub async fn finish(&self) {
        self.post(None).await;
    }

    async fn post(&self, message: Option<T>) {
        if self.0.send(message).await.is_err() {
            pending().await
        }
    }

    /// Sends all the items and then the end, unless the receiver goes first.
    pub fn blocking_send_all(self, items: impl Iterator<Item = Result<T>>) -> Result<()> {
        for message in items.map(|item| item.map(Some)).chain([Ok(None)]) {
            if self.0.blocking_send(message?).is_err() {
                break;
            }
        }
        Ok(())
    }
}

/// The receiving side of a [`handover`].
pub struct Inbox<T>(mpsc::Receiver<Option<T>>);

impl<T> Inbox<T> {
    /// The next item, or `None` at the announced end.
    pub async fn next(&mut self) -> Option<T> {
        match self.0.recv().await {
            Some(message) => message,
            None => pending().await,
        }
    }

    /// The items, as [`Self::next`] gives them.
    pub fn into_stream(self) -> impl Stream<Item = T> {
        stream::unfold(self, |mut inbox| async { Some((inbox.next().await?, inbox)) })
    }

    /// Takes all the items, and returns whether their end was announced.
    pub(crate) fn blocking_for_each(
        mut self,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<bool> {
        while let Some(message) = self.0.blocking_recv() {
            let Some(item) = message else { return Ok(true) };
            take(item)?;
        }
        Ok(false)
    }
}

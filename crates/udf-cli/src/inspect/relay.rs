//! Passes bytes between DBs and a runner, unchanged.
//!
//! Descriptors are not passed on, so the runner declines a shared ring and every frame stays in sight.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy, split};
use udf_calls::Role;
use udf_calls::transport::{Address, LocalListener, LocalStream};

use super::event::{Deed, Event, MessageReader};
use super::report::Report;

pub(super) struct Relay {
    listener: LocalListener,
    runner: PathBuf,
    start: Instant,
}

fn socket_path(address: &Address) -> Result<&Path> {
    match address {
        Address::Unix(path) => Ok(path),
        _ => bail!("only unix: addresses can be relayed, and {address} is not one"),
    }
}

impl Relay {
    pub(super) fn bind(listen: &Address, runner: &Address) -> Result<Self> {
        let runner = socket_path(runner)?.to_owned();
        let listener = LocalListener::bind(socket_path(listen)?)
            .with_context(|| format!("cannot listen on {listen}"))?;
        if runner.canonicalize().ok() == Some(listener.path().canonicalize()?) {
            bail!("--listen and --connect name the same socket");
        }
        Ok(Self { listener, runner, start: Instant::now() })
    }

    pub(super) async fn run(self, report: Report, once: bool) -> Result<()> {
        let (mut count, mut connections) = (0, FuturesUnordered::new());
        loop {
            tokio::select! {
                db = self.listener.accept() => {
                    count += 1;
                    connections.push(self.connect(db?, count, &report));
                }
                Some(outcome) = connections.next() => {
                    if outcome.is_err() || once {
                        return outcome;
                    }
                }
            }
        }
    }

    async fn connect(&self, db: LocalStream, connection: u32, report: &Report) -> Result<()> {
        let runner = LocalStream::connect(&self.runner).await;
        let runner =
            runner.with_context(|| format!("cannot connect to unix:{}", self.runner.display()))?;
        let ((from_db, to_db), (from_runner, to_runner)) = (split(db), split(runner));
        let direction = |sender| Direction { connection, sender, start: self.start, report };
        let upstream = direction(Role::Db).relay(from_db, to_runner);
        tokio::try_join!(upstream, direction(Role::Runner).relay(from_runner, to_db)).map(drop)
    }
}

struct Direction<'a> {
    connection: u32,
    sender: Role,
    start: Instant,
    report: &'a Report,
}

impl Direction<'_> {
    /// A frame is reported before it is passed on, so that no answer is shown ahead of it. A
    /// receiver that has left is reported by the other direction.
    async fn relay(
        self,
        source: impl AsyncRead + Unpin,
        mut target: impl AsyncWrite + Unpin,
    ) -> Result<()> {
        let (mut source, mut messages) = (BufReader::new(source), MessageReader::new());
        loop {
            match messages.read(&mut source).await {
                Ok(Some(message)) => {
                    let bytes = message.bytes.clone();
                    self.report(Deed::Sent(Box::new(message))).await?;
                    target.write_all(&bytes).await.ok();
                }
                Ok(None) => break,
                Err(_) if messages.partial.is_empty() => break,
                Err(error) => {
                    self.report(Deed::Note(format!(
                        "unreadable, so the rest is not shown: {error}"
                    )))
                    .await?;
                    target.write_all(&messages.partial).await.ok();
                    copy(&mut source, &mut target).await.ok();
                    break;
                }
            }
        }
        self.report(Deed::Note("hung up".into())).await?;
        target.shutdown().await.ok();
        Ok(())
    }

    async fn report(&self, deed: Deed) -> Result<()> {
        let Self { connection, sender, .. } = *self;
        self.report.add(Event { connection, sender, time: self.start.elapsed(), deed }).await
    }
}

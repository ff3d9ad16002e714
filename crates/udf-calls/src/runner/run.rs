//! A `Run`, as the runner sees it.

use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker, ready};

use udf_session::Data;
use udf_types::{OutputKind, Shape};
use udf_wire::{DataSchema, IdEncoding, Ids};

use crate::calls::Run;
use crate::declared::Unchecked;
use crate::{CallContext, Cancellation, Client, DataStream, Error, Metadata, Router, Rows};

/// One `Run`. Its parts may move to another thread, and the call keeps its slot until they are dropped.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunCall {
    /// The script, its shape and its columns.
    pub metadata: Metadata,
    /// The rows to run it over.
    pub input: RunInput,
    /// Takes its results.
    pub output: RunOutput,
    /// For callbacks.
    pub db: Client,
    /// Fires when nobody waits for the results any more.
    pub cancellation: Cancellation,
}

/// The input of a `Run`, checked against the declared columns.
#[derive(Debug)]
pub struct RunInput {
    stream: DataStream,
    metadata: Metadata,
    unchecked: Option<Unchecked>,
    has_ended: bool,
    last_group: Arc<OnceLock<Option<u64>>>,
}

/// The output of a `Run`. The call closes when its handler returns.
#[derive(Debug)]
pub struct RunOutput {
    stream: DataStream,
    metadata: Metadata,
    db_takes_ranges: bool,
    is_announced: bool,
    last_group: Arc<OnceLock<Option<u64>>>,
}

impl Router {
    /// Answers `Run`.
    #[must_use]
    pub fn on_run<F, Fut>(self, handler: F) -> Self
    where
        F: Fn(RunCall) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<(), Error>> + Send + 'static,
    {
        self.route(move |Run { metadata }, context| {
            let running =
                metadata.check_runnable().map(|()| handler(RunCall::new(metadata, context)));
            async move { running?.await }
        })
    }
}

impl RunCall {
    fn new(metadata: Metadata, context: CallContext) -> Self {
        let CallContext { caller: db, input, cancellation, .. } = context;
        let (stream, last_group) = (input.into_stream(), Arc::<OnceLock<Option<u64>>>::default());
        let output = RunOutput {
            stream: stream.clone(),
            metadata: metadata.clone(),
            db_takes_ranges: metadata.shape().output == OutputKind::Returns
                || db.has_range_row_ids(),
            is_announced: false,
            last_group: last_group.clone(),
        };
        let input = RunInput {
            stream,
            metadata: metadata.clone(),
            unchecked: None,
            has_ended: false,
            last_group,
        };
        Self { metadata, input, output, db, cancellation }
    }
}

impl RunInput {
    /// The next rows, never none of them, or `None` at the end. Cancel safe.
    pub async fn next(&mut self) -> Result<Option<Rows>, Error> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The next rows if they are already here. A runner sends the output of finished rows and
    /// groups before it waits for more, since some DBs wait for that output first.
    pub fn try_next(&mut self) -> Poll<Result<Option<Rows>, Error>> {
        self.poll_next(&mut Context::from_waker(Waker::noop()))
    }

    /// Polls for the next rows.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Rows>, Error>> {
        self.poll_checked(cx).map_err(|error| {
            // A handler that carries on must not end in success with rows missing.
            self.stream.fail(&error);
            (self.unchecked, self.has_ended) = (None, false);
            error
        })
    }

    fn poll_checked(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Rows>, Error>> {
        let declared = self.metadata.declared_input();
        while self.unchecked.is_none() && !self.has_ended {
            let data = ready!(self.stream.poll_receive(cx))?;
            self.has_ended = data.end;
            self.unchecked = declared.receive(data)?;
        }
        let mut rows = declared.admit_next(&mut self.unchecked)?;
        if let Some(last) = rows.as_mut().filter(|_| self.has_ended && self.unchecked.is_none()) {
            last.ends_group = true;
            self.last_group.get_or_init(|| last.group_ids.last());
        }
        Poll::Ready(Ok(rows))
    }

    /// Has the input resume at a row of an unfinished SET group, even after its end.
    pub fn seek(&mut self, row_id: u64) -> Result<(), Error> {
        self.stream.seek(row_id)?;
        (self.unchecked, self.has_ended) = (None, false);
        Ok(())
    }

    /// Promises not to seek before a row, so that the DB can free what it keeps. A script that
    /// never seeks releases `u64::MAX` before it reads.
    pub fn release(&mut self, row_id: u64) {
        self.stream.release(row_id);
    }
}

impl RunOutput {
    /// Waits for room, and sends results of the declared Arrow types. If it is cancelled, no row
    /// has been sent.
    pub async fn send(&mut self, rows: Rows) -> Result<(), Error> {
        poll_fn(|cx| self.poll_ready(cx)).await?;
        self.start_send(rows)
    }

    /// Polls for room.
    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.stream.poll_demand(cx).map_ok(drop)
    }

    /// Sends results once [`poll_ready`](Self::poll_ready) has found room.
    pub fn start_send(&mut self, rows: Rows) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let is_last = rows.ends_group && self.last_group.get() == Some(&rows.group_ids.last());
        if let Some(call) = self.stream.call().filter(|_| is_last) {
            call.cork();
        }
        let schema = self.unannounced_schema(&rows.row_ids)?;
        self.stream.start_send(Data { schema, batch: Some(rows.into()), ..Data::default() })
    }

    /// The id encodings are fixed for the whole call, and the first rows suggest the cheapest.
    fn unannounced_schema(&mut self, row_ids: &Ids) -> Result<Option<DataSchema>, Error> {
        if std::mem::replace(&mut self.is_announced, true) {
            return Ok(None);
        }
        let (groups, rows) = match self.metadata.shape() {
            Shape::SET_RETURNS => (IdEncoding::Plain, IdEncoding::Plain),
            _ if row_ids.runs().any(|run| run.len > 1 && !run.ascending) => {
                (IdEncoding::Repeated, IdEncoding::Repeated)
            }
            _ if self.db_takes_ranges => (IdEncoding::Repeated, IdEncoding::Ranges),
            _ => (IdEncoding::Repeated, IdEncoding::Plain),
        };
        self.metadata.declared_output().wire_schema(groups, rows).map(Some)
    }
}

/// A direction has a schema even if it has no rows.
impl Drop for RunOutput {
    fn drop(&mut self) {
        if let Ok(Some(schema)) = self.unannounced_schema(&Ids::range(0, 0)) {
            self.stream.start_send(schema.into()).ok();
        }
    }
}

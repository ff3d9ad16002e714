//! A `Run` on a runner without the `end_of_data` extension, which the DB must close by itself.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Sleep, sleep};
use udf_session::Data;
use udf_types::Shape;
use udf_wire::Batch;

use crate::{Error, ErrorCode};

pub(crate) struct SelfClosing {
    /// How long the output may pause after the end of the input.
    patience: Duration,
    deadline: Option<Pin<Box<Sleep>>>,
    needs_marked_end: bool,
    /// Only a row can tell such a runner that the last group has ended, so one is kept in reserve.
    held_row: Option<Batch>,
}

impl SelfClosing {
    pub(crate) fn new(patience: Duration, shape: Option<Shape>) -> Self {
        let needs_marked_end = shape != Some(Shape::SCALAR_RETURNS);
        Self { patience, deadline: None, needs_marked_end, held_row: None }
    }

    /// Holds the last row of an open group back. Returns the row that must go ahead of `data`.
    pub(crate) fn mark_end(&mut self, data: &mut Data) -> Option<Batch> {
        if data.replay_from.is_some() {
            self.held_row = None;
        }
        let Some(batch) = data.batch.as_mut().filter(|batch| batch.rows() > 0) else {
            let last_row = self.held_row.take_if(|_| data.end);
            return last_row.map(|row| Batch { ends_group: true, ..row });
        };
        let earlier_row = self.held_row.take();
        batch.ends_group |= data.end;
        if self.needs_marked_end && !batch.ends_group {
            let last = batch.rows() - 1;
            self.held_row = Some(batch.slice(last, 1));
            *batch = batch.slice(0, last);
        }
        earlier_row
    }

    /// The runner has made progress, or it is not the runner that we wait for.
    pub(crate) fn reset_deadline(&mut self) {
        self.deadline = None;
    }

    pub(crate) fn poll_deadline(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        let patience = self.patience;
        ready!(self.deadline.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(cx));
        let message =
            format_args!("the runner neither sent output nor closed the call for {patience:?}");
        Poll::Ready(Error::new(ErrorCode::Timeout, message))
    }
}

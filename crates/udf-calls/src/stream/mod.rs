//! A call's data stream, whether its other end is across a connection or in this process.

mod batches;
pub(crate) mod pipe;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

pub use batches::{BatchReader, BatchWriter};
use udf_session::{Call, Data, Demand};

use self::pipe::PipeEnd;
use crate::Error;

/// One end of a call's data stream. One task may receive while another sends.
///
/// A peer's call keeps its slot until every clone is dropped.
#[derive(Clone, Debug)]
pub struct DataStream(End);

#[derive(Clone, Debug)]
enum End {
    Remote(Arc<Call>),
    Local(PipeEnd),
}

/// Both kinds of end have the same methods.
macro_rules! on_either_end {
    ($stream:expr, $end:ident => $action:expr) => {
        match &$stream.0 {
            End::Remote($end) => $action,
            End::Local($end) => $action,
        }
    };
}

impl DataStream {
    /// The other end's next data. After the end, the end is repeated.
    pub fn poll_receive(&self, cx: &mut Context<'_>) -> Poll<Result<Data, Error>> {
        on_either_end!(self, end => end.poll_receive(cx))
    }

    /// The other end's next data. Cancel safe.
    pub async fn receive(&self) -> Result<Data, Error> {
        poll_fn(|cx| self.poll_receive(cx)).await
    }

    /// Waits until the other end has room for a batch.
    pub fn poll_demand(&self, cx: &mut Context<'_>) -> Poll<Result<Demand, Error>> {
        on_either_end!(self, end => end.poll_demand(cx))
    }

    /// Queues data without waiting. Each batch should follow a [`Demand`].
    pub fn start_send(&self, data: Data) -> Result<(), Error> {
        on_either_end!(self, end => end.start_send(data))
    }

    /// Waits for room, and queues data. If it is cancelled, nothing has been sent.
    pub async fn send(&self, data: impl Into<Data>) -> Result<(), Error> {
        poll_fn(|cx| self.poll_demand(cx)).await?;
        self.start_send(data.into())
    }

    /// Asks the other end to resume at `row`, and drops all data until it does.
    pub fn seek(&self, row: u64) -> Result<(), Error> {
        on_either_end!(self, end => end.seek(row))
    }

    /// Promises not to seek before `row`.
    pub fn release(&self, row: u64) {
        on_either_end!(self, end => end.release(row));
    }

    /// Fails the call, whatever its handler goes on to do.
    pub(crate) fn fail(&self, error: &Error) {
        match &self.0 {
            End::Remote(call) => call.abort(error.clone()),
            End::Local(pipe) => pipe.fail(|| error.clone()),
        }
    }

    /// Drops the other end's data up to its end, since a call may not succeed before that.
    pub(crate) async fn skip_to_end(&self) -> Result<(), Error> {
        while !self.receive().await?.end {
            self.release(u64::MAX);
        }
        Ok(())
    }

    pub(crate) fn call(&self) -> Option<&Call> {
        match &self.0 {
            End::Remote(call) => Some(call),
            End::Local(_) => None,
        }
    }

    pub(crate) fn pipe(&self) -> Option<&PipeEnd> {
        match &self.0 {
            End::Remote(_) => None,
            End::Local(pipe) => Some(pipe),
        }
    }

    pub(crate) fn remote(call: Arc<Call>) -> Self {
        Self(End::Remote(call))
    }

    pub(crate) fn local(pipe: PipeEnd) -> Self {
        Self(End::Local(pipe))
    }

    /// The stream of a request that has none: it is at its end, and takes no data.
    pub(crate) fn absent() -> Self {
        Self::local(PipeEnd::absent())
    }
}

//! The handle of one call.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use udf_wire::Payload;

use super::shared::Shared;
use crate::{CallId, Data, Demand, Error, Session, Traffic};

/// One call. Dropping it cancels the call unless it is closed or [finishing](Self::finish), and
/// frees its slot.
///
/// Three tasks may wait on a call at once: one to receive, one to send, and one for payloads or
/// the outcome.
pub struct Call {
    shared: Arc<Shared>,
    id: CallId,
    is_forgotten: bool,
}

impl Call {
    pub(super) fn new(shared: Arc<Shared>, id: CallId) -> Self {
        Self { shared, id, is_forgotten: false }
    }

    fn with<T>(&self, action: impl FnOnce(&mut Session, CallId) -> T) -> T {
        self.shared.with(|state| action(&mut state.session, self.id))
    }

    /// The call's stream id.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// The latest value of each payload that the peer has sent.
    pub fn payloads(&self) -> Vec<Payload> {
        self.with(|session, id| session.payloads(id))
    }

    /// Waits until the peer's payloads are `complete`, or the call is closed.
    pub fn poll_payloads(
        &self,
        cx: &mut Context<'_>,
        complete: impl FnOnce(&[Payload]) -> bool,
    ) -> Poll<Vec<Payload>> {
        self.shared.poll_call(
            self.id,
            cx,
            |call| &mut call.reader,
            |session| {
                let payloads = session.payloads(self.id);
                let is_final = complete(&payloads) || session.outcome(self.id).is_ready();
                if is_final { Poll::Ready(payloads) } else { Poll::Pending }
            },
        )
    }

    /// Sends payloads, ahead of any batches that wait.
    pub fn send_payloads(&self, payloads: Vec<Payload>) -> Result<(), Error> {
        self.with(|session, id| session.send_payloads(id, payloads))
    }

    /// Waits until the receiver has room for a batch, or seeks. After the end only a seek counts.
    /// A seek also wakes the tasks that wait for data or for the outcome.
    pub fn poll_demand(&self, cx: &mut Context<'_>) -> Poll<Result<Demand, Error>> {
        self.shared.poll_call(
            self.id,
            cx,
            |call| &mut call.writer,
            |session| session.demand(self.id),
        )
    }

    /// Queues data without waiting. Each batch should follow a [`Demand`].
    pub fn start_send(&self, data: Data) -> Result<(), Error> {
        self.with(|session, id| session.send(id, data))
    }

    /// Waits for room, and queues data. If it is cancelled, nothing has been sent.
    pub async fn send(&self, data: impl Into<Data>) -> Result<(), Error> {
        poll_fn(|cx| self.poll_demand(cx)).await?;
        self.start_send(data.into())
    }

    /// Promises that the call closes at once, so that its last batch can share that frame.
    pub fn cork(&self) {
        self.with(Session::cork);
    }

    /// The peer's next data. After the end, the end is repeated.
    pub fn poll_receive(&self, cx: &mut Context<'_>) -> Poll<Result<Data, Error>> {
        self.shared.poll_call(
            self.id,
            cx,
            |call| &mut call.reader,
            |session| session.receive(self.id),
        )
    }

    /// The peer's next data. Cancel safe.
    pub async fn receive(&self) -> Result<Data, Error> {
        poll_fn(|cx| self.poll_receive(cx)).await
    }

    /// Asks the peer to resume at `row`, and drops all data until it does.
    pub fn seek(&self, row: u64) -> Result<(), Error> {
        self.with(|session, id| session.seek(id, row))
    }

    /// Promises not to seek before `row`.
    pub fn release(&self, row: u64) {
        self.with(|session, id| session.release(id, row));
    }

    /// The earliest of our rows that the peer may still seek to.
    pub fn released_before(&self) -> u64 {
        self.with(|session, id| session.released_before(id))
    }

    /// Closes the call without an error, once its queued data has gone.
    pub fn finish(&self) {
        self.with(Session::finish);
    }

    /// Closes the call with an error, dropping what is queued in both directions.
    pub fn abort(&self, error: Error) {
        self.with(|session, id| session.abort(id, error));
    }

    /// Closes the call with its reply or its failure, and frees the slot in the same step, so that
    /// a peer which sees the close can open another call.
    pub fn close(mut self, reply: Result<Vec<Payload>, Error>) {
        self.is_forgotten = true;
        self.with(|session, id| {
            session.reply(id, reply);
            session.forget(id);
        });
    }

    /// Closes the call like [`close`](Self::close), but keeps its slot until it is dropped.
    pub fn reply(&self, reply: Result<Vec<Payload>, Error>) {
        self.with(|session, id| session.reply(id, reply));
    }

    /// Waits until either end has closed the call. Data may still be waiting after a clean close.
    pub fn poll_closed(&self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.shared.poll_call(
            self.id,
            cx,
            |call| &mut call.watcher,
            |session| session.outcome(self.id),
        )
    }

    /// Waits until either end has closed the call. Cancel safe.
    pub async fn closed(&self) -> Result<(), Error> {
        poll_fn(|cx| self.poll_closed(cx)).await
    }

    /// Has `report` told what the call has moved in all. Data that is queued when this handle is
    /// closed counts too.
    pub fn report_traffic(&self, report: impl FnOnce(Traffic) + Send + 'static) {
        self.shared.with(|state| {
            if let Some(waiters) = state.calls.get_mut(&self.id) {
                waiters.on_removal = Some(Box::new(report));
            }
        });
    }

    /// What the call has moved so far.
    pub fn traffic(&self) -> Traffic {
        self.with(|session, id| session.traffic(id))
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&self.id.0).finish()
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.is_forgotten {
            self.with(Session::forget);
        }
    }
}

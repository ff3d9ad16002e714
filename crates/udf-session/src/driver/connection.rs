//! The handles of a connection.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::PollSemaphore;
use udf_wire::{Name, Payload};

use super::shared::{Shared, Status, Waiters, register};
use super::{Call, Driver};
use crate::{
    Accepted, Config, Error, ErrorCode, MetadataTexts, Opening, Role, Session, Traffic, Transport,
};

/// Opens calls on a connection. When the last clone is dropped, the connection
/// [drains](Self::drain).
pub struct Connection {
    shared: Arc<Shared>,
    owner: Option<Arc<Owner>>,
    slots: PollSemaphore,
    /// What [`poll_ready`](Self::poll_ready) has reserved.
    slot: Option<OwnedSemaphorePermit>,
}

struct Owner(Arc<Shared>);

/// Takes the calls that the peer opens. It does not keep the connection open.
pub struct Acceptor(Arc<Shared>);

/// A call that the peer has opened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Incoming {
    /// Its name.
    pub name: Name,
    /// The payloads that have arrived so far.
    pub payloads: Vec<Payload>,
    /// What the connection held when the call opened.
    pub metadata: MetadataTexts,
    /// The call itself.
    pub call: Call,
}

impl Connection {
    /// Starts a connection. Nothing moves unless the [`Driver`] is polled, in a tokio runtime
    /// that has timers.
    pub fn new(
        role: Role,
        mut transport: Transport,
        mut config: Config,
    ) -> (Self, Acceptor, Driver) {
        config.ring &= transport.ring_carrier().is_some();
        let (max_calls, limits) = (config.max_calls, config.limits);
        let session = Session::new(role, config, tokio::time::Instant::now().into_std());
        let shared = Arc::new(Shared::new(session, max_calls));
        let acceptor = Acceptor(shared.clone());
        let owner = Some(Arc::new(Owner(shared.clone())));
        (Self { owner, ..acceptor.connection() }, acceptor, Driver::new(shared, transport, limits))
    }

    async fn status(&self, is_awaited: impl FnMut(&Status) -> bool) -> Status {
        let mut changes = self.shared.status.subscribe();
        // We hold the sender, so the wait cannot fail.
        changes.wait_for(is_awaited).await.map(|status| status.clone()).unwrap_or_default()
    }

    /// Waits until the DB has been greeted. Cancel safe.
    pub async fn established(&self) -> Result<(), Error> {
        self.status(|status| status.has_started).await;
        self.failure().map_or(Ok(()), Err)
    }

    /// Waits until the transport is closed, and tells whether that was orderly. Cancel safe.
    pub async fn closed(&self) -> Result<(), Error> {
        self.status(|status| status.ending.is_some()).await.ending.unwrap_or(Ok(()))
    }

    /// Why no more calls can be opened, once the connection has begun to close.
    pub fn failure(&self) -> Option<Error> {
        match self.shared.with(|state| state.session.readiness()) {
            Poll::Ready(Err(error)) => Some(error),
            _ => None,
        }
    }

    /// Whether both ends have offered an extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.shared.with(|state| state.session.has_extension(name))
    }

    /// Whether frames have moved to the shared ring. That is settled before the runner answers
    /// the first call.
    pub fn uses_ring(&self) -> bool {
        self.shared.status.borrow().uses_ring
    }

    /// What all calls of this connection have moved so far.
    pub fn traffic(&self) -> Traffic {
        self.shared.with(|state| state.session.total_traffic())
    }

    /// Reserves a slot for this handle's next [`open`](Self::open). Dropping the handle frees it.
    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.slot.is_none() {
            self.slot = ready!(self.slots.poll_acquire(cx));
        }
        let failure = self.shared.slots.is_closed().then(|| self.failure()).flatten();
        Poll::Ready(failure.map_or(Ok(()), |error| Err(error.never_sent())))
    }

    /// Opens a call, in the slot that was reserved or else in a free one.
    pub fn open(&mut self, opening: Opening) -> Result<Call, Error> {
        let slot = self.slot.take().or_else(|| self.shared.slots.clone().try_acquire_owned().ok());
        let Some(slot) = slot else {
            let full =
                || Error::new(ErrorCode::LimitExceeded, "the connection has no free call slot");
            return Err(self.failure().unwrap_or_else(full).never_sent());
        };
        let mut waiters = Some(Waiters { _slot: Some(slot), ..Waiters::default() });
        let id = self.shared.with(|state| {
            let id = state.session.open(opening)?;
            state.calls.extend(waiters.take().map(|waiters| (id, waiters)));
            Ok::<_, Error>(id)
        })?;
        Ok(Call::new(self.shared.clone(), id))
    }

    /// Takes no more calls of the DB, and closes the connection once the open ones are done.
    pub fn drain(&self) {
        self.shared.with(|state| state.session.drain());
    }

    /// Closes the connection now. Every open call fails.
    pub fn close(&self, outcome: Result<(), Error>) {
        self.shared.with(|state| state.session.close(outcome));
    }
}

/// A clone starts without a reserved slot.
impl Clone for Connection {
    fn clone(&self) -> Self {
        let Self { shared, owner, slots, .. } = self;
        Self { shared: shared.clone(), owner: owner.clone(), slots: slots.clone(), slot: None }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("uses_ring", &self.uses_ring()).finish_non_exhaustive()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.with(|state| state.session.drain());
    }
}

impl Acceptor {
    /// A handle to call the peer back with. Like the acceptor, it does not keep the connection open.
    pub fn connection(&self) -> Connection {
        let slots = PollSemaphore::new(self.0.slots.clone());
        Connection { shared: self.0.clone(), owner: None, slots, slot: None }
    }

    /// The peer's next call, or `None` once the connection closes.
    pub fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<Option<Incoming>> {
        let accepted = ready!(self.0.without_stirring(|state| {
            if let Some(accepted) = state.session.accept() {
                state.calls.insert(accepted.id, Waiters::default());
                return Poll::Ready(Some(accepted));
            }
            if let Poll::Ready(Err(_)) = state.session.readiness() {
                return Poll::Ready(None);
            }
            register(&mut state.acceptor, cx);
            Poll::Pending
        }));
        Poll::Ready(accepted.map(|Accepted { id, name, payloads, metadata }| Incoming {
            name,
            payloads,
            metadata,
            call: Call::new(self.0.clone(), id),
        }))
    }

    /// The peer's next call, or `None` once the connection closes. Cancel safe.
    pub async fn accept(&mut self) -> Option<Incoming> {
        std::future::poll_fn(|cx| self.poll_accept(cx)).await
    }
}

//! Counts a server's connections, and tells them when to drain.

use tokio::sync::watch;

#[derive(Default)]
pub(super) struct Connections {
    /// Never sends. It has a receiver for each [`Seat`].
    seats: watch::Sender<()>,
    draining: watch::Sender<bool>,
}

/// A connection holds this until its last job has returned.
pub(super) struct Seat {
    _counted: watch::Receiver<()>,
    draining: watch::Receiver<bool>,
}

impl Connections {
    pub(super) fn count(&self) -> usize {
        self.seats.receiver_count()
    }

    pub(super) fn seat(&self) -> Seat {
        Seat { _counted: self.seats.subscribe(), draining: self.draining.subscribe() }
    }

    /// Resolves when every seat is free.
    pub(super) fn drain(&self) -> impl Future<Output = ()> {
        self.draining.send_replace(true);
        self.seats.closed()
    }
}

impl Seat {
    /// Resolves when the server drains.
    pub(super) fn shutdown(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut draining = self.draining.clone();
        async move { drop(draining.wait_for(|is_draining| *is_draining).await) }
    }
}

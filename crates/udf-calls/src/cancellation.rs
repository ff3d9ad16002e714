//! Tells user code that nobody waits for it any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

use crate::DataStream;

/// Fires when a call's handler is over: the peer cancelled, the connection was lost, or a layer
/// gave up. Work on another thread should look at it now and then.
///
/// The call keeps its slot until every clone is dropped.
#[derive(Clone, Debug)]
pub struct Cancellation(Arc<Signal>);

#[derive(Debug)]
struct Signal {
    has_fired: AtomicBool,
    waiters: Notify,
    _call: DataStream,
}

/// Fires its [`Cancellation`] when it is dropped.
pub(crate) struct Trigger(Arc<Signal>);

impl Cancellation {
    pub(crate) fn new(call: DataStream) -> (Self, Trigger) {
        let signal = Arc::new(Signal {
            has_fired: AtomicBool::new(false),
            waiters: Notify::new(),
            _call: call,
        });
        (Self(signal.clone()), Trigger(signal))
    }

    /// Whether it has fired. This is cheap enough to ask for each row.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.has_fired.load(Ordering::Acquire)
    }

    /// Waits until it fires. Cancel safe.
    pub async fn cancelled(&self) {
        let notified = self.0.waiters.notified();
        if !self.is_cancelled() {
            notified.await;
        }
    }
}

impl Drop for Trigger {
    fn drop(&mut self) {
        self.0.has_fired.store(true, Ordering::Release);
        self.0.waiters.notify_waiters();
    }
}

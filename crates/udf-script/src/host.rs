//! What a script needs of the program that serves it.

use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, Thread};

use crate::Result;

/// The program that serves a script, as the script's thread sees it.
pub trait Host {
    /// Calls `poll` until it is ready, and blocks in between. It fails if the call is cancelled meanwhile.
    ///
    /// `poll` runs user code, which may block, and may come here again.
    fn block_on(&self, poll: &mut dyn FnMut(&mut task::Context<'_>) -> Poll<()>) -> Result<()> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        while poll(&mut task::Context::from_waker(&waker)).is_pending() {
            thread::park();
        }
        // A wait around this one may have lost its wake-up to it.
        waker.wake();
        Ok(())
    }
}

/// A host with no DB behind it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standalone;

impl Host for Standalone {}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

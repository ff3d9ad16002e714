//! Caps on the memory that a peer can make us hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Error;

/// A cap on bytes that are held over a whole connection.
#[derive(Debug)]
pub(crate) struct Budget {
    used: Arc<AtomicU64>,
    cap: u64,
    holds: &'static str,
}

/// Bytes taken from a [`Budget`]. Dropping gives them back, so no way of ending a call leaks them.
#[derive(Debug)]
pub(crate) struct Charge {
    used: Arc<AtomicU64>,
    bytes: u64,
}

impl Budget {
    pub(crate) fn new(cap: u64, holds: &'static str) -> Self {
        Self { used: Arc::default(), cap, holds }
    }

    pub(crate) fn charge(&self, bytes: u64) -> Result<Charge, Error> {
        let Self { cap, holds, .. } = self;
        let add = |used: u64| used.checked_add(bytes).filter(|total| total <= cap);
        match self.used.try_update(Relaxed, Relaxed, add) {
            Ok(_) => Ok(Charge { used: self.used.clone(), bytes }),
            Err(used) => Err(Error::limit(format_args!(
                "the connection holds {used} bytes of {holds}, and {bytes} more would pass the limit of {cap}"
            ))),
        }
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }
}

impl Charge {
    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

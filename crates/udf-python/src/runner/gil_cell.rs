//! A lock that costs no atomic operation, for state that each row touches several times.

use std::cell::{Cell, RefCell, RefMut};
use std::time::Duration;

use pyo3::Python;

pub(super) struct GilCell<T> {
    value: RefCell<T>,
    /// The thread that called [`lock`](Self::lock) last.
    holder: Cell<usize>,
}

// SAFETY: the borrow flag and the holder are only touched with the GIL, which the module declares that it needs.
// Locking takes a token, and the guard is not `Send`, so it cannot be dropped within `Python::detach`.
#[allow(unsafe_code)]
unsafe impl<T: Send> Sync for GilCell<T> {}

impl<T> GilCell<T> {
    pub(super) fn new(value: T) -> Self {
        Self { value: RefCell::new(value), holder: Cell::new(0) }
    }

    /// No Python code may run while the guard lives.
    #[inline]
    pub(super) fn try_lock(&self, _: Python<'_>) -> Option<RefMut<'_, T>> {
        self.value.try_borrow_mut().ok()
    }

    /// `None` if this thread holds the lock already, and so would wait for ever.
    #[inline]
    pub(super) fn lock(&self, py: Python<'_>) -> Option<RefMut<'_, T>> {
        let thread = this_thread();
        loop {
            match self.try_lock(py) {
                Some(guard) => {
                    self.holder.set(thread);
                    return Some(guard);
                }
                None if self.holder.get() == thread => return None,
                None => let_holder_run(py),
            }
        }
    }
}

/// Unlike a `ThreadId`, an address takes no atomic operation to get.
#[inline]
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// The holder is another of the script's threads, which waits for the DB.
#[cold]
fn let_holder_run(py: Python<'_>) {
    py.detach(|| std::thread::sleep(Duration::from_micros(200)));
}

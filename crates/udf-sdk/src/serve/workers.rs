//! Running user code, which may block.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use udf_calls::{Error, ErrorCode};

use super::crew::{Crew, Job, Shift};
use super::pool;

/// Runs code that may block, without holding up the connection or its other calls.
///
/// A [`Server`](super::Server) makes one for each connection. The default belongs to no
/// connection, works in any runtime, and costs a hop between threads for each wait.
#[derive(Clone, Default)]
pub struct Workers(Option<Arc<Crew>>);

/// Lets a job wait for futures.
pub struct Waiter {
    shift: Option<Shift>,
    pool: &'static Handle,
}

#[derive(Default)]
struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.notify_one();
    }
}

impl Workers {
    pub(super) fn of(crew: Arc<Crew>) -> Self {
        Self(Some(crew))
    }

    /// Runs a job on a thread where it may block for as long as it likes.
    ///
    /// A panic becomes a `script_error` with its message. A process runs at most 4,096 jobs at
    /// once, and refuses more with `limit_exceeded`, as it does if the system has no thread to give.
    /// Dropping the future does not stop a job that has begun.
    pub fn run<T, F>(&self, job: F) -> impl Future<Output = Result<T, Error>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Waiter) -> T + Send + 'static,
    {
        let crew = self.0.clone();
        async move {
            let (pool, permit) = (pool::handle()?, pool::reserve_job()?);
            let (sender, outcome) = oneshot::channel();
            let job: Job = Box::new(move |shift| {
                let waiter = Waiter { shift, pool };
                // An unwanted job or result is dropped here, and that is user code too.
                let _ = catch_unwind(AssertUnwindSafe(|| {
                    if !sender.is_closed() {
                        let outcome = catch_unwind(AssertUnwindSafe(|| job(&waiter)));
                        drop(permit);
                        let _ = sender.send(outcome.map_err(|panic| panic_error(&*panic)));
                    }
                }));
            });
            match crew {
                Some(crew) => crew.submit(job),
                None => drop(pool::start(pool, || job(None))),
            }
            // A job is dropped unanswered only if it gets no thread.
            let message =
                "the runner cannot start a thread for the call: it is out of memory or threads";
            outcome.await.map_err(|_| Error::new(ErrorCode::LimitExceeded, message))?
        }
    }
}

fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Error::new(ErrorCode::ScriptError, format_args!("the script panicked: {text}"))
}

impl Waiter {
    /// Blocks the job until a future is ready. The future may use tokio's timers, sockets and
    /// tasks, and may itself block.
    pub fn wait<F: Future>(&self, future: F) -> F::Output {
        let _context = self.pool.enter();
        let mut future = pin!(future);
        let signal = Arc::<Signal>::default();
        let waker = Waker::from(signal.clone());
        loop {
            // Polled outside any runtime's `block_on`, where it could keep the standby out.
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            match &self.shift {
                Some(shift) => shift.drive_until(signal.0.notified()),
                None => self.pool.block_on(signal.0.notified()),
            }
        }
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").finish_non_exhaustive()
    }
}

impl fmt::Debug for Waiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waiter").finish_non_exhaustive()
    }
}

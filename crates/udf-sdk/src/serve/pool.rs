//! The threads of user code, which all connections share.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit};
use udf_calls::{Error, ErrorCode};

const MAX_JOBS: usize = 4096;
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;
const IDLE_THREAD_LIFE: Duration = Duration::from_secs(1);
/// These only serve the timers, sockets and tasks that user code starts.
const TASK_THREADS: usize = 2;

static JOBS: Semaphore = Semaphore::const_new(MAX_JOBS);

/// Jobs see this runtime and not their connection's, so a task that they spawn cannot block the
/// connection, and a client that they keep in a static outlives it.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .enable_all()
        .worker_threads(TASK_THREADS)
        // `MAX_JOBS` is the limit. A job must never queue behind blocked ones.
        .max_blocking_threads(16 * MAX_JOBS)
        .thread_name("udf-worker")
        .thread_stack_size(STACK_BYTES)
        .thread_keep_alive(IDLE_THREAD_LIFE)
        .build()
});

pub(super) fn handle() -> Result<&'static Handle, Error> {
    RUNTIME.as_ref().map(Runtime::handle).map_err(|error| {
        Error::new(ErrorCode::Unavailable, format_args!("cannot start the workers: {error}"))
    })
}

pub(super) fn reserve_job() -> Result<SemaphorePermit<'static>, Error> {
    JOBS.try_acquire().map_err(|_| {
        let message = format!("the runner is at its limit of {MAX_JOBS} running calls");
        Error::new(ErrorCode::LimitExceeded, message)
    })
}

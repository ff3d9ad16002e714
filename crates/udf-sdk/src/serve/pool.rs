//! The threads of user code, which all connections share.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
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
static SPARE: Mutex<Spare> = Mutex::new(Spare { threads: 0, work: VecDeque::new() });
static WORK_HAS_COME: Condvar = Condvar::new();

/// The idle threads, and the work that has been promised to as many of them.
struct Spare {
    threads: usize,
    work: VecDeque<Box<dyn FnOnce() + Send>>,
}

/// Jobs see this runtime and not their connection's, so a task that they spawn cannot block the
/// connection, and a client that they keep in a static outlives it.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .enable_all()
        .worker_threads(TASK_THREADS)
        .thread_name("udf-task")
        .thread_stack_size(STACK_BYTES)
        .build()
});

pub(super) fn handle() -> Result<&'static Handle, Error> {
    RUNTIME.as_ref().map(Runtime::handle).map_err(|error| {
        Error::new(ErrorCode::Unavailable, format_args!("cannot start the workers: {error}"))
    })
}

/// Gives `work` a thread at once, or drops it. Where the system has no more threads, tokio's
/// `spawn_blocking` would panic, or queue it behind jobs that may never return.
pub(super) fn start(
    pool: &'static Handle,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    let mut spare = SPARE.lock();
    if spare.threads > spare.work.len() {
        spare.work.push_back(Box::new(work));
        WORK_HAS_COME.notify_one();
        return Ok(());
    }
    drop(spare);
    let thread = std::thread::Builder::new().name("udf-worker".into()).stack_size(STACK_BYTES);
    let serve = move || {
        let _context = pool.enter();
        work();
        std::iter::from_fn(await_work).for_each(|work| work());
    };
    thread.spawn(serve).map(drop)
}

fn await_work() -> Option<Box<dyn FnOnce() + Send>> {
    let mut spare = SPARE.lock();
    spare.threads += 1;
    WORK_HAS_COME.wait_while_for(&mut spare, |spare| spare.work.is_empty(), IDLE_THREAD_LIFE);
    spare.threads -= 1;
    spare.work.pop_front()
}

pub(super) fn reserve_job() -> Result<SemaphorePermit<'static>, Error> {
    JOBS.try_acquire().map_err(|_| {
        let message = format!("the runner is at its limit of {MAX_JOBS} running calls");
        Error::new(ErrorCode::LimitExceeded, message)
    })
}

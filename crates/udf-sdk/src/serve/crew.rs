//! Decides which thread drives a connection.
//!
//! A current-thread runtime is driven by whichever thread is inside its `block_on`. Three kinds of
//! thread go there, and each gives way to those before it:
//!
//! 1. A job that waits. What it waits for then reaches it with no hop.
//! 2. The receptionist: a thread that has finished a job, and will run the next one itself.
//! 3. The standby, when nobody else has driven for [`STANDBY_DELAY`]. It never runs a job.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::runtime::{Handle, Runtime};

use super::pool;

const STANDBY_DELAY: Duration = Duration::from_millis(1);
/// A short job has ended by then, if its thread has found a free processor.
const SHORT_JOB: Duration = Duration::from_micros(30);
const MAX_COURTESY: Duration = Duration::from_micros(500);

pub(super) type Job = Box<dyn FnOnce(Option<Shift>) + Send>;

/// The threads of one connection. It outlives the runtime, whose own tasks refer to it.
pub(super) struct Crew {
    roster: Mutex<Roster>,
    alarm: Condvar,
    job_has_ended: Condvar,
    runtime: Weak<Runtime>,
    pool: &'static Handle,
}

/// A thread's hold on a connection's runtime.
#[derive(Clone)]
pub(super) struct Shift {
    crew: Arc<Crew>,
    runtime: Arc<Runtime>,
}

#[derive(Default)]
struct Roster {
    /// Left for the receptionist, who runs short jobs in a row. They get threads of their own as
    /// soon as a job waits or the standby takes over.
    queue: VecDeque<Job>,
    unfinished_jobs: usize,
    waiting_jobs: usize,
    /// When a job was given a thread, until one has ended or another has made way.
    newcomer_since: Option<Instant>,
    receptionist: Option<Waker>,
    standby: Standby,
    /// How often a thread has stopped driving.
    departures: u64,
    is_closed: bool,
}

#[derive(Default)]
enum Standby {
    #[default]
    Watching,
    /// Another thread has driven for a while, perhaps idly, and raises the alarm when it stops.
    Asleep,
    Driving(Waker),
}

impl Roster {
    fn is_driven(&self) -> bool {
        self.waiting_jobs > 0 || self.receptionist.is_some()
    }

    fn is_finished(&self) -> bool {
        self.is_closed && self.unfinished_jobs == 0
    }

    fn relieve_standby(&mut self) {
        if let Standby::Driving(waker) = &self.standby {
            waker.wake_by_ref();
            self.standby = Standby::Watching;
        }
    }

    fn wake_receptionist(&self) {
        self.receptionist.iter().for_each(Waker::wake_by_ref);
    }
}

impl Crew {
    pub(super) fn submit(self: &Arc<Self>, job: Job) {
        let mut roster = self.roster.lock();
        roster.unfinished_jobs += 1;
        if roster.receptionist.is_some() && roster.waiting_jobs == 0 {
            roster.queue.push_back(job);
            roster.wake_receptionist();
        } else {
            self.start_thread(job, &mut roster);
        }
    }

    fn start_thread(self: &Arc<Self>, job: Job, roster: &mut Roster) {
        let crew = self.clone();
        let started = pool::start(self.pool, move || match crew.runtime.upgrade() {
            Some(runtime) => Shift { crew, runtime }.work(job),
            None => job(None),
        });
        if started.is_ok() {
            roster.newcomer_since.get_or_insert_with(Instant::now);
        } else {
            roster.unfinished_jobs -= 1;
            self.dismiss_if_finished(roster);
        }
    }

    /// A stream can keep every processor busy, and the system would then let a new job wait for
    /// milliseconds. So a job that is about to go on first sleeps until the new one has ended.
    fn make_way(&self, roster: &mut MutexGuard<'_, Roster>) {
        if roster.newcomer_since.take_if(|since| since.elapsed() >= SHORT_JOB).is_some() {
            self.job_has_ended.wait_for(roster, MAX_COURTESY);
        }
    }

    fn disperse_queue(self: &Arc<Self>, roster: &mut Roster) {
        while let Some(job) = roster.queue.pop_front() {
            self.start_thread(job, roster);
        }
    }

    fn note_departure(&self, roster: &mut Roster) {
        roster.departures += 1;
        if matches!(roster.standby, Standby::Asleep) && !roster.is_driven() {
            roster.standby = Standby::Watching;
            self.alarm.notify_one();
        }
    }

    fn dismiss_if_finished(&self, roster: &mut Roster) {
        if roster.is_finished() {
            roster.wake_receptionist();
            roster.relieve_standby();
            self.alarm.notify_one();
        }
    }
}

impl Shift {
    pub(super) fn new(runtime: Runtime, pool: &'static Handle) -> Self {
        let runtime = Arc::new(runtime);
        let (roster, alarm, job_has_ended) = Default::default();
        let crew = Crew { roster, alarm, job_has_ended, runtime: Arc::downgrade(&runtime), pool };
        Self { crew: Arc::new(crew), runtime }
    }

    pub(super) fn crew(&self) -> Arc<Crew> {
        self.crew.clone()
    }

    /// Makes this thread the standby, until the connection and all its jobs have ended.
    pub(super) fn stand_by(self, connection: impl Future<Output = ()> + Send + 'static) {
        let (crew, connection) = (self.crew(), self.runtime.spawn(connection));
        self.runtime.spawn(async move {
            // A panic has been printed, and ends this connection alone.
            let _ = connection.await;
            let mut roster = crew.roster.lock();
            roster.is_closed = true;
            crew.dismiss_if_finished(&mut roster);
        });
        self.drive_until_relieved();
        while self.watch() {
            self.drive_until_relieved();
        }
    }

    /// Waits until the connection is neglected. Returns false when it is finished instead.
    fn watch(&self) -> bool {
        let mut roster = self.crew.roster.lock();
        while !roster.is_finished() {
            let departures = roster.departures;
            self.crew.alarm.wait_for(&mut roster, STANDBY_DELAY);
            if roster.departures != departures || roster.is_finished() {
                continue;
            }
            if !roster.is_driven() {
                return true;
            }
            roster.standby = Standby::Asleep;
            self.crew.alarm.wait(&mut roster);
        }
        false
    }

    fn drive_until_relieved(&self) {
        let mut has_begun = false;
        self.runtime.block_on(poll_fn(|cx| {
            let mut roster = self.crew.roster.lock();
            let is_relieved = has_begun && !matches!(roster.standby, Standby::Driving(_));
            if is_relieved || roster.is_driven() || roster.is_finished() {
                return Poll::Ready(());
            }
            has_begun = true;
            roster.standby = Standby::Driving(cx.waker().clone());
            self.crew.disperse_queue(&mut roster);
            Poll::Pending
        }));
    }

    fn work(self, first: Job) {
        let mut next = Some(first);
        while let Some(job) = next {
            job(Some(self.clone()));
            next = self.next_job();
        }
    }

    /// Drives the connection until a job arrives, unless another thread does so.
    fn next_job(&self) -> Option<Job> {
        let mut roster = self.crew.roster.lock();
        roster.unfinished_jobs -= 1;
        roster.newcomer_since = None;
        self.crew.job_has_ended.notify_all();
        self.crew.dismiss_if_finished(&mut roster);
        if !roster.queue.is_empty() || roster.is_driven() || roster.is_finished() {
            return roster.queue.pop_front();
        }
        roster.receptionist = Some(Waker::noop().clone());
        roster.relieve_standby();
        drop(roster);

        self.runtime.block_on(poll_fn(|cx| {
            let mut roster = self.crew.roster.lock();
            let job = roster.queue.pop_front();
            if job.is_none() && roster.waiting_jobs == 0 && !roster.is_finished() {
                roster.receptionist = Some(cx.waker().clone());
                return Poll::Pending;
            }
            roster.receptionist = None;
            self.crew.note_departure(&mut roster);
            Poll::Ready(job)
        }))
    }

    /// Drives the connection for a job until `signal`, which runs no user code, is ready.
    pub(super) fn drive_until(&self, signal: impl Future<Output = ()>) {
        let mut signal = std::pin::pin!(signal);
        let mut has_begun = false;
        self.runtime.block_on(poll_fn(|cx| {
            let progress = signal.as_mut().poll(cx);
            // A signal that is ready at once drives nothing, and must not reassure the standby.
            if progress.is_pending() && !std::mem::replace(&mut has_begun, true) {
                let mut roster = self.crew.roster.lock();
                roster.waiting_jobs += 1;
                roster.relieve_standby();
                roster.wake_receptionist();
                self.crew.disperse_queue(&mut roster);
            }
            progress
        }));
        if has_begun {
            let mut roster = self.crew.roster.lock();
            if roster.unfinished_jobs > roster.waiting_jobs {
                self.crew.make_way(&mut roster);
            }
            roster.waiting_jobs -= 1;
            self.crew.note_departure(&mut roster);
        }
    }
}

//! Carries a call's data between its opener and a service in the same process.
//!
//! A request holds one end, so data passes through any stack of layers without their help.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use udf_session::{Data, Demand};

use crate::{Error, ErrorCode};

#[derive(Clone)]
pub(crate) struct PipeEnd {
    pipe: Arc<Mutex<Pipe>>,
    /// The lane that this end receives from. It sends into the other.
    incoming: usize,
}

#[derive(Default)]
struct Pipe {
    lanes: [Lane; 2],
    failure: Option<Error>,
    serves_seeks: bool,
    is_satisfied: bool,
    poller: Poller,
}

const TO_SERVICE: usize = 0;
const TO_OPENER: usize = 1;

#[derive(Default)]
struct Lane {
    queue: VecDeque<Data>,
    has_ended: bool,
    has_taken_data: bool,
    has_delivered_data: bool,
    unanswered_seek: Option<u64>,
    released_before: u64,
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

/// The opener's task usually polls both ends. While it does, waking it through the scheduler
/// would only cost time, so it is told to look again instead.
#[derive(Default)]
struct Poller {
    task: Option<Waker>,
    is_polling: bool,
    must_look_again: bool,
}

impl Poller {
    fn outsider(&mut self, waiter: Option<Waker>) -> Option<Waker> {
        let waiter = waiter?;
        let is_poller =
            self.is_polling && self.task.as_ref().is_some_and(|task| task.will_wake(&waiter));
        self.must_look_again |= is_poller;
        (!is_poller).then_some(waiter)
    }
}

impl PipeEnd {
    /// The opener's end and the service's.
    pub(crate) fn pair(serves_seeks: bool) -> (Self, Self) {
        let pipe = Arc::new(Mutex::new(Pipe { serves_seeks, ..Pipe::default() }));
        (Self { pipe: pipe.clone(), incoming: TO_OPENER }, Self { pipe, incoming: TO_SERVICE })
    }

    pub(crate) fn absent() -> Self {
        let (_, end) = Self::pair(false);
        end.pipe.lock().lanes.iter_mut().for_each(|lane| lane.has_ended = true);
        end
    }

    /// Runs `action` on a lane of a working pipe, and wakes whom it returns.
    fn with<T>(
        &self,
        lane: usize,
        action: impl FnOnce(&mut Lane) -> (T, Option<Waker>),
    ) -> Result<T, Error> {
        let mut pipe = self.pipe.lock();
        if let Some(failure) = &pipe.failure {
            return Err(failure.clone());
        }
        let (result, waiter) = action(&mut pipe.lanes[lane]);
        let waiter = pipe.poller.outsider(waiter);
        drop(pipe);
        waiter.into_iter().for_each(Waker::wake);
        Ok(result)
    }

    fn outgoing(&self) -> usize {
        1 - self.incoming
    }

    pub(crate) fn poll_receive(&self, cx: &mut Context<'_>) -> Poll<Result<Data, Error>> {
        let received = self.with(self.incoming, |lane| match lane.queue.pop_front() {
            Some(data) => {
                lane.has_delivered_data = true;
                (Poll::Ready(data), lane.sender.take())
            }
            None if lane.has_ended => (Poll::Ready(Data::END), None),
            None => (wait(&mut lane.receiver, cx), None),
        });
        received?.map(Ok)
    }

    pub(crate) fn poll_demand(&self, cx: &mut Context<'_>) -> Poll<Result<Demand, Error>> {
        let is_opener = self.incoming == TO_OPENER;
        let demand = self.with(self.outgoing(), |lane| {
            let has_room = lane.queue.iter().all(|data| data.batch.is_none());
            // Past its end the opener waits for a seek, and the service is told of its mistake.
            let demand = match lane.unanswered_seek {
                Some(row) => Poll::Ready(Demand::Replay(row)),
                None if has_room && !(lane.has_ended && is_opener) => Poll::Ready(Demand::More),
                None => wait(&mut lane.sender, cx),
            };
            // The opener may now wait for its input, and must still learn of a seek.
            if is_opener {
                register(&mut lane.sender, cx);
            }
            (demand, None)
        });
        demand?.map(Ok)
    }

    pub(crate) fn start_send(&self, mut data: Data) -> Result<(), Error> {
        self.with(self.outgoing(), |lane| {
            if lane.unanswered_seek.is_some() && lane.unanswered_seek != data.replay_from.take() {
                return (Ok(()), None);
            }
            (lane.unanswered_seek, lane.has_taken_data) = (None, true);
            if lane.has_ended && data.batch.is_some() {
                let message = "a batch was sent after the end of the call's data";
                return (Err(Error::new(ErrorCode::Internal, message)), None);
            }
            lane.has_ended |= data.end;
            data.batch.take_if(|batch| batch.rows() == 0);
            // Parts that belong together stay together, so that they can share a frame.
            match lane.queue.back_mut() {
                Some(last)
                    if data.schema.is_none() && (last.batch.is_none() || data.batch.is_none()) =>
                {
                    last.batch = last.batch.take().or(data.batch);
                    last.end |= data.end;
                }
                _ if data.schema.is_some() || data.batch.is_some() => lane.queue.push_back(data),
                _ => {}
            }
            (Ok(()), lane.receiver.take())
        })?
    }

    pub(crate) fn seek(&self, row: u64) -> Result<(), Error> {
        if !self.serves_seeks() {
            return Err(Error::new(ErrorCode::SeekUnavailable, "this data cannot be replayed"));
        }
        self.with(self.incoming, |lane| {
            lane.queue.retain(|data| data.schema.is_some());
            lane.queue.iter_mut().for_each(|data| (data.batch, data.end) = (None, false));
            (lane.unanswered_seek, lane.has_ended) = (Some(row), false);
            ((), lane.sender.take())
        })
    }

    pub(crate) fn release(&self, row: u64) {
        let lane = &mut self.pipe.lock().lanes[self.incoming];
        lane.released_before = lane.released_before.max(row);
    }

    /// A release does not undo the seek that came before it.
    pub(crate) fn released_before(&self) -> u64 {
        let lane = &self.pipe.lock().lanes[self.outgoing()];
        lane.released_before.min(lane.unanswered_seek.unwrap_or(u64::MAX))
    }

    pub(crate) fn serves_seeks(&self) -> bool {
        self.pipe.lock().serves_seeks
    }

    /// Whether a service has taken or given data, after which the request cannot be repeated.
    pub(crate) fn was_used_by_service(&self) -> bool {
        let lanes = &self.pipe.lock().lanes;
        lanes[TO_SERVICE].has_delivered_data || lanes[TO_OPENER].has_taken_data
    }

    /// The opener has all the output that it expects.
    pub(crate) fn satisfy(&self) {
        self.pipe.lock().is_satisfied = true;
    }

    /// Whether the opener has all that it expects, or why it has given up.
    pub(crate) fn is_satisfied(&self) -> Result<bool, Error> {
        let pipe = self.pipe.lock();
        pipe.failure.clone().map_or(Ok(pipe.is_satisfied), Err)
    }

    /// Fails both ends from now on.
    pub(crate) fn fail(&self, error: impl FnOnce() -> Error) {
        let mut pipe = self.pipe.lock();
        pipe.failure.get_or_insert_with(error);
        let waiters = pipe.lanes.each_mut().map(|lane| [lane.receiver.take(), lane.sender.take()]);
        let waiters = waiters.map(|pair| pair.map(|waiter| pipe.poller.outsider(waiter)));
        drop(pipe);
        waiters.into_iter().flatten().flatten().for_each(Waker::wake);
    }

    /// Whether the other end still exists.
    pub(crate) fn is_connected(&self) -> bool {
        Arc::strong_count(&self.pipe) > 1
    }

    /// Runs `poll`, which polls both ends. Also returns whether it should be run again.
    pub(crate) fn polling<T>(
        &self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> T,
    ) -> (T, bool) {
        {
            let poller = &mut self.pipe.lock().poller;
            register(&mut poller.task, cx);
            (poller.is_polling, poller.must_look_again) = (true, false);
        }
        let result = poll(cx);
        let poller = &mut self.pipe.lock().poller;
        poller.is_polling = false;
        (result, poller.must_look_again)
    }
}

fn register(place: &mut Option<Waker>, cx: &Context<'_>) {
    place.get_or_insert_with(|| cx.waker().clone()).clone_from(cx.waker());
}

fn wait<T>(place: &mut Option<Waker>, cx: &Context<'_>) -> Poll<T> {
    register(place, cx);
    Poll::Pending
}

impl fmt::Debug for PipeEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipeEnd").finish_non_exhaustive()
    }
}

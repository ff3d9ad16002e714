//! A byte stream in each direction through one memfd.
//!
//! The file is a header of 4,096 bytes, the data that goes to the runner, and as much data that
//! goes to the DB. A direction's capacity is a power of two from 4 KiB to 16 MiB. The header has
//! four native `u64` for each direction, 128 bytes apart, at offset 0 for the first and 512 for
//! the second:
//!
//! 1. how many bytes have ever been written,
//! 2. whether the writer sleeps,
//! 3. how many bytes have ever been read,
//! 4. whether the reader sleeps.
//!
//! An end that raises its count and finds the other asleep clears that flag, and sends one byte on
//! the socket.

mod lane;
mod memory;
mod stores;

use std::io::{self, ErrorKind, IoSlice};
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll, ready};

use lane::{Direction, End, Lane};
use memory::SharedMemory;
pub(super) use memory::is_memory;

use super::patience::Patience;
use super::socket::Socket;

/// The data of both directions together.
const DATA_BYTES: usize = 2 << 20;
const ACCEPTED_DATA_BYTES: RangeInclusive<usize> = 8 << 10..=32 << 20;

/// One task must poll both directions, since they share the socket's wake-ups.
#[derive(Debug)]
pub(super) struct Ring {
    memory: SharedMemory,
    /// Indexed by [`End`].
    lanes: [Lane; 2],
    patience: Patience,
    has_peer_left: bool,
}

impl Ring {
    /// The DB's end of a new ring, and the file for the runner.
    pub(super) fn create() -> io::Result<(Self, OwnedFd)> {
        let file = memory::create_file(DATA_BYTES)?;
        Ok((Self::map(file.as_fd(), Direction::ToRunner, Direction::ToDb)?, file))
    }

    /// The runner's end.
    pub(super) fn join(file: BorrowedFd<'_>) -> io::Result<Self> {
        Self::map(file, Direction::ToDb, Direction::ToRunner)
    }

    fn map(file: BorrowedFd<'_>, outgoing: Direction, incoming: Direction) -> io::Result<Self> {
        let memory = SharedMemory::map(file, ACCEPTED_DATA_BYTES)?;
        let lanes =
            [Lane::new(&memory, outgoing, End::Writer), Lane::new(&memory, incoming, End::Reader)];
        Ok(Self { memory, lanes, patience: Patience::default(), has_peer_left: false })
    }

    /// Reads nothing only when the peer has left and all that it wrote has been read.
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        socket: &Socket,
        target: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_ready(cx, socket, End::Reader))?;
        let lane = &mut self.lanes[End::Reader as usize];
        Poll::Ready(Ok(lane.read(&self.memory, target, || socket.wake_peer())))
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        socket: &Socket,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_ready(cx, socket, End::Writer))?;
        if self.has_peer_left {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let lane = &mut self.lanes[End::Writer as usize];
        Poll::Ready(Ok(lane.write(&self.memory, slices, || socket.wake_peer())))
    }

    /// Watches a stalled ring for a moment, until it moves or `has_news`.
    pub(super) fn linger(&mut self, has_output: bool, has_news: &dyn Fn() -> bool) {
        let [writer, reader] = &mut self.lanes;
        let must_wait = |lane: &mut Lane| matches!(lane.is_ready(&self.memory), Ok(false));
        self.patience
            .linger(|| !has_news() && must_wait(reader) && (!has_output || must_wait(writer)));
    }

    /// Waits until an end can move, or the peer has left.
    fn poll_ready(
        &mut self,
        cx: &mut Context<'_>,
        socket: &Socket,
        end: End,
    ) -> Poll<io::Result<()>> {
        let lane = &mut self.lanes[end as usize];
        if !lane.is_ready(&self.memory)? && !self.has_peer_left {
            if self.patience.poll_again(cx) {
                return Poll::Pending;
            }
            lane.fall_asleep(&self.memory);
            if !lane.is_ready(&self.memory)? {
                return self.sleep(cx, socket);
            }
        }
        self.patience.renew();
        self.lanes.iter_mut().for_each(|lane| lane.stay_awake(&self.memory));
        Poll::Ready(Ok(()))
    }

    /// Never ready: a wake-up may be meant for either direction, so the task looks at both again.
    fn sleep(&mut self, cx: &mut Context<'_>, socket: &Socket) -> Poll<io::Result<()>> {
        self.has_peer_left = match ready!(socket.poll_wake_ups(cx)) {
            Ok(count) => count == 0,
            // The peer left with wake-ups unread.
            Err(error) if error.kind() == ErrorKind::ConnectionReset => true,
            Err(error) => return Poll::Ready(Err(error)),
        };
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

//! A Unix socket that can carry a descriptor beside its bytes.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll, ready};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::net::UnixStream;

use super::patience::Patience;

/// Room for a batch of the usual size. The kernel lowers it to its own limit.
const SEND_BUFFER_BYTES: usize = 1 << 20;
const ONE_DESCRIPTOR: usize = rustix::cmsg_space!(ScmRights(1));

#[derive(Debug)]
pub(super) struct Socket {
    stream: UnixStream,
    patience: Patience,
}

impl Socket {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        rustix::net::sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER_BYTES)?;
        Ok(Self { stream, patience: Patience::default() })
    }

    pub(super) fn into_std(self) -> io::Result<std::os::unix::net::UnixStream> {
        self.stream.into_std()
    }

    /// Reads bytes, and hands over each descriptor that came with them.
    pub(super) fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        target: &mut [u8],
        on_descriptor: impl FnMut(OwnedFd),
    ) -> Poll<io::Result<usize>> {
        let received = self.poll_bytes(cx, target, on_descriptor);
        self.patiently(cx, received)
    }

    /// Sleeps until the peer sends wake-ups, and returns their number.
    pub(super) fn poll_wake_ups(&self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.poll_bytes(cx, &mut [0; 256], drop)
    }

    fn poll_bytes(
        &self,
        cx: &mut Context<'_>,
        target: &mut [u8],
        mut on_descriptor: impl FnMut(OwnedFd),
    ) -> Poll<io::Result<usize>> {
        self.poll_io(cx, Interest::READABLE, |socket| {
            // The kernel closes the descriptors that do not fit.
            let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let (room, target) = (target.len(), &mut [IoSliceMut::new(target)]);
            let received =
                rustix::net::recvmsg(socket, target, &mut control, RecvFlags::CMSG_CLOEXEC)?;
            // A read also stops short at descriptors, with more bytes behind them.
            let mut is_exhausted = (1..room).contains(&received.bytes)
                && !received.flags.contains(ReturnFlags::CTRUNC);
            for message in control.drain() {
                is_exhausted = false;
                if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                    descriptors.for_each(&mut on_descriptor);
                }
            }
            Ok(Moved { bytes: received.bytes, is_exhausted })
        })
    }

    /// Writes bytes. The descriptor has gone if any of them have.
    pub(super) fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
        descriptor: Option<BorrowedFd<'_>>,
    ) -> Poll<io::Result<usize>> {
        let sent = self.poll_io(cx, Interest::WRITABLE, |socket| {
            let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if descriptor.is_some() {
                control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
            }
            let bytes = rustix::net::sendmsg(socket, slices, &mut control, SendFlags::NOSIGNAL)?;
            Ok(Moved { bytes, is_exhausted: false })
        });
        self.patiently(cx, sent)
    }

    /// Gives up the processor once if the socket is stalled. It is the runtime that looks again.
    pub(super) fn linger(&self, has_output: bool, has_news: &dyn Fn() -> bool) {
        let must_wait = |interest| self.stream.try_io(interest, || Ok(())).is_err();
        let mut is_first_look = true;
        self.patience.linger(|| {
            std::mem::take(&mut is_first_look)
                && !has_news()
                && must_wait(Interest::READABLE)
                && (!has_output || must_wait(Interest::WRITABLE))
        });
    }

    fn patiently<T>(&mut self, cx: &mut Context<'_>, progress: Poll<T>) -> Poll<T> {
        if progress.is_ready() {
            self.patience.renew();
        } else {
            self.patience.poll_again(cx);
        }
        progress
    }

    /// A full socket already holds a wake-up, and a closed one is noticed by reading it.
    pub(super) fn wake_peer(&self) {
        let _ = rustix::net::send(&self.stream, &[0], SendFlags::NOSIGNAL);
    }

    pub(super) fn shut_down_writing(&self) -> io::Result<()> {
        Ok(rustix::net::shutdown(&self.stream, rustix::net::Shutdown::Write)?)
    }

    fn poll_io(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut attempt: impl FnMut(BorrowedFd<'_>) -> rustix::io::Result<Moved>,
    ) -> Poll<io::Result<usize>> {
        loop {
            if interest.is_readable() {
                ready!(self.stream.poll_read_ready(cx))?;
            } else {
                ready!(self.stream.poll_write_ready(cx))?;
            }
            let mut moved = None;
            let outcome = self.stream.try_io(interest, || {
                let Moved { bytes, is_exhausted } = attempt(self.stream.as_fd())?;
                moved = Some(bytes);
                // This is how tokio is told, and it spares the system call that would only fail.
                if is_exhausted { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
            });
            match (moved, outcome) {
                (Some(bytes), _) => return Poll::Ready(Ok(bytes)),
                (None, Err(error)) if error.kind() != io::ErrorKind::WouldBlock => {
                    return Poll::Ready(Err(error));
                }
                (None, _) => {}
            }
        }
    }
}

struct Moved {
    bytes: usize,
    /// Whether the socket has no more to give for now.
    is_exhausted: bool,
}

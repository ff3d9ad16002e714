//! A Unix socket that can carry a descriptor beside its bytes.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll, ready};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use tokio::io::Interest;
use tokio::net::UnixStream;

/// Room for a batch of the usual size. The kernel lowers it to its own limit.
const SEND_BUFFER_BYTES: usize = 1 << 20;
const ONE_DESCRIPTOR: usize = rustix::cmsg_space!(ScmRights(1));

#[derive(Debug)]
pub(super) struct Socket(UnixStream);

impl Socket {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        rustix::net::sockopt::set_socket_send_buffer_size(&stream, SEND_BUFFER_BYTES)?;
        Ok(Self(stream))
    }

    pub(super) fn into_std(self) -> io::Result<std::os::unix::net::UnixStream> {
        self.0.into_std()
    }

    /// Reads bytes, and hands over each descriptor that came with them.
    pub(super) fn poll_receive(
        &self,
        cx: &mut Context<'_>,
        target: &mut [u8],
        mut on_descriptor: impl FnMut(OwnedFd),
    ) -> Poll<io::Result<usize>> {
        self.poll_io(cx, Interest::READABLE, |socket| {
            // The kernel closes the descriptors that do not fit.
            let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let target = &mut [IoSliceMut::new(target)];
            let received =
                rustix::net::recvmsg(socket, target, &mut control, RecvFlags::CMSG_CLOEXEC)?;
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                    descriptors.for_each(&mut on_descriptor);
                }
            }
            Ok(received.bytes)
        })
    }

    /// Writes bytes. The descriptor has gone if any of them have.
    pub(super) fn poll_send(
        &self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
        descriptor: Option<BorrowedFd<'_>>,
    ) -> Poll<io::Result<usize>> {
        self.poll_io(cx, Interest::WRITABLE, |socket| {
            let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if descriptor.is_some() {
                control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
            }
            rustix::net::sendmsg(socket, slices, &mut control, SendFlags::NOSIGNAL)
        })
    }

    /// A full socket already holds a wake-up, and a closed one is noticed by reading it.
    pub(super) fn wake_peer(&self) {
        let _ = rustix::net::send(&self.0, &[0], SendFlags::NOSIGNAL);
    }

    pub(super) fn shut_down_writing(&self) -> io::Result<()> {
        Ok(rustix::net::shutdown(&self.0, rustix::net::Shutdown::Write)?)
    }

    fn poll_io(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut attempt: impl FnMut(BorrowedFd<'_>) -> rustix::io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            if interest.is_readable() {
                ready!(self.0.poll_read_ready(cx))?;
            } else {
                ready!(self.0.poll_write_ready(cx))?;
            }
            match self.0.try_io(interest, || Ok(attempt(self.0.as_fd())?)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome),
            }
        }
    }
}

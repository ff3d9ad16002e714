//! The byte stream between two processes of one machine.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::UnixStream;

use super::RingCarrier;
use super::ring::{self, Ring};
use super::socket::Socket;

/// A connection over a Unix socket, which moves to a shared ring if both ends agree.
///
/// It belongs to the tokio runtime in which it was made.
#[derive(Debug)]
pub struct LocalStream {
    socket: Socket,
    /// Rides on the next write.
    outgoing: Option<OwnedFd>,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    /// A ring may yet be offered. Its memory arrives with the offer, or before it.
    Undecided(Option<OwnedFd>),
    Prepared(Ring),
    OnRing(Ring),
    OnSocket,
}

impl LocalStream {
    /// Connects to a listener, which must run as our own user or as root.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::with_trusted_peer(UnixStream::connect(path).await?)
    }

    /// Two streams that are connected to each other.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = UnixStream::pair()?;
        Ok((Self::new(one)?, Self::new(other)?))
    }

    /// Takes over a connected socket. Whoever made it answers for the peer's identity.
    pub fn from_std(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Self::new(UnixStream::from_std(socket)?)
    }

    /// Takes the socket out of its runtime, so that [`from_std`](Self::from_std) can put it into
    /// another.
    pub fn into_std(self) -> io::Result<std::os::unix::net::UnixStream> {
        self.socket.into_std()
    }

    pub(super) fn with_trusted_peer(socket: UnixStream) -> io::Result<Self> {
        super::listener::require_own_user(&socket)?;
        Self::new(socket)
    }

    fn new(socket: UnixStream) -> io::Result<Self> {
        Ok(Self { socket: Socket::new(socket)?, outgoing: None, stage: Stage::Undecided(None) })
    }

    fn take_stage(&mut self) -> Stage {
        std::mem::replace(&mut self.stage, Stage::OnSocket)
    }
}

impl RingCarrier for LocalStream {
    fn offer_ring(&mut self) -> io::Result<()> {
        self.drop_ring();
        let (ring, memory) = Ring::create()?;
        (self.stage, self.outgoing) = (Stage::Prepared(ring), Some(memory));
        Ok(())
    }

    fn accept_ring(&mut self) -> io::Result<()> {
        let Stage::Undecided(Some(memory)) = self.take_stage() else {
            return Err(io::Error::new(ErrorKind::InvalidData, "no memfd came with the offer"));
        };
        self.stage = Stage::Prepared(Ring::join(memory.as_fd())?);
        Ok(())
    }

    fn drop_ring(&mut self) {
        (self.stage, self.outgoing) = (Stage::OnSocket, None);
    }

    fn start_ring(&mut self) {
        if let Stage::Prepared(ring) | Stage::OnRing(ring) = self.take_stage() {
            self.stage = Stage::OnRing(ring);
        }
    }

    fn linger(&mut self, has_output: bool, has_news: &dyn Fn() -> bool) {
        match &mut self.stage {
            Stage::OnRing(ring) => ring.linger(has_output, has_news),
            _ => self.socket.linger(has_output, has_news),
        }
    }
}

impl AsyncRead for LocalStream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { socket, stage, .. } = self.get_mut();
        let unfilled = target.initialize_unfilled();
        let count = ready!(match stage {
            _ if unfilled.is_empty() => Poll::Ready(Ok(0)),
            Stage::OnRing(ring) => ring.poll_read(cx, socket, unfilled),
            _ => socket.poll_receive(cx, unfilled, |descriptor| {
                // Only memory is kept: holding the peer's own socket would hide its death.
                if matches!(stage, Stage::Undecided(_)) && ring::is_memory(descriptor.as_fd()) {
                    *stage = Stage::Undecided(Some(descriptor));
                }
            }),
        })?;
        target.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for LocalStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { socket, outgoing, stage } = self.get_mut();
        if slices.iter().all(|slice| slice.is_empty()) {
            return Poll::Ready(Ok(0));
        }
        if let Stage::OnRing(ring) = stage {
            return ring.poll_write(cx, socket, slices);
        }
        let count = ready!(socket.poll_send(cx, slices, outgoing.as_ref().map(AsFd::as_fd)))?;
        *outgoing = None;
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.socket.shut_down_writing())
    }
}

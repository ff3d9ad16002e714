//! A connection whose peer has been checked.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, ReadBuf};
use tokio::net::TcpStream;
use udf_wire::{Frame, FrameEncoder};

use crate::{Error, Transport};

/// How long a refused peer has to read why, and how much it may send meanwhile.
const LINGER: Duration = Duration::from_secs(1);
const LINGER_BYTES: u64 = 64 << 10;
/// By itself, rustls makes a system call for each 4 KiB that it reads.
const READ_BUFFER_BYTES: usize = 64 << 10;

pub(super) type Socket = BufReader<TcpStream>;

pub(super) fn tuned(socket: TcpStream) -> io::Result<Socket> {
    socket.set_nodelay(true)?;
    Ok(BufReader::with_capacity(READ_BUFFER_BYTES, socket))
}

/// An encrypted byte stream to a peer that has passed every check.
pub struct TlsStream {
    stream: Box<tokio_rustls::TlsStream<Socket>>,
    peer_name: String,
}

impl TlsStream {
    pub(super) fn new(
        stream: impl Into<tokio_rustls::TlsStream<Socket>>,
        peer_name: String,
    ) -> Self {
        Self { stream: Box::new(stream.into()), peer_name }
    }

    /// The name that the peer has proved: a runner's host, or a DB's name on the allowed list.
    pub fn peer_name(&self) -> &str {
        &self.peer_name
    }

    /// Lets the current tokio runtime drive the socket, in place of the one that made it.
    #[cfg(unix)]
    pub fn move_to_current_runtime(mut self) -> io::Result<Self> {
        use std::os::fd::AsFd;
        let socket = self.stream.get_mut().0.get_mut();
        *socket = TcpStream::from_std(socket.as_fd().try_clone_to_owned()?.into())?;
        Ok(self)
    }

    /// Tells a DB, in place of the greeting, why it is not served. It waits a second at most.
    pub async fn refuse(mut self, error: &Error) {
        let frame =
            Frame { error: Some(error.to_part()), close_connection: true, ..Frame::default() };
        if self.write_all(FrameEncoder::default().encode(&frame)).await.is_ok() {
            hang_up(self).await;
        }
    }

    fn io(self: Pin<&mut Self>) -> Pin<&mut tokio_rustls::TlsStream<Socket>> {
        Pin::new(&mut self.get_mut().stream)
    }
}

/// To close a socket that has unread bytes resets it, and the peer might never see our last words.
pub(super) async fn hang_up(mut stream: impl AsyncRead + AsyncWrite + Unpin) {
    let lingering = async {
        stream.shutdown().await?;
        tokio::io::copy(&mut stream.take(LINGER_BYTES), &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(LINGER, lingering).await;
}

impl From<TlsStream> for Transport {
    fn from(stream: TlsStream) -> Self {
        Self::new(stream)
    }
}

impl std::fmt::Debug for TlsStream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TlsStream").field("peer_name", &self.peer_name).finish_non_exhaustive()
    }
}

impl AsyncRead for TlsStream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(ready!(self.io().poll_read(cx, target)).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::new(ErrorKind::UnexpectedEof, "it hung up"),
            _ => error,
        }))
    }
}

impl AsyncWrite for TlsStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.io().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.io().poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_shutdown(cx)
    }
}

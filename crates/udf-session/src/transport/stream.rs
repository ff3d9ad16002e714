//! One type for every byte stream.

use std::io;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};

/// The byte stream of a connection.
pub struct Transport(Kind);

enum Kind {
    Stream(Pin<Box<dyn Io>>),
    #[cfg(all(feature = "unix", target_os = "linux"))]
    Local(Box<super::LocalStream>),
}

pub(crate) trait Io: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

/// The steps by which a stream moves to a shared ring.
pub(crate) trait RingCarrier {
    fn offer_ring(&mut self) -> io::Result<()>;
    fn accept_ring(&mut self) -> io::Result<()>;
    fn drop_ring(&mut self);
    fn start_ring(&mut self);
    /// Blocks for some microseconds at most, until the stream can move or there is other news.
    fn linger(&mut self, has_output: bool, has_news: &dyn Fn() -> bool);
}

impl Transport {
    /// Runs over any stream. Whoever made it answers for its privacy and for the peer's identity.
    pub fn new(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        Self(Kind::Stream(Box::pin(stream)))
    }

    pub(crate) fn io(&mut self) -> Pin<&mut dyn Io> {
        match &mut self.0 {
            Kind::Stream(stream) => stream.as_mut(),
            #[cfg(all(feature = "unix", target_os = "linux"))]
            Kind::Local(local) => Pin::<&mut super::LocalStream>::new(local),
        }
    }

    pub(crate) fn ring_carrier(&mut self) -> Option<&mut dyn RingCarrier> {
        match &mut self.0 {
            Kind::Stream(_) => None,
            #[cfg(all(feature = "unix", target_os = "linux"))]
            Kind::Local(local) => Some(&mut **local),
        }
    }
}

#[cfg(all(feature = "unix", target_os = "linux"))]
impl From<super::LocalStream> for Transport {
    fn from(stream: super::LocalStream) -> Self {
        Self(Kind::Local(Box::new(stream)))
    }
}

//! The byte streams that a connection runs over.

mod stream;

pub(crate) use stream::RingCarrier;
pub use stream::Transport;

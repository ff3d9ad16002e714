//! The byte streams that a connection runs over.

mod address;
#[cfg(feature = "unix")]
mod listener;
#[cfg(feature = "unix")]
mod local;
#[cfg(feature = "unix")]
mod ring;
#[cfg(feature = "unix")]
mod socket;
mod stream;
#[cfg(all(test, feature = "unix"))]
mod tests;
#[cfg(feature = "tls")]
pub mod tls;

pub use address::{Address, AddressError};
#[cfg(feature = "unix")]
pub use listener::LocalListener;
#[cfg(feature = "unix")]
pub use local::LocalStream;
pub(crate) use stream::RingCarrier;
pub use stream::Transport;

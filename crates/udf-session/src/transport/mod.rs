//! The byte streams that a connection runs over.

mod address;
#[cfg(feature = "unix")]
mod listener;
#[cfg(all(feature = "unix", target_os = "linux"))]
mod local;
#[cfg(all(feature = "unix", target_os = "linux"))]
mod patience;
#[cfg(all(feature = "unix", not(target_os = "linux")))]
mod plain;
#[cfg(all(feature = "unix", target_os = "linux"))]
mod ring;
#[cfg(all(feature = "unix", target_os = "linux"))]
mod socket;
mod stream;
#[cfg(all(test, feature = "unix"))]
mod tests;
#[cfg(feature = "tls")]
pub mod tls;

pub use address::{Address, AddressError};
#[cfg(feature = "unix")]
pub use listener::LocalListener;
#[cfg(all(feature = "unix", target_os = "linux"))]
pub use local::LocalStream;
#[cfg(all(feature = "unix", not(target_os = "linux")))]
pub use plain::LocalStream;
pub(crate) use stream::RingCarrier;
pub use stream::Transport;

//! Runs a [`Session`](crate::Session) on tokio: one task moves the bytes, and handles reach the
//! session from anywhere.

mod call;
mod connection;
mod ring_handshake;
mod shared;
mod task;

pub use call::Call;
pub use connection::{Acceptor, Connection, Incoming};
pub use task::Driver;

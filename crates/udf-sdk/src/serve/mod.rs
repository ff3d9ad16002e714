//! Serves connections on threads that the runner owns.
//!
//! A [`Server`] gives each connection a runtime of its own, and [`Workers`] that run user code. A
//! hop between threads costs more than a whole small call, so the thread that has read a call also
//! runs it, and drives the connection again whenever the call [waits](Waiter::wait). When user
//! code keeps that thread for a millisecond, a standby drives in its place.

mod args;
mod connections;
mod crew;
mod pool;
mod server;
#[cfg(feature = "tls")]
mod tls;
mod workers;

pub use args::ListenArgs;
pub use server::Server;
pub use workers::{Waiter, Workers};

#[cfg(feature = "vgi")]
pub use crate::vgi::RunnerArgs;

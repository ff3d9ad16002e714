//! The session through its public interface: cores on virtual time, and drivers on real streams.

mod calls;
mod closing;
mod credit;
#[cfg(feature = "unix")]
mod driver;
mod limits;
mod metadata;
mod misbehaviour;
mod pair;
mod rows;
mod seeking;
mod simulation;

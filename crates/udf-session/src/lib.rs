#![doc = include_str!("../README.md")]
//!
//! [`Session`] is the state machine. A [`Deframer`] turns bytes into its input, and an [`Outbox`] turns its output into
//! bytes.

mod config;
mod data;
mod deframer;
#[cfg(feature = "tokio")]
mod driver;
mod error;
mod machine;
mod metadata;
pub mod names;
mod outbox;
#[cfg(feature = "tokio")]
pub mod transport;
mod violation;

pub use config::{Config, Role};
pub use data::{Accepted, CallId, Data, Demand, Opening, Traffic};
pub use deframer::Deframer;
#[cfg(feature = "tokio")]
pub use driver::{Acceptor, Call, Connection, Driver, Incoming};
pub use error::{Error, ErrorCode};
pub use machine::{Arrival, BodyPlan, Event, Session, Transmit};
pub use metadata::{MetadataKey, MetadataTexts};
pub use outbox::Outbox;
#[cfg(feature = "tokio")]
pub use transport::Transport;
pub use udf_wire as wire;
pub use violation::Violation;

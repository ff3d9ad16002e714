#![doc = include_str!("../README.md")]
//!
//! A [`Client`] sends each [`Request`] over a connection, a [`Router`] answers it, and [`CallExt`] makes the typed
//! [`calls`] on either.

#![cfg_attr(
    not(all(feature = "db", feature = "runner")),
    allow(dead_code, reason = "each endpoint uses its half")
)]

// Generated code names this crate by the same paths inside it and outside it.
extern crate self as udf_calls;

mod call_ext;
mod call_stream;
/// The calls of the protocol.
#[path = "generated.rs"]
pub mod calls;
mod cancellation;
mod client;
#[cfg(feature = "db")]
pub mod db;
mod declared;
mod endpoint;
mod layer_error;
mod message;
mod metadata;
mod named_payloads;
mod opener;
mod relay;
mod retry;
mod router;
mod rows;
#[cfg(feature = "runner")]
pub mod runner;
mod self_closing;
mod stream;
mod trace;
mod typed;
mod value_chunks;

#[cfg(all(doctest, feature = "db", feature = "runner", feature = "unix"))]
#[doc = include_str!("../embedding.md")]
mod manual {}

pub use call_ext::CallExt;
pub use call_stream::CallStream;
pub use cancellation::Cancellation;
pub use client::Client;
pub use layer_error::into_error;
pub use message::{CallService, Request, Response};
pub use metadata::{Metadata, MetadataBuilder};
pub use named_payloads::Payloads;
pub use relay::CallFuture;
pub use retry::RetryPolicy;
pub use router::{CallContext, Router};
pub use rows::Rows;
pub use stream::{BatchReader, BatchWriter, DataStream};
pub use typed::{CallInfo, TypedCall};
pub use udf_session::{
    Config, Data, Demand, Error, ErrorCode, Role, Traffic, Transport, Violation, transport,
};
pub use udf_types::LargeValue;
pub use udf_wire::{Batch, DataSchema, IdEncoding, IdRun, Ids, IdsBuilder, Limits, PayloadValue};
pub use value_chunks::{ValueChunks, parse_value_handle};
pub use {arrow_array, arrow_schema, udf_payloads as payloads, udf_types as types};

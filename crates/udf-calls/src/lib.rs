//! The DB and runner endpoints of the Exasol UDF protocol v2, as tower services.
//!
//! Every call is a [`Request`] to one untyped service, whose future lasts as long as the call, so
//! one tower layer covers all calls and their whole data streams. A [`Client`] sends requests over
//! a connection, a [`Router`] answers them, and [`CallExt`] makes the typed [`calls`] on either.
//!
//! ```
//! use arrow_array::record_batch;
//! use futures_util::{TryStreamExt, stream};
//! use udf_calls::runner::{self, RunCall};
//! use udf_calls::types::{Shape, parse_columns};
//! use udf_calls::{CallExt, Config, Metadata, Router, Transport, db};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (near, far) = tokio::io::duplex(1 << 16);
//!
//! // A runner whose every script returns its argument.
//! let router = Router::new().on_run(|RunCall { mut input, mut output, .. }| async move {
//!     while let Some(rows) = input.next().await? {
//!         output.send(rows).await?;
//!     }
//!     Ok(())
//! });
//! tokio::spawn(runner::serve(Transport::new(far), Config::default(), router, std::future::pending()));
//!
//! // A DB that gives each call ten seconds.
//! let client = db::connect(Transport::new(near), Config::default()).await?;
//! let client = tower::ServiceBuilder::new().timeout(std::time::Duration::from_secs(10)).service(client);
//!
//! let columns = parse_columns("x DOUBLE")?;
//! let identity = Metadata::builder("identity", Shape::SCALAR_RETURNS).input(columns.clone()).output(columns).build();
//! let batch = record_batch!(("X", Float64, [1.5, 2.5]))?;
//! let output: Vec<db::Output> = client.run(&identity, stream::iter([Ok(batch.clone())])).try_collect().await?;
//! assert_eq!(output[0].columns.columns(), batch.columns());
//! # Ok(())
//! # }
//! ```
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `db` | The DB endpoint |
//! | `runner` | The runner endpoint |
//! | `unix` | Unix sockets and the shared ring |
//! | `tls` | TCP with TLS |

#![cfg_attr(
    not(all(feature = "db", feature = "runner")),
    allow(dead_code, reason = "each endpoint uses its half")
)]

// Generated code names this crate by the same paths inside it and outside it.
extern crate self as udf_calls;

mod call_ext;
/// The calls of the protocol.
#[path = "generated.rs"]
pub mod calls;
mod cancellation;
mod client;
#[cfg(feature = "db")]
pub mod db;
mod declared;
mod endpoint;
mod exchange;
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
#[doc = include_str!("../../../docs/embedding.md")]
mod manual {}

pub use call_ext::CallExt;
pub use cancellation::Cancellation;
pub use client::Client;
pub use exchange::Exchange;
pub use layer_error::protocol_error;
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
pub use udf_wire::{Batch, DataSchema, IdEncoding, IdRun, Ids, IdsBuilder, Limits, PayloadValue};
pub use value_chunks::{ValueChunks, ValueHandle};
pub use {udf_payloads as payloads, udf_types as types};

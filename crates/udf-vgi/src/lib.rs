//! A worker that speaks the VGI protocol, through which DuckDB calls functions and reads catalogs
//! in another process.
//!
//! A [`Worker`] serves one [`Service`] on standard input and output or on a Unix socket, in the
//! [`Version`] of each request.
//!
//! | To serve | Use |
//! | --- | --- |
//! | Scripts, as functions | [`Scripts`] |
//! | Table functions, catalogs and `COPY` formats | [`catalog::Database`] |
//! | The protocol's own methods | [`Service`] and [`records`] |
//!
//! ```no_run
//! use udf_vgi::records::CatalogInfo;
//! use udf_vgi::{Method, Reply, Request, Result, Service, Worker};
//!
//! struct Directory;
//!
//! impl Service for Directory {
//!     fn call(&self, request: &Request) -> Result<Reply> {
//!         match request.method() {
//!             Method::CatalogCatalogs => {
//!                 request.items(&[CatalogInfo { name: "shop".into(), ..Default::default() }])
//!             }
//!             _ => Err(request.not_implemented()),
//!         }
//!     }
//! }
//!
//! fn main() -> std::io::Result<()> {
//!     Worker::new(Directory).serve_stdio()
//! }
//! ```
//!
//! Nothing that a client sends is trusted. A request past the [`Limits`] fails before memory is set
//! aside for it, and the connection goes on. Bytes that are no Arrow stream end the connection.

mod arrays;
pub mod catalog;
pub mod filter;
mod ipc;
mod journal;
pub mod records;
pub mod rpc;
mod scratch;
mod scripts;
mod service;
mod spool;
pub mod table;
mod worker;

pub use ipc::Message;
pub use records::{Codec, Method, Version};
pub use rpc::{Level, Log, Reply, Stream, Turns};
pub use scripts::Scripts;
pub use service::{Request, Service};
pub use udf_script::{Error, Result};
pub use udf_wire::Limits;
pub use worker::Worker;

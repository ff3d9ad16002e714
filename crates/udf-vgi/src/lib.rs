#![doc = include_str!("../README.md")]
//!
//! ## Where to start
//!
//! A [`Worker`] serves one [`Service`], such as [`Scripts`] or a [`catalog::Database`], in the [`Version`] of each
//! request.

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
pub use {arrow_array, arrow_schema};

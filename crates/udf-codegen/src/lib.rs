//! Turns JSON schemas and a call catalog into Rust for the Exasol UDF protocol v2.
//!
//! In a `build.rs`:
//!
//! ```no_run
//! fn main() -> Result<(), udf_codegen::Error> {
//!     udf_codegen::Builder::new().schemas("json_schema").catalog("calls.toml").build()
//! }
//! ```
//!
//! Then `include!(concat!(env!("OUT_DIR"), "/udf.rs"));` gives the crate the modules `payloads` and `calls`. They
//! need udf-payloads and udf-calls, and no other dependency.
#![allow(clippy::needless_doctest_main)]

mod builder;
mod calls;
mod catalog;
mod error;
mod payloads;
mod schemas;
mod source;

pub use builder::{Builder, Generated};
pub use error::Error;

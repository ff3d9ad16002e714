#![doc = include_str!("../README.md")]

mod calls;
mod catalog;
mod error;
mod large_values;
mod query;
mod runners;
mod scope;
mod secrets;
mod session;
mod statements;
mod syntax;
mod types;
mod virtual_schema;

pub use error::root_cause;
pub use session::{Scripts, ScriptsBuilder};
pub use syntax::{Statement, split_statements};
#[doc(hidden)]
pub use types::{engine_array, engine_field};
pub use udf_host::{Languages, RunnerCommand, RunnerSource};

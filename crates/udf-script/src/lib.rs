#![doc = include_str!("../README.md")]
//!
//! A [`Script`] pulls Arrow batches from an [`Exchange`] and emits batches to it. Whatever serves the script
//! implements that trait and [`Host`], and gives the script a [`Context`].
//!
//! The macros expand to the loops in [`typed`], which take the types that implement [`Arguments`] and give the types
//! that implement [`Row`].

mod callbacks;
mod context;
mod definition;
mod error;
mod exchange;
mod group_map;
mod guard;
mod host;
mod script;
pub mod typed;
mod values;

pub use callbacks::{Pending, QueryResult, ValueReader, ValueWriter};
pub use context::{Call, Context};
pub use definition::Definition;
pub use error::{Error, ErrorKind, Result};
pub use exchange::{Emitted, Exchange, InputBatch, Origins};
pub use group_map::GroupMap;
pub use guard::run_to_end;
pub use host::{Host, Standalone};
pub use script::{Accumulator, IntoScript, LargeColumns, Script, Table};
pub use typed::{Emitter, Expanded, Group};
pub use udf_types::LargeValue;
pub use values::{Arguments, Decimal, Months, Row, Wkb};
pub use {arrow_array, arrow_buffer, arrow_schema, chrono};

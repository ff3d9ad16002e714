#![doc = include_str!("../README.md")]
//!
//! A [`Column`] is a name and a [`SqlType`]. It gives the Arrow [field](Column::field) for its type,
//! [admits](Column::admit) arrays of that field, [converts](Column::convert) other arrays to it, and writes them
//! [as text](Column::to_text). [`CreateScript`] reads and writes the statement that declares a script's [`Signature`].

mod admit;
mod arrays;
mod column;
mod convert;
mod error;
mod geometry;
mod large_value;
mod mapping;
#[cfg(feature = "payloads")]
mod payloads;
mod signature;
mod sql;
mod sql_type;
mod text;
mod time;

pub use arrow_array::timezone::Tz;
pub use column::{Column, schema_of};
pub use error::{TypeError, ValueError, ValueErrorKind};
pub use geometry::MAX_GEOMETRY_NESTING;
pub use large_value::LargeValue;
pub use signature::{Columns, InputKind, OrderKey, OutputKind, Shape, Signature};
pub use sql::{CreateScript, Identifier, ScriptKind, parse_columns};
pub use sql_type::{Charset, SqlType};
pub use text::TextFormat;
pub use {arrow_array, arrow_schema};

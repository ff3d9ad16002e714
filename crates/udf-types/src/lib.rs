//! Exasol's SQL types and CREATE SCRIPT: parsing, the Arrow mapping and value checks.
//!
//! A [`Column`] is a name and a [`SqlType`]. It gives the Arrow [field](Column::field) for its type,
//! [admits](Column::admit) arrays of that field, [converts](Column::convert) other arrays to it, and writes them
//! [as text](Column::to_text). A value that does not fit is an error: nothing wraps, rounds or is cut off.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow_array::{ArrayRef, StringArray};
//! use arrow_schema::DataType;
//! use udf_types::{TextFormat, parse_columns};
//!
//! let price = &parse_columns("price DECIMAL(5,2)")?[0];
//! let cells: ArrayRef = Arc::new(StringArray::from(vec![" 19.9", "1000"]));
//!
//! let first = price.convert(&cells.slice(0, 1), &TextFormat::default())?;
//! assert_eq!(first.data_type(), &DataType::Decimal32(5, 2));
//!
//! let error = price.convert(&cells, &TextFormat::default()).unwrap_err();
//! assert_eq!(error.row(), Some(1));
//! assert_eq!(error.to_string(), r#"column "price" (DECIMAL(5,2)): "1000" is out of range"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`CreateScript`] reads and writes the statement that declares a script's [`Signature`].
//!
//! The feature `payloads` adds conversions to and from the JSON payloads of `udf-payloads`.

mod admit;
mod arrays;
mod column;
mod convert;
mod error;
mod geometry;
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
pub use signature::{Columns, Input, OrderKey, Output, Shape, Signature};
pub use sql::{CreateScript, Identifier, ScriptKind, parse_columns};
pub use sql_type::{Charset, SqlType};
pub use text::TextFormat;

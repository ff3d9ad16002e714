//! The JSON payloads of the Exasol UDF protocol v2, as Rust types.
//!
//! Each struct has a `new` for its required properties and a `with_` method for each optional one. It keeps the
//! properties that it does not know in `extra`.
//!
//! ```
//! use udf_payloads::{Column, ColumnType, PayloadBody};
//!
//! let price = Column::new("PRICE", ColumnType::Decimal, "DECIMAL(9,2)").with_precision(9).with_scale(2);
//! assert_eq!(Column::from_text(&price.to_text())?, price);
//!
//! let error = Column::from_text(r#"{"name": 7}"#).unwrap_err();
//! assert_eq!(error.to_string(), "invalid column: property `name`: expected a string");
//! # Ok::<(), udf_payloads::PayloadError>(())
//! ```

// Generated code names this crate by the same paths inside it and outside it.
extern crate self as udf_payloads;

mod body;
mod digits;
mod extra;
mod generated;
mod payload_error;
mod secret;

pub use body::{MAX_JSON_VALUES, PayloadBody};
pub use digits::Digits;
pub use extra::Extra;
pub use generated::*;
pub use payload_error::PayloadError;
pub use secret::Secret;

/// What generated code calls, so that a crate which includes some needs no other dependency.
pub mod support {
    pub use crate::body::{Schema, one_of, to_json};
    pub use crate::digits::{DigitField, deserialize_digits, serialize_digits};
    pub use crate::extra::extra_without;
    pub use {schemars, serde, serde_json};
}

#![doc = include_str!("../README.md")]

// Generated code names this crate by the same paths inside it and outside it.
extern crate self as udf_payloads;

mod body;
mod digits;
mod extra;
mod generated;
mod payload_error;
mod secret;
mod subselect;

pub use body::{MAX_JSON_VALUES, PayloadBody};
pub use digits::Digits;
pub use extra::Extra;
pub use generated::*;
pub use payload_error::PayloadError;
pub use secret::Secret;

/// What generated code calls, so that a crate which includes some needs no other dependency.
#[doc(hidden)]
pub mod support {
    pub use crate::body::{Schema, one_of, to_json};
    pub use crate::digits::{DigitField, deserialize_digits, serialize_digits};
    pub use crate::extra::extra_without;
    pub use {schemars, serde, serde_json};
}

#![doc = include_str!("../README.md")]
//!
//! | To write | Use |
//! | --- | --- |
//! | A function of one row | [`#[scalar]`](macro@scalar) |
//! | A function of Arrow arrays | [`#[batch]`](macro@batch) |
//! | An aggregate whose states merge | [`#[aggregate]`](macro@aggregate) |
//! | A function of a [`Group`] | [`#[set]`](macro@set) |
//! | An adapter, or a script for `EXECUTE SCRIPT` | [`Definition`] |
//! | Anything else | [`Script`] |

mod calls;
mod runner;
pub mod serve;
#[cfg(feature = "vgi")]
pub mod vgi;

pub use calls::Language;
pub use runner::Runner;
pub use udf_calls::{self as protocol, payloads, types};
pub use udf_script::*;
pub use udf_sdk_macros::{aggregate, batch, scalar, set};

//! The loops that turn typed Rust functions into scripts. The macros of `udf-sdk` expand to calls of these,
//! and what is hidden from this page may change with them.
//!
//! Each loop is compiled for its function's types, converts a column at a time, and checks the call's columns before
//! it asks for input.

mod aggregate;
mod batch;
mod binding;
mod emitter;
mod group;
mod output;
mod rows;
mod scalar;

pub use aggregate::Aggregate;
pub use batch::{Arrays, Expanded, emit_arrays};
pub(crate) use binding::{check_arguments, reader};
pub use emitter::Emitter;
pub use group::Group;
pub(crate) use output::conform;

#[doc(hidden)]
pub use self::{
    aggregate::{accumulator, run_aggregate},
    batch::{ColumnArray, Results, run_batches, run_dynamic_batches},
    binding::{Named, declare, large_positions, slots},
    group::run_set,
    scalar::{run_emits, run_returns},
};
pub use crate::values::{Arguments, Row};
use crate::{Error, Result};
#[doc(hidden)]
pub use crate::{
    callbacks::admitted,
    values::{BoundArrays, Slot, Writer},
};

/// What a function returns when it has no value to give: `()` or a `Result` of it.
#[diagnostic::on_unimplemented(
    message = "this function must return `()` or `Result<()>`, not `{Self}`",
    label = "nothing would take this value"
)]
#[doc(hidden)]
pub trait Outcome {
    /// Success, or the error.
    fn into_result(self) -> Result<()>;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<E: Into<Error>> Outcome for Result<(), E> {
    #[inline]
    fn into_result(self) -> Result<()> {
        self.map_err(E::into)
    }
}

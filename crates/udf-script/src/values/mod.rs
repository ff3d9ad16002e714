//! The Rust types that scripts take and give, and how each is read from and written to Arrow arrays.

use std::iter::Zip;
use std::slice::Iter;

use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::NullBuffer;
use udf_types::{Column, SqlType, TextFormat};

use crate::{Error, Result};

/// Implements [`Arguments`] for the type of one column.
macro_rules! argument {
    ($({$($generics:tt)*})? $type:ty as $value:ty: $slot:expr, $reader:ty = $prepare:expr, $read:expr) => {
        impl$(<$($generics)*>)? $crate::Arguments for $type {
            const WIDTH: usize = 1;
            type Value<'a> = $value;
            type Reader = $reader;

            fn slots(slots: &mut Vec<$crate::typed::Slot>) {
                slots.push($slot);
            }

            fn reader(arrays: &mut $crate::typed::BoundArrays<'_>) -> $crate::Result<$reader> {
                let (column, array) = arrays.next().expect("each slot has a column");
                let prepare: fn(&udf_types::Column, &arrow_array::ArrayRef) -> $crate::Result<$reader> = $prepare;
                prepare(column, array)
            }

            fn unreadable(reader: &$reader) -> Option<arrow_buffer::NullBuffer> {
                arrow_array::Array::nulls(reader).cloned()
            }

            #[inline]
            fn is_readable(reader: &$reader, row: usize) -> bool {
                arrow_array::Array::is_valid(reader, row)
            }

            #[inline]
            fn read(reader: &$reader, row: usize) -> Self::Value<'_> {
                let read: for<'a> fn(&'a $reader, usize) -> $value = $read;
                read(reader, row)
            }
        }
    };
}

/// Implements [`Row`] for the type of one column.
macro_rules! result {
    ($({$($generics:tt)*})? $type:ty as $value:ty: $slot:expr, $builder:ty,
        |$writer:ident, $given:ident| $push:expr $(, IS_PLAIN = $is_plain:literal)?) => {
        impl$(<$($generics)*>)? $crate::Row for $type {
            const WIDTH: usize = 1;
            $(const IS_PLAIN: bool = $is_plain;)?
            type Value<'a> = $value;
            type Writer = $builder;

            fn slots(slots: &mut Vec<$crate::typed::Slot>) {
                slots.push($slot);
            }

            #[inline]
            fn push($writer: &mut Self::Writer, $given: Self::Value<'_>) -> $crate::Result<()> {
                $push;
                Ok(())
            }
        }
    };
}

mod bytes;
mod compound;
mod decimal;
mod numbers;
mod slot;
mod temporal;
mod writer;

pub use bytes::Wkb;
pub use decimal::Decimal;
pub use slot::Slot;
pub use temporal::Months;
pub use writer::Writer;

/// Input columns, each with its array.
pub type BoundArrays<'a> = Zip<Iter<'a, Column>, Iter<'a, ArrayRef>>;

/// A type that a script can take: one column's value, an `Option` of one, or a tuple of those.
///
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "a script cannot take `{Self}` as an argument",
    label = "no SQL type maps to this",
    note = "use bool, an integer, f64, Decimal, &str, String, NaiveDate, NaiveDateTime, DateTime<Utc>, Months, \
            TimeDelta, [u8; N], &[u8], Wkb<&[u8]>, or an Option of one"
)]
pub trait Arguments {
    /// How many columns it takes.
    #[doc(hidden)]
    const WIDTH: usize;
    /// This type, borrowing from a batch.
    type Value<'a>;
    /// One batch's arrays, converted and checked.
    #[doc(hidden)]
    type Reader;

    /// Adds a slot for each column.
    #[doc(hidden)]
    fn slots(slots: &mut Vec<Slot>);

    /// Takes the next arrays, whose columns the slots accept.
    #[doc(hidden)]
    fn reader(arrays: &mut BoundArrays<'_>) -> Result<Self::Reader>;

    /// A NULL for each row that has one which this type cannot show.
    #[doc(hidden)]
    fn unreadable(reader: &Self::Reader) -> Option<NullBuffer>;

    /// Whether the row is none of those.
    #[doc(hidden)]
    fn is_readable(reader: &Self::Reader, row: usize) -> bool;

    /// The value of a readable row.
    #[doc(hidden)]
    fn read(reader: &Self::Reader, row: usize) -> Self::Value<'_>;
}

/// A type that a script can give: one column's value, an `Option` or `Result` of one, or a tuple of those.
///
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "a script cannot give `{Self}` as a result",
    label = "no SQL type maps to this",
    note = "use bool, an integer, f64, Decimal, &str, String, NaiveDate, NaiveDateTime, DateTime<Utc>, Months, \
            TimeDelta, [u8; N], Vec<u8>, Wkb<Vec<u8>>, or an Option or Result of one",
    note = "to give many rows, name their columns with `emits(..)`"
)]
pub trait Row {
    /// How many columns it fills.
    #[doc(hidden)]
    const WIDTH: usize;
    /// Whether it is a bare number or truth value, so that a loop which gives it may vectorise.
    #[doc(hidden)]
    const IS_PLAIN: bool = false;
    /// This type, borrowing for any lifetime.
    type Value<'a>;
    /// The arrays being built.
    #[doc(hidden)]
    type Writer: Writer;

    /// Adds a slot for each column.
    #[doc(hidden)]
    fn slots(slots: &mut Vec<Slot>);

    /// Appends a row, for which the writer has room. After an error, the writer may hold a part of it.
    #[doc(hidden)]
    fn push(writer: &mut Self::Writer, value: Self::Value<'_>) -> Result<()>;
}

/// A column's array in the Arrow type of `wanted`, converted exactly if it has another.
fn as_type(wanted: SqlType, column: &Column, array: &ArrayRef) -> Result<ArrayRef> {
    if *array.data_type() == wanted.data_type() {
        return Ok(array.clone());
    }
    Column::new("", wanted).convert(array, &TextFormat::default()).map_err(|error| {
        unfit(column, format_args!("as an argument of the type {wanted}, {}", error.reason()))
    })
}

/// Arrow's `value` keeps the row in memory for its message, which slows a loop.
#[inline]
fn value<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, row: usize) -> T::Native {
    array.values()[row]
}

#[cold]
fn unfit(column: &Column, reason: impl std::fmt::Display) -> Error {
    Error::of_column(crate::ErrorKind::Value, column, reason)
}

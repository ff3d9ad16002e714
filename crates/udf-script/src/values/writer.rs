//! Builds output arrays.

use std::slice::Iter;

use arrow_array::builder::{ArrayBuilder, BooleanBuilder, GenericByteBuilder, PrimitiveBuilder};
use arrow_array::types::ByteArrayType;
use arrow_array::{ArrayRef, ArrowPrimitiveType};
use arrow_schema::DataType;
use udf_types::Column;

use super::decimal::scale_of;
use super::unfit;
use crate::Result;

/// The arrays of a [`Row`](crate::Row) type, as they are built.
pub trait Writer {
    /// A writer for the next columns, which the type's slots accept.
    fn new(columns: &mut Iter<'_, Column>) -> Self;

    /// Appends a row of NULLs.
    fn push_null(&mut self);

    /// The bytes so far of values whose size varies.
    fn variable_bytes(&self) -> usize;

    /// Adds its arrays, of any Arrow types that their columns can convert, and starts again.
    fn finish(&mut self, arrays: &mut Vec<ArrayRef>);
}

/// Builds one column.
pub struct ColumnWriter<B> {
    pub(super) builder: B,
    pub(super) column: Column,
}

/// What Arrow's builders have in common without a trait of theirs.
pub trait Builder: ArrayBuilder {
    fn with_room(rows: usize, column: &Column) -> Self;

    fn push_null(&mut self);

    fn variable_bytes(&self) -> usize {
        0
    }
}

impl<B: Builder> Writer for ColumnWriter<B> {
    fn new(columns: &mut Iter<'_, Column>) -> Self {
        let column = columns.next().expect("each slot has a column").clone();
        Self { builder: B::with_room(0, &column), column }
    }

    #[inline]
    fn push_null(&mut self) {
        self.builder.push_null();
    }

    #[inline]
    fn variable_bytes(&self) -> usize {
        self.builder.variable_bytes()
    }

    fn finish(&mut self, arrays: &mut Vec<ArrayRef>) {
        // The next batch is likely to be as long.
        let next = B::with_room(self.builder.len(), &self.column);
        arrays.push(std::mem::replace(&mut self.builder, next).finish());
    }
}

impl<T: ArrowPrimitiveType> Builder for PrimitiveBuilder<T> {
    fn with_room(rows: usize, column: &Column) -> Self {
        Self::with_capacity(rows).with_data_type(match T::DATA_TYPE {
            DataType::Decimal128(digits, _) => {
                DataType::Decimal128(digits, scale_of(column).cast_signed())
            }
            other => other,
        })
    }

    #[inline]
    fn push_null(&mut self) {
        self.append_null();
    }
}

impl Builder for BooleanBuilder {
    fn with_room(rows: usize, _: &Column) -> Self {
        Self::with_capacity(rows)
    }

    #[inline]
    fn push_null(&mut self) {
        self.append_null();
    }
}

impl<T: ByteArrayType> Builder for GenericByteBuilder<T> {
    fn with_room(rows: usize, _: &Column) -> Self {
        Self::with_capacity(rows, 0)
    }

    #[inline]
    fn push_null(&mut self) {
        self.append_null();
    }

    #[inline]
    fn variable_bytes(&self) -> usize {
        self.values_slice().len()
    }
}

impl<T: ByteArrayType> ColumnWriter<GenericByteBuilder<T>> {
    #[inline]
    pub(super) fn push_bytes(&mut self, value: &T::Native) -> Result<()> {
        let len = AsRef::<[u8]>::as_ref(value).len();
        if self.variable_bytes() + len > i32::MAX as usize {
            return Err(unfit(&self.column, format_args!("a value of {len} bytes is too long")));
        }
        self.builder.append_value(value);
        Ok(())
    }
}

//! Builds output arrays.

use std::mem;
use std::slice::Iter;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, GenericByteBuilder};
use arrow_array::types::ByteArrayType;
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, bit_util};
use arrow_schema::DataType;
use udf_types::Column;

use super::decimal::scale_of;
use super::unfit;
use crate::Result;

/// The arrays of a [`Row`](crate::Row) type, as they are built.
pub trait Writer {
    /// A writer for the next columns, which the type's slots accept.
    fn new(columns: &mut Iter<'_, Column>) -> Self;

    /// Makes room for so many rows in all. Rows go only where there is room, so that no loop has to allocate.
    fn make_room(&mut self, rows: usize);

    /// Appends a row of NULLs.
    fn push_null(&mut self);

    /// Leaves the rows out that come before `row` and have not been pushed.
    fn skip_to(&mut self, row: usize);

    /// The bytes so far of values whose size varies.
    fn variable_bytes(&self) -> usize;

    /// Adds its arrays, of any Arrow types that their columns can convert, and starts again without room.
    ///
    /// The rows that were left out are the NULLs of `skipped`.
    fn finish(&mut self, skipped: Option<&NullBuffer>, arrays: &mut Vec<ArrayRef>);
}

/// A type whose values take the same room, and the array that they make.
pub trait FixedWidth {
    type Native: Copy + Default;

    fn array(values: Vec<Self::Native>, nulls: Option<NullBuffer>, column: &Column) -> ArrayRef;
}

/// One of Arrow's primitive types.
pub struct Primitive<T>(T);

pub(super) type PrimitiveWriter<T> = FixedWriter<Primitive<T>>;

impl<T: ArrowPrimitiveType> FixedWidth for Primitive<T> {
    type Native = T::Native;

    fn array(values: Vec<T::Native>, nulls: Option<NullBuffer>, column: &Column) -> ArrayRef {
        let array = PrimitiveArray::<T>::new(values.into(), nulls);
        Arc::new(array.with_data_type(match T::DATA_TYPE {
            DataType::Decimal128(digits, _) => {
                DataType::Decimal128(digits, scale_of(column).cast_signed())
            }
            other => other,
        }))
    }
}

impl FixedWidth for bool {
    type Native = Self;

    fn array(values: Vec<Self>, nulls: Option<NullBuffer>, _: &Column) -> ArrayRef {
        let bits = BooleanBuffer::collect_bool(values.len(), |row| values[row]);
        Arc::new(BooleanArray::new(bits, nulls))
    }
}

/// Builds a column of fixed width. Arrow's builders may allocate for any row, so a loop over them cannot vectorise.
pub struct FixedWriter<T: FixedWidth> {
    /// As long as there is room.
    values: Vec<T::Native>,
    /// A bit for each of the values.
    validity: Vec<u8>,
    has_nulls: bool,
    rows: usize,
    /// The next batch is likely to be as long.
    last_rows: usize,
    pub(super) column: Column,
}

impl<T: FixedWidth> FixedWriter<T> {
    #[inline]
    pub(super) fn push(&mut self, value: T::Native) {
        self.values[self.rows] = value;
        self.rows += 1;
    }
}

impl<T: FixedWidth> Writer for FixedWriter<T> {
    fn new(columns: &mut Iter<'_, Column>) -> Self {
        let column = columns.next().expect("each slot has a column").clone();
        let (values, validity) = Default::default();
        Self { values, validity, has_nulls: false, rows: 0, last_rows: 0, column }
    }

    fn make_room(&mut self, rows: usize) {
        self.values.reserve(self.last_rows.saturating_sub(self.values.len()));
        self.values.resize(rows, T::Native::default());
        self.validity.resize(rows.div_ceil(8), u8::MAX);
    }

    #[inline]
    fn push_null(&mut self) {
        bit_util::unset_bit(&mut self.validity, self.rows);
        self.has_nulls = true;
        self.rows += 1;
    }

    #[inline]
    fn skip_to(&mut self, row: usize) {
        self.rows = row;
    }

    #[inline]
    fn variable_bytes(&self) -> usize {
        0
    }

    fn finish(&mut self, skipped: Option<&NullBuffer>, arrays: &mut Vec<ArrayRef>) {
        let (rows, mut values) = (mem::take(&mut self.rows), mem::take(&mut self.values));
        self.last_rows = values.len();
        values.truncate(rows);
        let pushed = mem::take(&mut self.has_nulls).then(|| {
            NullBuffer::new(BooleanBuffer::new(mem::take(&mut self.validity).into(), 0, rows))
        });
        arrays.push(T::array(values, NullBuffer::union(pushed.as_ref(), skipped), &self.column));
    }
}

/// Builds a column of text or bytes.
pub struct BytesWriter<T: ByteArrayType> {
    builder: GenericByteBuilder<T>,
    column: Column,
}

impl<T: ByteArrayType> BytesWriter<T> {
    #[inline]
    pub(super) fn push(&mut self, value: &T::Native) -> Result<()> {
        let len = AsRef::<[u8]>::as_ref(value).len();
        if self.variable_bytes() + len > i32::MAX as usize {
            return Err(unfit(&self.column, format_args!("a value of {len} bytes is too long")));
        }
        self.builder.append_value(value);
        Ok(())
    }

    #[inline(never)]
    fn push_nulls_to(&mut self, row: usize) {
        self.builder.append_nulls(row - self.builder.len());
    }
}

impl<T: ByteArrayType> Writer for BytesWriter<T> {
    fn new(columns: &mut Iter<'_, Column>) -> Self {
        let column = columns.next().expect("each slot has a column").clone();
        Self { builder: GenericByteBuilder::with_capacity(0, 0), column }
    }

    fn make_room(&mut self, _: usize) {}

    #[inline]
    fn push_null(&mut self) {
        self.builder.append_null();
    }

    #[inline]
    fn skip_to(&mut self, row: usize) {
        if self.builder.offsets_slice().len() <= row {
            self.push_nulls_to(row);
        }
    }

    #[inline]
    fn variable_bytes(&self) -> usize {
        self.builder.values_slice().len()
    }

    fn finish(&mut self, _: Option<&NullBuffer>, arrays: &mut Vec<ArrayRef>) {
        // The next batch is likely to be as large.
        let bytes = self.variable_bytes().min(1 << 20);
        let next = GenericByteBuilder::with_capacity(self.builder.len(), bytes + bytes / 8);
        arrays.push(Arc::new(mem::replace(&mut self.builder, next).finish()));
    }
}

//! Conversions between the layouts of text and bytes.

use std::sync::Arc;

use arrow_array::builder::GenericByteBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, Utf8Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, FixedSizeBinaryArray, GenericByteArray, StringArray,
};
use arrow_schema::DataType;

use crate::ValueErrorKind;
use crate::error::{Excerpt, Fault, Flaw};

pub(super) fn to_binary(array: &ArrayRef) -> Result<ArrayRef, Fault> {
    Ok(Arc::new(gather(array)?))
}

pub(super) fn to_utf8(array: &ArrayRef) -> Result<ArrayRef, Fault> {
    let bytes = match array.data_type() {
        DataType::Utf8 => return Ok(Arc::clone(array)),
        DataType::Utf8View => return Ok(Arc::new(copy::<Utf8Type, _>(array.as_string_view())?)),
        DataType::LargeUtf8 => return Ok(Arc::new(copy::<Utf8Type, _>(array.as_string::<i64>())?)),
        _ => gather(array)?,
    };
    let strings = StringArray::try_from_binary(bytes.clone()).map_err(|_| {
        let is_text = |row: usize| str::from_utf8(bytes.value(row)).is_ok();
        let row = (0..bytes.len()).find(|&row| !is_text(row)).unwrap_or_default();
        let lossy = String::from_utf8_lossy(bytes.value(row));
        Flaw::malformed("is not UTF-8 text").at(row, Excerpt(&lossy))
    })?;
    Ok(Arc::new(strings))
}

pub(super) fn to_hashes(array: &ArrayRef, width: u16) -> Result<ArrayRef, Fault> {
    let (values, width) = (gather(array)?, usize::from(width));
    let size = values.len().saturating_mul(width);
    Fault::check_array_size(size)?;
    let mut hashes = vec![0_u8; size];
    for (row, (hash, value)) in hashes.chunks_exact_mut(width).zip(&values).enumerate() {
        match value {
            Some(value) if value.len() == width => hash.copy_from_slice(value),
            Some(value) => {
                let predicate = format!("has {} bytes, not {width}", value.len());
                return Err(Fault::at(row, ValueErrorKind::WrongLength, "the value", predicate));
            }
            None => {}
        }
    }
    Ok(Arc::new(FixedSizeBinaryArray::new(width as i32, hashes.into(), values.nulls().cloned())))
}

/// Copies the values of any binary layout.
fn gather(array: &ArrayRef) -> Result<BinaryArray, Fault> {
    match array.data_type() {
        DataType::LargeBinary => copy(array.as_binary::<i64>()),
        DataType::BinaryView => copy(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => copy(array.as_fixed_size_binary()),
        _ => copy(array.as_binary::<i32>()),
    }
}

/// Copies nothing that lies under a NULL.
fn copy<'a, T: ByteArrayType<Native = V>, V: AsRef<[u8]> + AsRef<V> + ?Sized + 'a>(
    values: impl IntoIterator<Item = Option<&'a V>> + Array + Copy,
) -> Result<GenericByteArray<T>, Fault> {
    // Views can share their bytes, so the size is known and checked before anything is allocated.
    let bytes = values.into_iter().flatten().map(|value| AsRef::<[u8]>::as_ref(value).len()).sum();
    Fault::check_array_size(bytes)?;
    let mut builder = GenericByteBuilder::<T>::with_capacity(values.len(), bytes);
    values.into_iter().for_each(|value| builder.append_option(value));
    Ok(builder.finish())
}

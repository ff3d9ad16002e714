//! Conversions between the layouts of text and bytes.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, FixedSizeBinaryArray, StringArray};
use arrow_schema::DataType;

use crate::ValueErrorKind;
use crate::error::{Excerpt, Fault, Flaw};

pub(super) fn to_binary(array: &ArrayRef) -> Result<ArrayRef, Fault> {
    Ok(Arc::new(gather(array)?))
}

pub(super) fn to_utf8(array: &ArrayRef) -> Result<ArrayRef, Fault> {
    if *array.data_type() == DataType::Utf8 {
        return Ok(Arc::clone(array));
    }
    let bytes = gather(array)?;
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

/// Copies the values of any string or binary layout but `Utf8`, and nothing that lies under a NULL.
fn gather(array: &ArrayRef) -> Result<BinaryArray, Fault> {
    fn copy<'a, T: AsRef<[u8]> + ?Sized + 'a>(
        values: impl IntoIterator<Item = Option<&'a T>> + Array + Copy,
    ) -> Result<BinaryArray, Fault> {
        // Views can share their bytes, so the size is known and checked before anything is allocated.
        let bytes = values.into_iter().flatten().map(|value| value.as_ref().len()).sum();
        Fault::check_array_size(bytes)?;
        let mut builder = BinaryBuilder::with_capacity(values.len(), bytes);
        values.into_iter().for_each(|value| builder.append_option(value.map(T::as_ref)));
        Ok(builder.finish())
    }
    match array.data_type() {
        DataType::LargeUtf8 => copy(array.as_string::<i64>()),
        DataType::Utf8View => copy(array.as_string_view()),
        DataType::LargeBinary => copy(array.as_binary::<i64>()),
        DataType::BinaryView => copy(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => copy(array.as_fixed_size_binary()),
        _ => copy(array.as_binary::<i32>()),
    }
}

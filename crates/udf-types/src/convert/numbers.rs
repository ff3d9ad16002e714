//! Conversions between integers, decimals, floats and booleans. Each gives `None` for an array of anything else.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{ArrowNativeType, i256};
use arrow_schema::DataType;

use super::cast;
use crate::SqlType;
use crate::admit::admit;
use crate::arrays::{Values, find_flaw, map_values, narrow, natives};
use crate::error::{Fault, Flaw};
use crate::text::number::{NOT_A_DOUBLE, keeps_digits, parse_decimal};

/// To a `target` that is stored as integers, in units of `10^-scale`.
pub(super) fn to_integers(
    array: &ArrayRef,
    target: &DataType,
    scale: u8,
) -> Result<Option<ArrayRef>, Fault> {
    match target.primitive_width() {
        Some(4) => to_units::<i32>(array, target, scale),
        Some(8) => to_units::<i64>(array, target, scale),
        _ => to_units::<i128>(array, target, scale),
    }
}

fn to_units<T: ArrowNativeType + TryFrom<i128>>(
    array: &ArrayRef,
    target: &DataType,
    scale: u8,
) -> Result<Option<ArrayRef>, Fault> {
    let source = array.data_type();
    let shift = i32::from(scale) - scale_of(source);
    let is_signed = source.is_signed_integer() || source.is_decimal();
    let values = if is_signed && shift == 0 && source.primitive_width() == target.primitive_width()
    {
        Some(Values { values: natives::<T>(array), nulls: array.nulls().cloned() })
    } else if source.is_floating() {
        Some(floats_to_units(array, scale)?)
    } else if let DataType::Decimal256(..) = source {
        let factor = i256::from(10).checked_pow(shift.unsigned_abs());
        Some(map_values(array, &natives(array), |units: i256| {
            narrow(rescale(units, shift, factor)?.to_i128().ok_or(Flaw::OUT_OF_RANGE)?)
        })?)
    } else if shift == 0 {
        map_exact(array, narrow)?
    } else {
        let factor = 10_i128.checked_pow(shift.unsigned_abs());
        map_exact(array, |units| narrow(rescale(units, shift, factor)?))?
    };
    Ok(values.map(|values| values.into_array(target)))
}

fn scale_of(data_type: &DataType) -> i32 {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match *data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            scale.into()
        }
        _ => 0,
    }
}

/// Moves the point by `shift` digits. `factor` is ten to that power without its sign, unless that overflows.
fn rescale<T: arrow_array::ArrowNativeTypeOp>(
    units: T,
    shift: i32,
    factor: Option<T>,
) -> Result<T, Flaw> {
    match factor {
        _ if units.is_zero() => Ok(units),
        Some(factor) if shift >= 0 => units.mul_checked(factor).map_err(|_| Flaw::OUT_OF_RANGE),
        Some(factor) if units.mod_wrapping(factor).is_zero() => Ok(units.div_wrapping(factor)),
        None if shift >= 0 => Err(Flaw::OUT_OF_RANGE),
        _ => Err(Flaw::TOO_FINE),
    }
}

/// Maps the units of booleans, integers and decimals of up to 128 bits.
fn map_exact<T: ArrowNativeType>(
    array: &ArrayRef,
    map: impl Fn(i128) -> Result<T, Flaw>,
) -> Result<Option<Values<T>>, Fault> {
    macro_rules! stored_as {
        ($native:ty) => {
            map_values(array, &natives::<$native>(array), |units| map(units.into())).map(Some)
        };
    }
    match array.data_type() {
        DataType::Boolean
        | DataType::Int8
        | DataType::UInt8
        | DataType::Int16
        | DataType::UInt16 => map_exact(&cast(array, &DataType::Int32)?, map),
        DataType::Int32 | DataType::Decimal32(..) => stored_as!(i32),
        DataType::Int64 | DataType::Decimal64(..) => stored_as!(i64),
        DataType::UInt32 => stored_as!(u32),
        DataType::UInt64 => stored_as!(u64),
        DataType::Decimal128(..) => stored_as!(i128),
        _ => Ok(None),
    }
}

/// A whole float stands for its exact value, and any other for the shortest decimal that identifies it.
fn floats_to_units<T: ArrowNativeType + TryFrom<i128>>(
    array: &ArrayRef,
    scale: u8,
) -> Result<Values<T>, Fault> {
    let is_single = *array.data_type() == DataType::Float32;
    let doubles = admit(SqlType::Double, &cast(array, &DataType::Float64)?)?;
    let factor = 10_i128.pow(scale.into());
    map_values(&doubles, &natives(&doubles), |value: f64| {
        let mut buffer = zmij::Buffer::new();
        narrow(if value.fract() == 0.0 {
            let whole = (value.abs() < 1e37).then_some(value as i128);
            whole.and_then(|whole| whole.checked_mul(factor)).ok_or(Flaw::OUT_OF_RANGE)?
        } else if is_single {
            parse_decimal(buffer.format(value as f32), scale)?
        } else {
            parse_decimal(buffer.format(value), scale)?
        })
    })
}

pub(super) fn to_doubles(array: &ArrayRef) -> Result<Option<ArrayRef>, Fault> {
    const EXACT_POWERS: std::ops::RangeInclusive<i32> = 0..=22;
    let source = array.data_type();
    if source.is_floating() {
        return cast(array, &DataType::Float64).map(Some);
    }
    let scale = scale_of(source);
    let divisor = EXACT_POWERS.contains(&scale).then(|| 10_i128.pow(scale as u32) as f64);
    let values = if let DataType::Decimal256(..) = source {
        Some(map_values(array, &natives(array), |units: i256| through_text(units, scale))?)
    } else {
        map_exact(array, |units| match divisor {
            // Every decimal of 15 digits survives, and a division of two exact doubles finds the nearest.
            Some(divisor) if units.unsigned_abs() < 10_u128.pow(15) => {
                Ok(if scale == 0 { units as i64 as f64 } else { units as i64 as f64 / divisor })
            }
            _ if scale == 0 && units != i128::MAX && units as f64 as i128 == units => {
                Ok(units as f64)
            }
            _ => through_text(units, scale),
        })?
    };
    Ok(values.map(|values| values.into_array(&DataType::Float64)))
}

fn through_text(units: impl std::fmt::Display, scale: i32) -> Result<f64, Flaw> {
    use std::io::Write;
    // Room for the 77 digits of 256 bits, two signs and an exponent.
    let mut buffer = std::io::Cursor::new([0; 96]);
    write!(buffer, "{units}e{}", -scale).map_err(|_| NOT_A_DOUBLE)?;
    let text = str::from_utf8(&buffer.get_ref()[..buffer.position() as usize])
        .map_err(|_| NOT_A_DOUBLE)?;
    text.parse().ok().filter(|&value| keeps_digits(value, text)).ok_or(NOT_A_DOUBLE)
}

pub(super) fn to_booleans(array: &ArrayRef) -> Result<Option<ArrayRef>, Fault> {
    let Some(array) = to_integers(array, &DataType::Int64, 0)? else { return Ok(None) };
    let values = array.as_primitive::<Int64Type>().values();
    find_flaw(
        &array,
        values,
        |value| !matches!(value, 0 | 1),
        Flaw::malformed("is neither 0 nor 1"),
    )?;
    let truths = values.iter().map(|&value| value == 1).collect();
    Ok(Some(Arc::new(BooleanArray::new(truths, array.nulls().cloned()))))
}

//! Checks arrays of the mapped Arrow types against their declarations.
//!
//! This runs on every batch. Each check first folds over all values, those under NULLs too, with no branch, so that it
//! vectorises. Only if the fold finds something does a second pass look at rows and validity.

mod char_counts;
mod strings;

use std::ops::{BitOr, RangeInclusive};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::TimeUnit;
use arrow_select::nullif::nullif;
use multiversion::multiversion;

use crate::arrays::{find_flaw, map_values, natives};
use crate::error::{Fault, Flaw};
use crate::mapping::{describe, digits_of, unit_for};
use crate::time::{self, DATE_RANGE, NANOS_PER_DAY, SECONDS_PER_DAY};
use crate::{SqlType, ValueErrorKind, geometry};

pub(crate) fn admit(sql_type: SqlType, array: &ArrayRef) -> Result<ArrayRef, Fault> {
    let expected = sql_type.data_type();
    if *array.data_type() != expected {
        let reason =
            format!("needs the Arrow type {expected}, not {}", describe(array.data_type()));
        return Err(Fault::of_array(ValueErrorKind::WrongType, reason));
    }
    match sql_type {
        SqlType::Boolean | SqlType::Hashtype { .. } => {}
        SqlType::Decimal { precision, .. } => check_decimals(array, precision)?,
        SqlType::Double => return admit_doubles(array),
        SqlType::Char { length, charset } => return strings::admit_char(array, length, charset),
        SqlType::Varchar { length, charset } => {
            return strings::admit_varchar(array, length, charset);
        }
        SqlType::Date => {
            let days = array.as_primitive::<Date32Type>().values();
            check_range(array, days, DATE_RANGE, time::OUTSIDE_CALENDAR)?;
        }
        SqlType::Timestamp { precision } | SqlType::LocalTimestamp { precision } => {
            check_timestamps(array, precision)?;
        }
        SqlType::YearToMonth { precision } => check_months(array, precision)?,
        SqlType::DayToSecond { precision, fraction } => {
            return admit_day_times(array, precision, fraction);
        }
        SqlType::Geometry { .. } => {
            for (row, wkb) in array.as_binary::<i32>().iter().enumerate() {
                wkb.map_or(Ok(()), geometry::check).map_err(|flaw| flaw.at(row, "the geometry"))?;
            }
        }
    }
    Ok(Arc::clone(array))
}

/// Every bit that `bits` sets for some value, with the widest vectors that this processor has.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn bits_of_any<T: Copy, B: BitOr<Output = B> + Default, F: Fn(T) -> B>(values: &[T], bits: F) -> B {
    values.iter().fold(B::default(), |all, &value| all | bits(value))
}

/// Checks a range that holds zero.
fn check_range<T: ArrowNativeTypeOp + BitOr<Output = T> + Ord>(
    array: &ArrayRef,
    values: &[T],
    range: RangeInclusive<T>,
    flaw: Flaw,
) -> Result<(), Fault> {
    // Outside the range, one distance is negative. Unlike a 64-bit comparison, this vectorises on plain SSE2.
    let (least, most) = (*range.start(), *range.end());
    let distances = |value: T| value.sub_wrapping(least) | most.sub_wrapping(value);
    if bits_of_any(values, distances) >= T::ZERO {
        return Ok(());
    }
    find_flaw(array, values, |value| !range.contains(&value), flaw)
}

fn check_magnitude<T: ArrowPrimitiveType<Native: BitOr<Output = T::Native> + Ord>>(
    array: &ArrayRef,
    most: T::Native,
) -> Result<(), Fault> {
    let values = array.as_primitive::<T>().values();
    check_range(array, values, most.neg_wrapping()..=most, Flaw::OUT_OF_RANGE)
}

fn check_decimals(array: &ArrayRef, precision: u8) -> Result<(), Fault> {
    let digits = u32::from(precision);
    match precision {
        ..=9 => check_magnitude::<Decimal32Type>(array, 10_i32.pow(digits) - 1),
        10..=18 => check_magnitude::<Decimal64Type>(array, 10_i64.pow(digits) - 1),
        _ => check_magnitude::<Decimal128Type>(array, 10_i128.pow(digits) - 1),
    }
}

fn check_months(array: &ArrayRef, precision: u8) -> Result<(), Fault> {
    match precision {
        ..=8 => check_magnitude::<Int32Type>(array, 12 * 10_i32.pow(precision.into()) - 1),
        _ => check_magnitude::<Int64Type>(array, 12 * 10_i64.pow(precision.into()) - 1),
    }
}

fn check_timestamps(array: &ArrayRef, precision: u8) -> Result<(), Fault> {
    let (unit, values) = (unit_for(precision), natives::<i64>(array));
    // Every 64-bit count of nanoseconds lies within the calendar.
    if unit != TimeUnit::Nanosecond {
        let per_day = SECONDS_PER_DAY * 10_i64.pow(digits_of(unit));
        let (first, last) = (i64::from(*DATE_RANGE.start()), i64::from(*DATE_RANGE.end()));
        let range = first * per_day..=(last + 1) * per_day - 1;
        check_range(array, &values, range, time::OUTSIDE_CALENDAR)?;
    }
    match digits_of(unit) - u32::from(precision) {
        0 => Ok(()),
        1 => check_multiples::<10>(array, &values),
        _ => check_multiples::<100>(array, &values),
    }
}

/// The step is a constant, so that no division is left at run time.
fn check_multiples<const STEP: i64>(array: &ArrayRef, values: &[i64]) -> Result<(), Fault> {
    if values.iter().fold(0, |remainders, value| remainders | (value % STEP)) == 0 {
        return Ok(());
    }
    find_flaw(array, values, |value| value % STEP != 0, Flaw::TOO_FINE)
}

fn admit_doubles(array: &ArrayRef) -> Result<ArrayRef, Fault> {
    const EXPONENT: u64 = f64::INFINITY.to_bits();
    const EXPONENT_STEP: u64 = f64::MIN_POSITIVE.to_bits();
    let values = array.as_primitive::<Float64Type>().values();
    // Only the exponent of NaN and infinity carries into the sign bit.
    if bits_of_any(values, |value| (value.to_bits() & EXPONENT) + EXPONENT_STEP) >> 63 == 0 {
        return Ok(Arc::clone(array));
    }
    let infinite = Flaw(ValueErrorKind::OutOfRange, "is not a finite number");
    find_flaw(array, values, f64::is_infinite, infinite)?;
    Ok(with_nulls_where(array, |row| values[row].is_nan()))
}

/// The array with more NULLs. It shares the values.
fn with_nulls_where(array: &ArrayRef, is_null: impl FnMut(usize) -> bool) -> ArrayRef {
    let rows = BooleanArray::from(BooleanBuffer::collect_bool(array.len(), is_null));
    let changed = nullif(array, &rows).expect("the lengths are equal");
    if changed.null_count() > array.null_count() { changed } else { Arc::clone(array) }
}

fn admit_day_times(array: &ArrayRef, precision: u8, fraction: u8) -> Result<ArrayRef, Fault> {
    let day_limit = 10_u32.pow(precision.into());
    let step = 10_i64.pow(9 - u32::from(fraction));
    let is_normal = |value: &IntervalMonthDayNano| {
        (value.months == 0)
            & (value.days.unsigned_abs() < day_limit)
            & (value.nanoseconds.unsigned_abs() < NANOS_PER_DAY.unsigned_abs())
            & (i64::from(value.days.signum()) * value.nanoseconds.signum() >= 0)
            & (value.nanoseconds % step == 0)
    };
    let values = array.as_primitive::<IntervalMonthDayNanoType>().values();
    if values.iter().fold(true, |all, value| all & is_normal(value))
        || values.iter().enumerate().all(|(row, value)| is_normal(value) || array.is_null(row))
    {
        return Ok(Arc::clone(array));
    }
    let normalised = map_values(array, values, |value| {
        let value = time::day_time(time::interval_nanos(value)?)?;
        match value.nanoseconds % step {
            0 if is_normal(&value) => Ok(value),
            0 => Err(Flaw::OUT_OF_RANGE),
            _ => Err(Flaw::TOO_FINE),
        }
    })?;
    Ok(normalised.into_array(array.data_type()))
}

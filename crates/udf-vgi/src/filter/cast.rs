//! Casts between numbers, which round as DuckDB's do. Arrow's own truncate.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type};
use arrow_array::{ArrayRef, Decimal128Array};
use arrow_schema::DataType;

use super::normalize;
use crate::arrays::strictly;
use crate::{Error, Result};

const MOST_DIGITS: u8 = 38;

/// The shape of a type of number.
#[derive(Clone, Copy)]
enum Number {
    Integer,
    Decimal { precision: u8, scale: u8 },
    Single,
    Double,
}

impl Number {
    fn of(data_type: &DataType) -> Option<Self> {
        Some(match *data_type {
            DataType::Float32 => Self::Single,
            DataType::Float64 => Self::Double,
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale) => {
                let scale = u8::try_from(scale)
                    .ok()
                    .filter(|&scale| scale <= precision && precision <= MOST_DIGITS)?;
                Self::Decimal { precision, scale }
            }
            _ if data_type.is_integer() => Self::Integer,
            _ => return None,
        })
    }
}

pub(super) fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use Number::*;
    let decoded;
    let values = if values.data_type().is_numeric() && *values.data_type() != DataType::Float16 {
        values
    } else {
        decoded = normalize(values)?;
        &decoded
    };
    let from = values.data_type();
    let Some(shapes) = Number::of(from).zip(Number::of(to)) else {
        return Err(format!("{from} cannot be cast exactly to {to}").into());
    };
    let out_of_range = || Error::from(format!("a value of {from} is out of the range of {to}"));
    match shapes {
        (Integer, _)
        | (Single, Single | Double)
        | (Double, Double)
        | (Decimal { .. }, Decimal { .. }) => strictly(values, to),
        (Double, Single) => {
            let narrow =
                |x: f64| Some(x as f32).filter(|narrow| narrow.is_finite() || !x.is_finite());
            let doubles = values.as_primitive::<Float64Type>();
            Ok(Arc::new(
                doubles.try_unary::<_, Float32Type, _>(|x| narrow(x).ok_or_else(out_of_range))?,
            ))
        }
        (Single | Double, Integer) => {
            let doubles = strictly(values, &DataType::Float64)?;
            strictly(
                &doubles
                    .as_primitive::<Float64Type>()
                    .unary::<_, Float64Type>(f64::round_ties_even),
                to,
            )
        }
        (source @ (Single | Double), Decimal { precision, scale }) => {
            let doubles = strictly(values, &DataType::Float64)?;
            let (factor, bound) = (power_of_ten(scale) as f64, power_of_ten(precision) as f64);
            let unscaled: Decimal128Array =
                doubles.as_primitive::<Float64Type>().try_unary(|x| {
                    let rounded = (x * factor).round();
                    if (precision, scale) == (MOST_DIGITS, 0) && rounded != x.round_ties_even() {
                        // HUGEINT and DECIMAL(38,0) arrive as one type, and round a half differently.
                        return Err(format!("{x} cannot be cast exactly to {to}").into());
                    }
                    if rounded.is_nan() || rounded.abs() >= bound {
                        return Err(out_of_range());
                    }
                    Ok(if matches!(source, Single) {
                        rounded as f32 as i128
                    } else {
                        rounded as i128
                    })
                })?;
            Ok(Arc::new(unscaled.with_precision_and_scale(precision, scale.cast_signed())?))
        }
        (Decimal { .. }, Integer) => {
            strictly(&strictly(values, &DataType::Decimal128(MOST_DIGITS, 0))?, to)
        }
        (Decimal { precision, scale }, target) => {
            let decimals = strictly(values, &DataType::Decimal128(precision, scale.cast_signed()))?;
            let decimals = decimals.as_primitive::<Decimal128Type>();
            let divisor = power_of_ten(scale);
            let is_wide = precision > 18;
            let double = |x: i128| if is_wide { wide_to_double(x) } else { x as f64 };
            let single = |x: i128| if is_wide { wide_to_double(x) as f32 } else { x as f32 };
            Ok(if matches!(target, Double) {
                Arc::new(decimals.unary::<_, Float64Type>(|x| {
                    let (whole, rest) = split_unless_exact(x, divisor, f64::MANTISSA_DIGITS);
                    double(whole) + double(rest) / divisor as f64
                }))
            } else {
                Arc::new(decimals.unary::<_, Float32Type>(|x| {
                    let (whole, rest) = split_unless_exact(x, divisor, f32::MANTISSA_DIGITS);
                    single(whole) + single(rest) / divisor as f64 as f32
                }))
            })
        }
    }
}

fn power_of_ten(exponent: u8) -> i128 {
    10_i128.pow(exponent.into())
}

/// A decimal that a float cannot hold is converted as its whole part and the rest.
fn split_unless_exact(unscaled: i128, divisor: i128, mantissa_bits: u32) -> (i128, i128) {
    if unscaled.unsigned_abs() <= 1 << mantissa_bits {
        (0, unscaled)
    } else {
        (unscaled / divisor, unscaled % divisor)
    }
}

/// DuckDB converts the two halves of a 128-bit number apart, and so rounds twice.
fn wide_to_double(x: i128) -> f64 {
    let (upper, lower) = ((x >> 64) as i64, x as u64);
    if upper == -1 {
        -((u64::MAX - lower) as f64) - 1.0
    } else {
        lower as f64 + upper as f64 * u64::MAX as f64
    }
}

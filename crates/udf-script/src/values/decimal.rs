//! Exact numbers with a fraction.

use std::cmp::Ordering;
use std::fmt::{self, Display};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type};
use arrow_array::{ArrayRef, Decimal128Array};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};
use udf_types::{Column, SqlType};

use super::writer::PrimitiveWriter;
use super::{Slot, unfit, value};
use crate::Result;

/// A `DECIMAL`: `units` × 10<sup>-`scale`</sup>. Two are equal when their values are.
///
/// An argument has its column's scale. A result may have any, if its column can hold the value exactly.
///
/// ```
/// use udf_script::Decimal;
///
/// let price = Decimal::new(-50, 3);
/// assert_eq!(price.to_string(), "-0.050");
/// assert_eq!(price, Decimal::new(-5, 2));
/// assert_eq!(price.rescale(1), None);
/// assert!(Decimal::new(i128::MIN, 0) < price && price < Decimal::new(i128::MAX, 0));
/// ```
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Decimal {
    /// The digits, without the point.
    pub units: i128,
    /// How many of them follow the point.
    pub scale: u8,
}

impl Decimal {
    /// For example, `Decimal::new(1999, 2)` is 19.99.
    pub const fn new(units: i128, scale: u8) -> Self {
        Self { units, scale }
    }

    /// The same value with another scale, unless that would round or overflow.
    #[inline]
    pub fn rescale(self, scale: u8) -> Option<Self> {
        if scale == self.scale || self.units == 0 {
            return Some(Self::new(self.units, scale));
        }
        let factor = 10_i128.checked_pow(scale.abs_diff(self.scale).into())?;
        let units = match scale > self.scale {
            true => self.units.checked_mul(factor),
            false => (self.units % factor == 0).then(|| self.units / factor),
        };
        Some(Self::new(units?, scale))
    }

    /// The exact sum, unless it overflows.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        Some(Self::new(self.rescale(scale)?.units.checked_add(other.rescale(scale)?.units)?, scale))
    }

    /// The exact product, unless it overflows.
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        Some(Self::new(self.units.checked_mul(other.units)?, self.scale.checked_add(other.scale)?))
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        // Only one side is scaled up, and if it overflows it is the farther from zero.
        match (self.rescale(scale), other.rescale(scale)) {
            (Some(left), Some(right)) => left.units.cmp(&right.units),
            (None, _) => self.units.cmp(&0),
            (_, None) => 0.cmp(&other.units),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let mut digits = format!("{:01$}", self.units.unsigned_abs(), scale + 1);
        if scale > 0 {
            digits.insert(digits.len() - scale, '.');
        }
        f.pad_integral(self.units >= 0, "", &digits)
    }
}

fn slot() -> Slot {
    let default = Slot::like_valid(SqlType::decimal(36, 18)).default;
    Slot::only(default, |declared| matches!(declared, SqlType::Decimal { .. }))
}

pub(super) fn scale_of(column: &Column) -> u8 {
    if let SqlType::Decimal { scale, .. } = column.sql_type { scale } else { 0 }
}

fn widened(column: &Column, array: &ArrayRef) -> Result<Decimal128Array> {
    let wide: Decimal128Array = match array.data_type() {
        DataType::Decimal32(..) => array.as_primitive::<Decimal32Type>().unary(i128::from),
        DataType::Decimal64(..) => array.as_primitive::<Decimal64Type>().unary(i128::from),
        _ => return Ok(array.as_primitive().clone()),
    };
    Ok(wide.with_precision_and_scale(36, scale_of(column).cast_signed())?)
}

argument!(Decimal as Decimal: slot(), Decimal128Array = widened,
    |array, row| Decimal::new(value(array, row), array.scale().cast_unsigned()));
result!(Decimal as Decimal: slot(), PrimitiveWriter<Decimal128Type>, |writer, value| writer.push_decimal(value)?);

impl PrimitiveWriter<Decimal128Type> {
    #[inline]
    pub(super) fn push_decimal(&mut self, value: Decimal) -> Result<()> {
        let inexact = || unfit(&self.column, format_args!("{value} does not fit without loss"));
        let scaled = value.rescale(scale_of(&self.column)).ok_or_else(inexact)?;
        self.push(scaled.units);
        Ok(())
    }
}

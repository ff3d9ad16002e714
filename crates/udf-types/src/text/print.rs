//! Writes an admitted column as text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};

use super::{TextFormat, datetime, hash, interval, number};
use crate::arrays::{natives, write_texts};
use crate::error::{Fault, Flaw};
use crate::mapping::{digits_of, unit_for};
use crate::time::Moment;
use crate::{SqlType, geometry};

pub(crate) fn print(
    sql_type: SqlType,
    array: &ArrayRef,
    format: &TextFormat,
) -> Result<ArrayRef, Fault> {
    let mark = format.decimal_mark();
    match sql_type {
        SqlType::Char { .. } | SqlType::Varchar { .. } => Ok(Arc::clone(array)),
        SqlType::Boolean => {
            let values = array.as_boolean();
            rows(array, |row, out| out.push_str(if values.value(row) { "true" } else { "false" }))
        }
        SqlType::Decimal { precision, scale } => {
            let write =
                |units: i128, out: &mut String| number::write_decimal(units, scale, mark, out);
            match precision {
                ..=9 => values::<Decimal32Type>(array, |units, out| write(units.into(), out)),
                10..=18 => values::<Decimal64Type>(array, |units, out| write(units.into(), out)),
                _ => values::<Decimal128Type>(array, write),
            }
        }
        SqlType::Double => {
            values::<Float64Type>(array, |value, out| number::write_double(value, mark, out))
        }
        SqlType::Date => {
            let days = array.as_primitive::<Date32Type>();
            try_rows(array, |row, out| {
                datetime::write_date(Moment::from_days(days.value(row)), out)
            })
        }
        SqlType::Timestamp { precision } | SqlType::LocalTimestamp { precision } => {
            let (ticks, digits) = (natives::<i64>(array), digits_of(unit_for(precision)));
            let is_instant = matches!(sql_type, SqlType::LocalTimestamp { .. });
            try_rows(array, |row, out| {
                let moment = Moment::from_ticks(ticks[row], digits);
                let shown = moment.between(is_instant, false, &format.time_zone)?;
                datetime::write_timestamp(shown, precision, out)?;
                // In the hour that the clocks repeat, the time alone would not say which instant this is.
                if shown.between(false, is_instant, &format.time_zone).is_err() {
                    datetime::write_offset(shown.seconds - moment.seconds, out);
                }
                Ok(())
            })
        }
        SqlType::YearToMonth { precision } => {
            let write =
                |months: i64, out: &mut String| interval::write_months(months, precision, out);
            match precision {
                ..=8 => values::<Int32Type>(array, |months, out| write(months.into(), out)),
                _ => values::<Int64Type>(array, write),
            }
        }
        SqlType::DayToSecond { precision, fraction } => {
            values::<IntervalMonthDayNanoType>(array, |value, out| {
                interval::write_day_time(value, precision, fraction, out);
            })
        }
        SqlType::Hashtype { .. } => {
            let hashes = array.as_fixed_size_binary();
            rows(array, |row, out| hash::write_hex(hashes.value(row), out))
        }
        SqlType::Geometry { .. } => {
            let geometries = array.as_binary::<i32>();
            try_rows(array, |row, out| geometry::write_wkt(geometries.value(row), out))
        }
    }
}

fn try_rows(
    array: &ArrayRef,
    write: impl Fn(usize, &mut String) -> Result<(), Flaw>,
) -> Result<ArrayRef, Fault> {
    write_texts(array.as_ref(), array.len(), |row, out| {
        write(row, out).map_err(|flaw| flaw.at(row, "the value"))
    })
}

fn rows(array: &ArrayRef, write: impl Fn(usize, &mut String)) -> Result<ArrayRef, Fault> {
    try_rows(array, |row, out| {
        write(row, out);
        Ok(())
    })
}

fn values<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    write: impl Fn(T::Native, &mut String),
) -> Result<ArrayRef, Fault> {
    let values = array.as_primitive::<T>().values();
    rows(array, |row, out| write(values[row], out))
}

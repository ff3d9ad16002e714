//! Conversions between dates, timestamps, durations and intervals. Each gives `None` for an array of anything else.

use arrow_array::timezone::Tz;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, IntervalDayTime, IntervalMonthDayNano};
use arrow_schema::{DataType, IntervalUnit};

use super::numbers::to_integers;
use crate::ValueErrorKind;
use crate::arrays::{Values, map_values, natives};
use crate::error::{Fault, Flaw};
use crate::mapping::{digits_of, is_zoned};
use crate::time::{Moment, NANOS_PER_DAY, day_time};

/// To a date or a timestamp. `zone` links instants to wall-clock times.
pub(super) fn to_moments(
    array: &ArrayRef,
    target: &DataType,
    zone: &Tz,
) -> Result<Option<ArrayRef>, Fault> {
    let is_instant = |data_type: &DataType| match data_type {
        DataType::Timestamp(_, zone) => is_zoned(zone.as_deref()),
        _ => false,
    };
    let (from_instant, to_instant) = (is_instant(array.data_type()), is_instant(target));
    let moved = |moment: Moment| moment.between(from_instant, to_instant, zone);
    match (array.data_type(), target) {
        (DataType::Timestamp(from, _), DataType::Timestamp(to, _))
            if from == to && from_instant == to_instant =>
        {
            let values = Values::<i64> { values: natives(array), nulls: array.nulls().cloned() };
            Ok(Some(values.into_array(target)))
        }
        (_, &DataType::Timestamp(unit, _)) => {
            map_moments(array, target, |moment| moved(moment)?.to_ticks(digits_of(unit)))
        }
        _ => map_moments(array, target, |moment| moved(moment)?.to_days()),
    }
}

fn map_moments<T: ArrowNativeType>(
    array: &ArrayRef,
    target: &DataType,
    map: impl Fn(Moment) -> Result<T, Flaw>,
) -> Result<Option<ArrayRef>, Fault> {
    let of_ticks =
        |digits| map_values(array, &natives(array), |ticks| map(Moment::from_ticks(ticks, digits)));
    let values = match array.data_type() {
        DataType::Date32 => map_values(array, &natives(array), |days| map(Moment::from_days(days))),
        DataType::Date64 => of_ticks(3),
        DataType::Timestamp(unit, _) => of_ticks(digits_of(*unit)),
        _ => return Ok(None),
    };
    Ok(Some(values?.into_array(target)))
}

pub(super) fn to_months(array: &ArrayRef, target: &DataType) -> Result<Option<ArrayRef>, Fault> {
    let months: Values<i32> = match array.data_type() {
        DataType::Interval(IntervalUnit::YearMonth) => map_values(array, &natives(array), Ok)?,
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            map_values(array, &natives(array), |value| match value {
                IntervalMonthDayNano { months, days: 0, nanoseconds: 0 } => Ok(months),
                _ => Err(Flaw(ValueErrorKind::Inexact, "has days or a time, which are not months")),
            })?
        }
        _ => return Ok(None),
    };
    to_integers(&months.into_array(&DataType::Int32), target, 0)
}

pub(super) fn to_day_times(array: &ArrayRef, target: &DataType) -> Result<Option<ArrayRef>, Fault> {
    let values = match array.data_type() {
        DataType::Duration(unit) => {
            let step = 10_i128.pow(9 - digits_of(*unit));
            map_values(array, &natives(array), |ticks: i64| day_time(i128::from(ticks) * step))
        }
        DataType::Interval(IntervalUnit::DayTime) => {
            map_values(array, &natives(array), |IntervalDayTime { days, milliseconds }| {
                let nanos = i128::from(milliseconds) * 1_000_000;
                day_time(i128::from(days) * i128::from(NANOS_PER_DAY) + nanos)
            })
        }
        _ => return Ok(None),
    };
    Ok(Some(values?.into_array(target)))
}

//! Arithmetic on points in time and on intervals.

use std::ops::RangeInclusive;

use arrow_array::timezone::Tz;
use arrow_buffer::IntervalMonthDayNano;
use chrono::{DateTime, MappedLocalTime, NaiveDateTime, Offset, TimeZone};

use crate::ValueErrorKind;
use crate::error::Flaw;

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub(crate) const NANOS_PER_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;
/// 0001-01-01 to 9999-12-31, in days from 1970.
pub(crate) const DATE_RANGE: RangeInclusive<i32> = -719_162..=2_932_896;
pub(crate) const OUTSIDE_CALENDAR: Flaw =
    Flaw(ValueErrorKind::OutOfRange, "is outside the years 0001 to 9999");

/// Time from the start of 1970, on a wall clock or in UTC.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub seconds: i64,
    pub nanos: u32,
}

impl Moment {
    /// From a count of units that have `digits` fractional digits of a second.
    pub(crate) fn from_ticks(ticks: i64, digits: u32) -> Self {
        let per_second = 10_i64.pow(digits);
        let nanos = ticks.rem_euclid(per_second) as u32 * 10_u32.pow(9 - digits);
        Self { seconds: ticks.div_euclid(per_second), nanos }
    }

    pub(crate) fn from_days(days: i32) -> Self {
        Self { seconds: i64::from(days) * SECONDS_PER_DAY, nanos: 0 }
    }

    pub(crate) fn to_ticks(self, digits: u32) -> Result<i64, Flaw> {
        let step = 10_u32.pow(9 - digits);
        if !self.nanos.is_multiple_of(step) {
            return Err(Flaw::TOO_FINE);
        }
        let whole = i128::from(self.seconds) * i128::from(10_i64.pow(digits));
        i64::try_from(whole + i128::from(self.nanos / step)).map_err(|_| match digits {
            9 => Flaw(
                ValueErrorKind::OutOfRange,
                "is outside 1677-09-21 to 2262-04-11, which is all that 64-bit nanoseconds hold; \
                 a precision of 6 or less has no such limit",
            ),
            _ => OUTSIDE_CALENDAR,
        })
    }

    pub(crate) fn to_days(self) -> Result<i32, Flaw> {
        if self.nanos != 0 || self.seconds % SECONDS_PER_DAY != 0 {
            return Err(Flaw(ValueErrorKind::Inexact, "has a time of day, which DATE would lose"));
        }
        i32::try_from(self.seconds / SECONDS_PER_DAY).map_err(|_| OUTSIDE_CALENDAR)
    }

    pub(crate) fn civil(self) -> Result<NaiveDateTime, Flaw> {
        let utc = DateTime::from_timestamp(self.seconds, self.nanos);
        utc.map(|utc| utc.naive_utc()).ok_or(OUTSIDE_CALENDAR)
    }

    pub(crate) fn plus_seconds(self, seconds: i32) -> Self {
        Self { seconds: self.seconds + i64::from(seconds), ..self }
    }

    /// Turns an instant into the time on a clock in `zone`, or the reverse, or leaves this as it is.
    pub(crate) fn between(
        self,
        is_instant: bool,
        to_instant: bool,
        zone: &Tz,
    ) -> Result<Self, Flaw> {
        match (is_instant, to_instant) {
            (true, false) => self.to_wall_clock(zone),
            (false, true) => self.to_instant(zone),
            _ => Ok(self),
        }
    }

    fn to_wall_clock(self, zone: &Tz) -> Result<Self, Flaw> {
        let offset = zone.offset_from_utc_datetime(&self.civil()?).fix();
        Ok(self.plus_seconds(offset.local_minus_utc()))
    }

    fn to_instant(self, zone: &Tz) -> Result<Self, Flaw> {
        match zone.offset_from_local_datetime(&self.civil()?) {
            MappedLocalTime::Single(offset) => {
                Ok(self.plus_seconds(offset.fix().utc_minus_local()))
            }
            MappedLocalTime::Ambiguous(..) => Err(Flaw::ambiguous(
                "happens twice in the time zone, as its clocks go back; add an offset such as +01:00",
            )),
            MappedLocalTime::None => {
                Err(Flaw::malformed("never happens in the time zone, as its clocks go forward"))
            }
        }
    }
}

/// The length of an interval without months.
pub(crate) fn interval_nanos(value: IntervalMonthDayNano) -> Result<i128, Flaw> {
    if value.months != 0 {
        return Err(Flaw(ValueErrorKind::Inexact, "has months, which have no length in days"));
    }
    Ok(i128::from(value.days) * i128::from(NANOS_PER_DAY) + i128::from(value.nanoseconds))
}

/// Whole days and the rest of a day, with one sign.
pub(crate) fn day_time(nanos: i128) -> Result<IntervalMonthDayNano, Flaw> {
    let day = i128::from(NANOS_PER_DAY);
    let days = i32::try_from(nanos / day).map_err(|_| Flaw::OUT_OF_RANGE)?;
    Ok(IntervalMonthDayNano::new(0, days, (nanos % day) as i64))
}

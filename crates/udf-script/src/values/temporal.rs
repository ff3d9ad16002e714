//! Dates, timestamps and intervals.

use std::slice::Iter;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use arrow_array::{
    Array, ArrayRef, Date32Array, Int64Array, IntervalMonthDayNanoArray, make_array,
};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, TimeUnit};
use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use udf_types::{Column, SqlType};

use super::numbers::integers;
use super::writer::PrimitiveWriter;
use super::{Arguments, BoundArrays, Row, Slot, Writer, as_type, unfit, value};
use crate::Result;

/// An `INTERVAL YEAR TO MONTH`, as a count of months.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Months(pub i64);

const DATE: Slot = Slot::like(SqlType::Date);
const NANOS_PER_SECOND: i64 = 1_000_000_000;
const ADMITTED: &str = "admitted values lie within the calendar";

argument!(NaiveDate as NaiveDate: DATE,
    Date32Array = |column, array| Ok(as_type(SqlType::Date, column, array)?.as_primitive().clone()),
    |array, row| NaiveDate::from_epoch_days(value(array, row)).expect(ADMITTED));
result!(NaiveDate as NaiveDate: DATE, PrimitiveWriter<Date32Type>,
    |writer, date| writer.push(date.to_epoch_days()));

fn months() -> Slot {
    Slot::like_valid(SqlType::year_to_month(9))
}

argument!(Months as Months: months(), Int64Array = integers, |array, row| Months(value(array, row)));
result!(Months as Months: months(), PrimitiveWriter<Int64Type>, |writer, months| writer.push(months.0));

fn day_time() -> Slot {
    Slot::like_valid(SqlType::day_to_second(9, 9))
}

argument!(TimeDelta as TimeDelta: day_time(), IntervalMonthDayNanoArray = |_, array| Ok(array.as_primitive().clone()),
    |array, row| TimeDelta::days(array.value(row).days.into()) + TimeDelta::nanoseconds(array.value(row).nanoseconds));
result!(TimeDelta as TimeDelta: day_time(), PrimitiveWriter<IntervalMonthDayNanoType>, |writer, delta| {
    let days = delta.num_days();
    let nanos = (delta.num_seconds() - days * 86_400) * NANOS_PER_SECOND + i64::from(delta.subsec_nanos());
    let days = days.try_into().map_err(|_| unfit(&writer.column, format_args!("{days} days are out of range")))?;
    writer.push(IntervalMonthDayNano::new(0, days, nanos));
});

/// The Arrow type in which a column's moments are counted, and its ticks in a second.
fn clock_of(column: &Column) -> (DataType, i64) {
    match column.sql_type.data_type() {
        clock @ DataType::Timestamp(TimeUnit::Nanosecond, _) => (clock, NANOS_PER_SECOND),
        clock @ DataType::Timestamp(TimeUnit::Microsecond, _) => (clock, 1_000_000),
        clock @ DataType::Timestamp(TimeUnit::Millisecond, _) => (clock, 1_000),
        clock @ DataType::Timestamp(TimeUnit::Second, _) => (clock, 1),
        _ => (DataType::Timestamp(TimeUnit::Second, None), 1),
    }
}

/// The same 64-bit values under another Arrow type.
fn retyped(array: &dyn Array, data_type: DataType) -> ArrayRef {
    let data = array.to_data().into_builder().data_type(data_type).build();
    make_array(data.expect("both types have one layout"))
}

/// Timestamps of any unit, being read or written.
pub struct Ticks<T> {
    ticks: T,
    per_second: i64,
}

impl Ticks<Int64Array> {
    fn of(arrays: &mut BoundArrays<'_>) -> Result<Self> {
        let (column, array) = arrays.next().expect("each slot has a column");
        let array = match column.sql_type {
            SqlType::Date => &as_type(SqlType::timestamp(0)?, column, array)?,
            _ => array,
        };
        let ticks = retyped(array, DataType::Int64).as_primitive().clone();
        Ok(Self { ticks, per_second: clock_of(column).1 })
    }

    #[inline]
    fn get(&self, row: usize) -> DateTime<Utc> {
        let ticks = value(&self.ticks, row);
        // Each divides by a constant, which is several times as fast.
        match self.per_second {
            1 => DateTime::from_timestamp(ticks, 0),
            1_000 => DateTime::from_timestamp_millis(ticks),
            1_000_000 => DateTime::from_timestamp_micros(ticks),
            _ => Some(DateTime::from_timestamp_nanos(ticks)),
        }
        .expect(ADMITTED)
    }
}

impl Ticks<PrimitiveWriter<Int64Type>> {
    #[inline]
    fn push(&mut self, moment: DateTime<Utc>) -> Result<()> {
        let refuse = |reason| unfit(&self.ticks.column, format_args!("{moment:?} {reason}"));
        let nanos = moment.timestamp_subsec_nanos();
        let step = NANOS_PER_SECOND as u32 / self.per_second as u32;
        if !nanos.is_multiple_of(step) {
            return Err(refuse("has more fractional digits than the type keeps"));
        }
        let whole = i128::from(moment.timestamp()) * i128::from(self.per_second);
        let ticks = i64::try_from(whole + i128::from(nanos / step)).map_err(|_| {
            refuse("is outside the years 1677 to 2262, which is all that 64-bit nanoseconds hold")
        })?;
        self.ticks.push(ticks);
        Ok(())
    }
}

impl Writer for Ticks<PrimitiveWriter<Int64Type>> {
    fn new(columns: &mut Iter<'_, Column>) -> Self {
        let ticks = PrimitiveWriter::new(columns);
        Self { per_second: clock_of(&ticks.column).1, ticks }
    }

    fn make_room(&mut self, rows: usize) {
        self.ticks.make_room(rows);
    }

    #[inline]
    fn push_null(&mut self) {
        self.ticks.push_null();
    }

    #[inline]
    fn skip_to(&mut self, row: usize) {
        self.ticks.skip_to(row);
    }

    #[inline]
    fn variable_bytes(&self) -> usize {
        0
    }

    fn finish(&mut self, skipped: Option<&NullBuffer>, arrays: &mut Vec<ArrayRef>) {
        self.ticks.finish(skipped, arrays);
        if let Some(ticks) = arrays.last_mut() {
            *ticks = retyped(ticks, clock_of(&self.ticks.column).0);
        }
    }
}

macro_rules! timestamp {
    ($type:ty, $default:expr, $from_utc:expr, $to_utc:expr) => {
        impl Arguments for $type {
            const WIDTH: usize = 1;
            type Value<'a> = Self;
            type Reader = Ticks<Int64Array>;

            fn slots(slots: &mut Vec<Slot>) {
                slots.push(Slot::like_valid($default));
            }

            fn reader(arrays: &mut BoundArrays<'_>) -> Result<Self::Reader> {
                Ticks::of(arrays)
            }

            fn unreadable(reader: &Self::Reader) -> Option<NullBuffer> {
                reader.ticks.nulls().cloned()
            }

            #[inline]
            fn is_readable(reader: &Self::Reader, row: usize) -> bool {
                reader.ticks.is_valid(row)
            }

            #[inline]
            fn read(reader: &Self::Reader, row: usize) -> Self {
                $from_utc(&reader.get(row))
            }
        }

        impl Row for $type {
            const WIDTH: usize = 1;
            type Value<'a> = Self;
            type Writer = Ticks<PrimitiveWriter<Int64Type>>;

            fn slots(slots: &mut Vec<Slot>) {
                <Self as Arguments>::slots(slots);
            }

            #[inline]
            fn push(writer: &mut Self::Writer, moment: Self) -> Result<()> {
                writer.push($to_utc(&moment))
            }
        }
    };
}

timestamp!(NaiveDateTime, SqlType::timestamp(6), DateTime::naive_utc, NaiveDateTime::and_utc);
timestamp!(DateTime<Utc>, SqlType::local_timestamp(6), DateTime::to_utc, DateTime::to_utc);

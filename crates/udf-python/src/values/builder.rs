//! Python objects as the array of a column.

use std::mem;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, IntervalMonthDayNano};
use arrow_array::{Array, ArrayRef, BooleanArray, make_array};
use arrow_buffer::{BooleanBufferBuilder, Buffer, MutableBuffer, NullBuffer};
use arrow_cast::parse::parse_decimal;
use arrow_data::ArrayData;
use arrow_schema::DataType;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString};
use udf_types::{Charset, Column, SqlType, TextFormat, ValueError};

use super::value::Value;
use super::{NANOS_PER_DAY, nanos_in, refused, unfit};

/// Collects a column's values. One that does not fit is refused at once, and leaves no trace.
///
/// Values that plainly fit are stored here. [`Column::convert`] judges all others.
pub(crate) struct Builder {
    column: Column,
    kind: Kind,
    /// In Arrow's layout, except that a boolean takes a byte.
    values: MutableBuffer,
    /// The bytes of one value, or `None` where `offsets` tells them.
    width: Option<usize>,
    offsets: Vec<i32>,
    null_rows: Vec<usize>,
    rows: usize,
    cuts_timestamps: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Double,
    /// Magnitudes below `limit` fit.
    Integer {
        limit: u64,
    },
    Text {
        length: usize,
        charset: Charset,
    },
    Other,
}

impl Builder {
    pub(crate) fn new(column: &Column) -> Self {
        let kind = match column.sql_type {
            SqlType::Double => Kind::Double,
            SqlType::Decimal { precision, scale: 0, .. } => {
                Kind::Integer { limit: 10_u64.saturating_pow(precision.into()) }
            }
            SqlType::Char { length, charset, .. } | SqlType::Varchar { length, charset, .. } => {
                Kind::Text { length: length as usize, charset }
            }
            _ => Kind::Other,
        };
        let width = match column.sql_type {
            SqlType::Boolean => Some(1),
            SqlType::Hashtype { bytes, .. } => Some(bytes.into()),
            other => other.data_type().primitive_width(),
        };
        let (values, offsets, null_rows) = (MutableBuffer::new(0), vec![0], Vec::new());
        let column = column.clone();
        Self { column, kind, values, width, offsets, null_rows, rows: 0, cuts_timestamps: false }
    }

    /// A `datetime` has microseconds whether a script means them or not, so as in Exasol, a result
    /// keeps only the digits that its column declares.
    pub(crate) fn for_results(column: &Column) -> Self {
        Self { cuts_timestamps: true, ..Self::new(column) }
    }

    /// About how large the finished array will be.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        match self.column.sql_type {
            SqlType::Char { length, .. } => self.values.len().max(self.rows * length as usize),
            _ => self.values.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, object: &Bound<'_, PyAny>) -> PyResult<()> {
        if !self.push_common(object) {
            self.push_other(object)?;
        }
        self.rows += 1;
        Ok(())
    }

    /// Takes the last value back.
    pub(crate) fn pop(&mut self) {
        self.rows -= 1;
        self.null_rows.pop_if(|row| *row == self.rows);
        self.offsets.truncate(self.rows + 1);
        let end = self.width.map_or_else(|| self.offsets[self.rows] as usize, |it| it * self.rows);
        self.values.truncate(end);
    }

    /// The admitted array of the values so far. The builder starts again.
    pub(crate) fn finish(&mut self) -> Result<ArrayRef, ValueError> {
        let rows = mem::take(&mut self.rows);
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, true);
            self.null_rows.drain(..).for_each(|row| valid.set_bit(row, false));
            NullBuffer::new(valid.finish())
        });
        // The next array is likely to be as large.
        let next = MutableBuffer::new(self.values.len());
        let values = Buffer::from(mem::replace(&mut self.values, next));
        let data_type = self.column.sql_type.data_type();
        if data_type == DataType::Boolean {
            let truths = values.iter().map(|&byte| byte != 0).collect();
            return Ok(Arc::new(BooleanArray::new(truths, nulls)));
        }
        let offsets = self.width.is_none().then(|| mem::replace(&mut self.offsets, vec![0]));
        let buffers = offsets.map(Buffer::from_vec).into_iter().chain([values]).collect();
        let data = ArrayData::builder(data_type).len(rows).nulls(nulls).buffers(buffers).build();
        self.column.admit(&make_array(data.expect("the buffers have the type's layout")))
    }

    #[inline(always)]
    fn push_common(&mut self, object: &Bound<'_, PyAny>) -> bool {
        match self.kind {
            Kind::Double => {
                if let Ok(float) = object.cast_exact::<PyFloat>()
                    && let float = float.value()
                    && !float.is_infinite()
                {
                    self.values.push(float);
                    return true;
                }
            }
            Kind::Integer { limit } => {
                if object.is_exact_instance_of::<PyInt>()
                    && let Ok(whole) = object.extract::<i64>()
                    && whole.unsigned_abs() < limit
                {
                    self.push_units(whole.into());
                    return true;
                }
            }
            Kind::Text { length, charset } => {
                if let Ok(text) = object.cast_exact::<PyString>()
                    && let Ok(text) = text.to_str()
                    && (text.len() <= length || text.chars().count() <= length)
                    && (charset == Charset::Utf8 || text.is_ascii())
                {
                    return self.push_bytes(text.as_bytes());
                }
            }
            Kind::Other => {}
        }
        false
    }

    #[inline(never)]
    fn push_other(&mut self, object: &Bound<'_, PyAny>) -> PyResult<()> {
        let sql_type = self.column.sql_type;
        let value = Value::of(object).map_err(|error| refused(&self.column, error))?;
        if let (Some(Value::Moment { is_instant: true, .. }), SqlType::Timestamp { .. }) =
            (&value, sql_type)
        {
            return Err(refused(&self.column, "cannot take a datetime that has a time zone"));
        }
        let Some(mut value) = value.filter(|value| value.suits(sql_type)) else {
            let class = object.get_type().fully_qualified_name()?;
            return Err(refused(&self.column, format_args!("cannot take a value of type {class}")));
        };
        if self.cuts_timestamps
            && let Value::Moment { nanos, .. } = &mut value
            && let SqlType::Timestamp { precision, .. } | SqlType::LocalTimestamp { precision, .. } =
                sql_type
        {
            *nanos -= nanos.rem_euclid(step_of(precision).into());
        }
        match (&value, sql_type) {
            (Value::Null, _) => self.push_null(),
            (&Value::Boolean(truth), _) => self.values.push(u8::from(truth)),
            (&Value::Date(days), _) => self.values.push(days),
            (&Value::Float(float), SqlType::Double) if float.is_finite() => self.values.push(float),
            // A quotient of decimals is as approximate as the double nearest to it.
            (Value::Decimal(text), SqlType::Double)
                if let Some(float) = text.parse::<f64>().ok().filter(|it| it.is_finite()) =>
            {
                self.values.push(float);
            }
            (&Value::Integer(whole), SqlType::Double) if whole.unsigned_abs() <= 1 << 53 => {
                self.values.push(whole as f64);
            }
            (Value::Bytes(hash), SqlType::Hashtype { .. }) if self.width == Some(hash.len()) => {
                self.values.extend_from_slice(hash);
            }
            _ if let Some(span) = exact_span(&value, sql_type) => self.values.push(span),
            _ if let Some(units) = exact_units(&value, sql_type) => self.push_units(units),
            _ => self.push_converted(&value)?,
        }
        Ok(())
    }

    fn push_converted(&mut self, value: &Value) -> PyResult<()> {
        let array = value.to_array();
        let array = array.ok_or_else(|| refused(&self.column, "the value is out of range"))?;
        let array = self.column.convert(&array, &TextFormat::default()).map_err(unfit)?;
        let data = array.to_data();
        let bytes = match (array.data_type(), self.width) {
            _ if array.is_null(0) => {
                self.push_null();
                return Ok(());
            }
            (_, Some(width)) => &data.buffers()[0][data.offset() * width..][..width],
            (DataType::Utf8, _) => array.as_string::<i32>().value(0).as_bytes(),
            _ => array.as_binary::<i32>().value(0),
        };
        if self.push_bytes(bytes) {
            return Ok(());
        }
        Err(refused(&self.column, "the values would outgrow the 2 GiB of one array"))
    }

    fn push_null(&mut self) {
        self.null_rows.push(self.rows);
        match self.width {
            Some(width) => self.values.extend_zeros(width),
            None => self.offsets.push(self.offsets[self.rows]),
        }
    }

    /// The caller has found that they fit the column's width.
    #[inline]
    fn push_units(&mut self, units: i128) {
        match self.width {
            Some(4) => self.values.push(units as i32),
            Some(8) => self.values.push(units as i64),
            _ => self.values.push(units),
        }
    }

    /// Returns whether there was room.
    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) -> bool {
        if self.width.is_none() {
            let Ok(end) = i32::try_from(self.values.len() + bytes.len()) else { return false };
            self.offsets.push(end);
        }
        self.values.extend_from_slice(bytes);
        true
    }
}

/// A `timedelta` of less than 292 years that plainly fits.
fn exact_span(value: &Value, sql_type: SqlType) -> Option<IntervalMonthDayNano> {
    let (&Value::Span(nanos), SqlType::DayToSecond { precision, fraction, .. }) = (value, sql_type)
    else {
        return None;
    };
    let nanos = i64::try_from(nanos).ok()?;
    let days = (nanos / NANOS_PER_DAY) as i32;
    let fits = days.unsigned_abs() < 10_u32.pow(precision.into()) && nanos % step_of(fraction) == 0;
    fits.then(|| IntervalMonthDayNano::new(0, days, nanos % NANOS_PER_DAY))
}

/// The nanoseconds in the last of this many fractional digits.
fn step_of(digits: u8) -> i64 {
    10_i64.pow(9 - u32::from(digits))
}

/// The integer that stores a number, months or a timestamp, where that is plain to see.
fn exact_units(value: &Value, sql_type: SqlType) -> Option<i128> {
    /// The years 0002 to 9998, in nanoseconds from 1970.
    const SAFE_YEARS: std::ops::Range<i128> =
        -62_100_000_000_000_000_000..253_370_000_000_000_000_000;
    match (value, sql_type) {
        (&Value::Integer(whole), SqlType::Decimal { precision, scale, .. }) => whole
            .checked_mul(10_i128.pow(scale.into()))
            .filter(|units| units.unsigned_abs() < 10_u128.pow(precision.into())),
        (&Value::Integer(months), SqlType::YearToMonth { precision, .. }) => {
            (months.unsigned_abs() < 12 * 10_u128.pow(precision.into())).then_some(months)
        }
        (Value::Decimal(text), SqlType::Decimal { precision, scale, .. }) => {
            let fraction = text.split_once('.').map_or(0, |(_, digits)| digits.len());
            let is_exact = fraction <= scale.into() && !text.contains(['E', 'e']);
            let parse = || parse_decimal::<Decimal128Type>(text, precision, scale.cast_signed());
            let units = is_exact.then(parse)?.ok();
            units.filter(|units| units.unsigned_abs() < 10_u128.pow(precision.into()))
        }
        (
            &Value::Moment { nanos, .. },
            SqlType::Timestamp { precision, .. } | SqlType::LocalTimestamp { precision, .. },
        ) => {
            let DataType::Timestamp(unit, _) = sql_type.data_type() else { return None };
            let is_exact = nanos % i128::from(step_of(precision)) == 0;
            let ticks = i64::try_from(nanos / i128::from(nanos_in(unit))).ok()?;
            (is_exact && SAFE_YEARS.contains(&nanos)).then_some(ticks.into())
        }
        _ => None,
    }
}

//! The values of an array as Python objects.

use std::sync::OnceLock;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, DecimalType, IntervalMonthDayNano};
use arrow_array::{Array, ArrayRef, BooleanArray, FixedSizeBinaryArray, StringArray};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use chrono::{DateTime, Datelike, Timelike};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyNone, PyString};
use udf_types::{Column, TextFormat, ValueError};

use super::{EPOCH_ORDINAL, Library, NANOS_PER_SECOND, nanos_in, unfit};

const SHORT_TEXT_BYTES: usize = 256;

/// An array that its column has admitted, ready to be read row by row.
pub(crate) struct Cells {
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Booleans(BooleanArray),
    Doubles(ScalarBuffer<f64>),
    Integers(Units),
    Decimals {
        units: Units,
        precision: u8,
        scale: i8,
    },
    Texts(StringArray),
    Dates(ScalarBuffer<i32>),
    Moments {
        ticks: ScalarBuffer<i64>,
        nanos_per_tick: i64,
        is_instant: bool,
    },
    Spans(ScalarBuffer<IntervalMonthDayNano>),
    Hashes(FixedSizeBinaryArray),
    /// All are spelled when the first is read.
    Geometries(Column, ArrayRef, OnceLock<Result<ArrayRef, ValueError>>),
}

enum Units {
    Of32(ScalarBuffer<i32>),
    Of64(ScalarBuffer<i64>),
    Of128(ScalarBuffer<i128>),
}

impl Units {
    fn of(array: &ArrayRef) -> Self {
        match array.data_type().primitive_width() {
            Some(4) => Self::Of32(natives(array)),
            Some(8) => Self::Of64(natives(array)),
            _ => Self::Of128(natives(array)),
        }
    }

    #[inline]
    fn get(&self, row: usize) -> i128 {
        match self {
            Self::Of32(units) => units[row].into(),
            Self::Of64(units) => units[row].into(),
            Self::Of128(units) => units[row],
        }
    }
}

fn natives<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

impl Cells {
    pub(crate) fn new(column: &Column, array: &ArrayRef) -> Self {
        use DataType::{Decimal32, Decimal64, Decimal128};
        let values = match *array.data_type() {
            DataType::Boolean => Values::Booleans(array.as_boolean().clone()),
            DataType::Float64 => Values::Doubles(natives(array)),
            DataType::Utf8 => Values::Texts(array.as_string().clone()),
            DataType::Date32 => Values::Dates(natives(array)),
            DataType::Timestamp(unit, ref zone) => Values::Moments {
                ticks: natives(array),
                nanos_per_tick: nanos_in(unit),
                is_instant: zone.is_some(),
            },
            DataType::Interval(_) => Values::Spans(natives(array)),
            DataType::FixedSizeBinary(_) => Values::Hashes(array.as_fixed_size_binary().clone()),
            DataType::Binary => Values::Geometries(column.clone(), array.clone(), OnceLock::new()),
            Decimal32(precision, scale @ 1..)
            | Decimal64(precision, scale @ 1..)
            | Decimal128(precision, scale @ 1..) => {
                Values::Decimals { units: Units::of(array), precision, scale }
            }
            _ => Values::Integers(Units::of(array)),
        };
        Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), values }
    }

    /// A value that is as quick to make again as to remember: NULL, a small number or short text.
    #[inline(always)]
    pub(crate) fn get_plain<'py>(&self, py: Python<'py>, row: usize) -> Option<Bound<'py, PyAny>> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Some(PyNone::get(py).to_owned().into_any());
        }
        match &self.values {
            Values::Booleans(values) => {
                Some(PyBool::new(py, values.value(row)).to_owned().into_any())
            }
            Values::Doubles(values) => Some(PyFloat::new(py, values[row]).into_any()),
            Values::Integers(units) => {
                Some(PyInt::new(py, i64::try_from(units.get(row)).ok()?).into_any())
            }
            Values::Texts(texts) => {
                let text = Some(texts.value(row)).filter(|text| text.len() <= SHORT_TEXT_BYTES)?;
                Some(PyString::new(py, text).into_any())
            }
            _ => None,
        }
    }

    pub(crate) fn get<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Bound<'py, PyAny>> {
        if let Some(value) = self.get_plain(py, row) {
            return Ok(value);
        }
        match &self.values {
            Values::Booleans(values) => values.value(row).into_bound_py_any(py),
            Values::Doubles(values) => values[row].into_bound_py_any(py),
            Values::Integers(units) => units.get(row).into_bound_py_any(py),
            Values::Decimals { units, precision, scale } => {
                let text = Decimal128Type::format_decimal(units.get(row), *precision, *scale);
                Library::get(py)?.decimal.bind(py).call1((text,))
            }
            Values::Texts(texts) => Ok(PyString::new(py, texts.value(row)).into_any()),
            Values::Dates(days) => {
                Library::get(py)?.from_ordinal.bind(py).call1((days[row] + EPOCH_ORDINAL,))
            }
            Values::Moments { ticks, nanos_per_tick, is_instant } => {
                let per_second = NANOS_PER_SECOND / nanos_per_tick;
                let nanos = ticks[row].rem_euclid(per_second) * nanos_per_tick;
                let seconds = ticks[row].div_euclid(per_second);
                with_rest(datetime(py, seconds, nanos / 1_000, *is_instant)?, nanos)
            }
            Values::Spans(spans) => {
                let IntervalMonthDayNano { days, nanoseconds, .. } = spans[row];
                with_rest(whole_micros(py, days.into(), nanoseconds)?, nanoseconds)
            }
            Values::Hashes(hashes) => Ok(PyBytes::new(py, hashes.value(row)).into_any()),
            Values::Geometries(column, array, texts) => {
                let texts = texts.get_or_init(|| column.to_text(array, &TextFormat::default()));
                let texts = texts.as_ref().map_err(|error| unfit(error.clone()))?;
                texts.as_string::<i32>().value(row).into_bound_py_any(py)
            }
        }
    }
}

/// From its fields, which takes half as long as adding a `timedelta` to the epoch.
fn datetime(
    py: Python<'_>,
    seconds: i64,
    micros: i64,
    is_instant: bool,
) -> PyResult<Bound<'_, PyAny>> {
    let library = Library::get(py)?;
    let at = DateTime::from_timestamp_secs(seconds);
    let at = at.ok_or_else(|| PyOverflowError::new_err("the time is outside the calendar"))?;
    let (date, time, zone) = (at.date_naive(), at.time(), is_instant.then_some(&library.utc));
    let (hour, minute, second) = (time.hour(), time.minute(), time.second());
    let fields = (date.year(), date.month(), date.day(), hour, minute, second, micros, zone);
    library.datetime.bind(py).call1(fields)
}

/// A `timedelta`, rounded down.
fn whole_micros(py: Python<'_>, days: i64, nanos: i64) -> PyResult<Bound<'_, PyAny>> {
    let seconds = nanos.div_euclid(NANOS_PER_SECOND);
    let micros = nanos.rem_euclid(NANOS_PER_SECOND) / 1_000;
    Library::get(py)?.timedelta.bind(py).call1((days, seconds, micros))
}

/// Attaches what whole microseconds leave of `nanos`.
fn with_rest(value: Bound<'_, PyAny>, nanos: i64) -> PyResult<Bound<'_, PyAny>> {
    let py = value.py();
    match nanos.rem_euclid(1_000) {
        0 => Ok(value),
        rest => Library::get(py)?.with_nanoseconds.bind(py).call1((value, rest)),
    }
}

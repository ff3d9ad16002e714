//! Single values, between Python and the Arrow arrays of Exasol's types.

mod builder;
mod cells;
mod value;

use std::fmt::Display;

use arrow_schema::TimeUnit;
pub(crate) use builder::Builder;
pub(crate) use cells::Cells;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use udf_types::{Column, ValueError};
pub(crate) use value::{is_plain, sql_type_of};

pyo3::create_exception!(udf_python, ColumnError, PyValueError, "A value does not fit its column.");

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;
/// What `date.toordinal` gives for 1970-01-01.
const EPOCH_ORDINAL: i32 = 719_163;

pub(crate) fn unfit(error: ValueError) -> PyErr {
    ColumnError::new_err(error.to_string())
}

#[cold]
pub(crate) fn refused(column: &Column, reason: impl Display) -> PyErr {
    ColumnError::new_err(format!("column {:?} ({}): {reason}", column.name, column.sql_type))
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The members of `udf_python._values` that the conversions use. The stable ABI reaches dates and
/// decimals only through their classes.
#[derive(FromPyObject)]
struct Library {
    #[pyo3(attribute("Decimal"))]
    decimal: Py<PyAny>,
    date: Py<PyAny>,
    datetime: Py<PyAny>,
    timedelta: Py<PyAny>,
    #[pyo3(attribute("NanoDatetime"))]
    nano_datetime: Py<PyAny>,
    #[pyo3(attribute("NanoTimedelta"))]
    nano_timedelta: Py<PyAny>,
    #[pyo3(attribute("EPOCH"))]
    epoch: Py<PyAny>,
    #[pyo3(attribute("UTC_EPOCH"))]
    utc_epoch: Py<PyAny>,
    #[pyo3(attribute("UTC"))]
    utc: Py<PyAny>,
    from_ordinal: Py<PyAny>,
    with_nanoseconds: Py<PyAny>,
    plain: Py<PyAny>,
}

impl Library {
    fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static LIBRARY: PyOnceLock<Library> = PyOnceLock::new();
        LIBRARY.get_or_try_init(py, || py.import("udf_python._values")?.extract())
    }
}

//! DuckDB's Arrow types to a script's and back. A value arrives unchanged, or the query fails.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, IntervalYearMonthType};
use arrow_array::{ArrayRef, Decimal128Array};
use arrow_schema::{DataType, Field, IntervalUnit};
use udf_script::{Error, ErrorKind, Result};
use udf_types::{Column, SqlType, TextFormat};

use crate::arrays::strictly;

const HUGEINT: DataType = DataType::Decimal128(38, 0);
/// The digits of a second in DuckDB's instants and intervals.
const MICROSECONDS: u8 = 6;

/// One of the client's columns, as a script's argument.
pub(super) struct Argument {
    pub position: usize,
    pub column: Column,
    unpack: fn(&ArrayRef) -> Result<ArrayRef>,
    format: TextFormat,
}

impl Argument {
    /// Takes `field` for a `declared` column, or else with the narrowest type that holds its values.
    pub(super) fn new(position: usize, field: &Field, declared: Option<&Column>) -> Result<Self> {
        let name = declared.map_or(field.name(), |column| &column.name);
        let refuse = |reason: String| {
            Err(Error::new(ErrorKind::Mismatch, format!("column \"{name:.128}\" {reason}")))
        };
        let plain = |data_type| Field::new(name, data_type, true);
        // DuckDB sends these extensions under `arrow_lossless_conversion`.
        let (field, unpack): (_, fn(&ArrayRef) -> _) = match field.extension_type_name() {
            Some("arrow.bool8") => {
                (plain(DataType::Boolean), |bytes| strictly(bytes, &DataType::Boolean))
            }
            Some("arrow.opaque") => match opaque_name(field).as_str() {
                "hugeint" => (plain(HUGEINT), unpack_hugeints),
                other => return refuse(format!("has the type {other:.128}, which needs a cast")),
            },
            _ => (field.clone().with_name(name), |array| Ok(array.clone())),
        };
        let given = Column::for_field(&field)?;
        let column = declared.cloned().unwrap_or_else(|| given.clone());
        match (given.sql_type, column.sql_type) {
            (SqlType::LocalTimestamp { .. }, _) => {}
            // Which instant a clock time means depends on the session's zone, which a worker is not told.
            (_, SqlType::LocalTimestamp { .. }) if !field.data_type().is_null() => {
                return refuse("takes instants: cast the argument to TIMESTAMPTZ".into());
            }
            (SqlType::Geometry { srid: has @ 1.. }, SqlType::Geometry { srid: needs @ 1.. })
                if has != needs =>
            {
                return refuse(format!("needs the SRID {needs}, but the argument has {has}"));
            }
            _ => {}
        }
        let mut format = TextFormat::default();
        if let (DataType::Timestamp(_, Some(zone)), false) =
            (field.data_type(), matches!(column.sql_type, SqlType::LocalTimestamp { .. }))
        {
            format.time_zone = zone.parse()?;
        }
        Ok(Self { position, column, unpack, format })
    }

    pub(super) fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        self.column.convert(&(self.unpack)(array)?, &self.format).map_err(bad_value)
    }
}

fn opaque_name(field: &Field) -> String {
    let metadata = field.extension_type_metadata().filter(|text| text.len() <= 1024);
    let metadata: serde_json::Value =
        metadata.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    metadata["type_name"].as_str().unwrap_or("arrow.opaque").to_owned()
}

fn unpack_hugeints(array: &ArrayRef) -> Result<ArrayRef> {
    let cells = array.as_fixed_size_binary_opt().filter(|cells| cells.value_length() == 16);
    let cells = cells.ok_or("a hugeint has 16 bytes")?.iter();
    let values = cells.map(|cell| Some(i128::from_le_bytes(*cell?.first_chunk()?)));
    Ok(Arc::new(values.collect::<Decimal128Array>().with_data_type(HUGEINT)))
}

/// The field in which the client gets a script's output column.
pub(super) fn result_field(column: &Column) -> Field {
    match column.sql_type {
        SqlType::YearToMonth { .. } => {
            Field::new(&column.name, DataType::Interval(IntervalUnit::YearMonth), true)
        }
        sql_type => {
            Column::new(&column.name, in_microseconds(sql_type).unwrap_or(sql_type)).field()
        }
    }
}

/// Checks a script's output against its declaration, and converts it to [`result_field`].
pub(super) fn result_array(column: &Column, array: &ArrayRef) -> Result<ArrayRef> {
    let array = column.admit(array).map_err(bad_value)?;
    if let SqlType::YearToMonth { .. } = column.sql_type {
        let months = strictly(&array, &DataType::Int32).map_err(|_| {
            bad_value(format!("column {:?}: the interval is too long for DuckDB", column.name))
        })?;
        let months = months.as_primitive::<Int32Type>();
        return Ok(Arc::new(months.reinterpret_cast::<IntervalYearMonthType>()));
    }
    let Some(coarser) = in_microseconds(column.sql_type) else { return Ok(array) };
    Column::new(&column.name, coarser).convert(&array, &TextFormat::default()).map_err(bad_value)
}

/// The type that DuckDB can hold, where it would otherwise cut digits off or misread the unit.
fn in_microseconds(sql_type: SqlType) -> Option<SqlType> {
    match sql_type {
        SqlType::LocalTimestamp { precision, .. } if precision != MICROSECONDS => {
            SqlType::local_timestamp(MICROSECONDS.into()).ok()
        }
        SqlType::DayToSecond { precision, fraction, .. } if fraction > MICROSECONDS => {
            SqlType::day_to_second(precision.into(), MICROSECONDS.into()).ok()
        }
        _ => None,
    }
}

/// The field of a column that passes a script by. Dictionaries are unpacked, since batches are mixed.
pub(super) fn kept_field(field: &Field) -> Field {
    let data_type = match field.data_type() {
        DataType::Dictionary(_, values) => values,
        plain => plain,
    };
    field.clone().with_data_type(data_type.clone()).with_nullable(true)
}

fn bad_value(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::Value, cause)
}

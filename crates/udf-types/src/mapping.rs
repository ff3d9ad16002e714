//! Exasol types to Arrow fields, and back.

use std::collections::HashMap;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use serde_json::Value;

use crate::error::{Excerpt, Shortened};
use crate::{Charset, Column, SqlType, TypeError};

const GEOMETRY_EXTENSION: &str = "geoarrow.wkb";
const YEAR_MONTH_EXTENSION: &str = "exasol.interval.year_month";

impl SqlType {
    /// The Arrow type in which values of this type travel.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Decimal { precision, scale } => match precision {
                ..=9 => DataType::Decimal32(precision, scale.cast_signed()),
                10..=18 => DataType::Decimal64(precision, scale.cast_signed()),
                _ => DataType::Decimal128(precision, scale.cast_signed()),
            },
            Self::Double => DataType::Float64,
            Self::Char { .. } | Self::Varchar { .. } => DataType::Utf8,
            Self::Date => DataType::Date32,
            Self::Timestamp { precision } => DataType::Timestamp(unit_for(precision), None),
            Self::LocalTimestamp { precision } => {
                DataType::Timestamp(unit_for(precision), Some("UTC".into()))
            }
            Self::YearToMonth { precision: ..=8 } => DataType::Int32,
            Self::YearToMonth { .. } => DataType::Int64,
            Self::DayToSecond { .. } => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::Hashtype { bytes } => DataType::FixedSizeBinary(bytes.into()),
            Self::Geometry { .. } => DataType::Binary,
        }
    }

    /// The narrowest type that loses nothing of an Arrow field's values.
    ///
    /// Where Arrow's type is wider than any of Exasol's, as `Decimal128(38, 2)` is, this gives the widest, and
    /// [`Column::convert`] refuses the values that do not fit. The error for a nested type names the field.
    pub fn for_field(field: &Field) -> Result<Self, TypeError> {
        use DataType::{Binary, BinaryView, Int32, Int64, LargeBinary};
        match (field.extension_type_name(), value_type(field.data_type())) {
            (Some(GEOMETRY_EXTENSION), Binary | LargeBinary | BinaryView) => {
                Ok(Self::Geometry { srid: srid_of(field)? })
            }
            (Some(YEAR_MONTH_EXTENSION), Int32) => Self::year_to_month(8),
            (Some(YEAR_MONTH_EXTENSION), Int64) => Self::year_to_month(9),
            (_, data_type) => Self::for_data_type(data_type).ok_or_else(|| {
                TypeError::Unsupported(format!(
                    "column {} has the Arrow type {}, which no Exasol type can hold",
                    Excerpt(field.name()),
                    describe(data_type),
                ))
            }),
        }
    }

    pub(crate) fn for_data_type(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        match *data_type {
            Boolean => Ok(Self::Boolean),
            Int8 | UInt8 => Self::decimal(3, 0),
            Int16 | UInt16 => Self::decimal(5, 0),
            Int32 | UInt32 => Self::decimal(10, 0),
            Int64 => Self::decimal(19, 0),
            UInt64 => Self::decimal(20, 0),
            Float16 | Float32 | Float64 => Ok(Self::Double),
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale)
            | Decimal256(precision, scale) => {
                let zeros = u32::from(scale.min(0).unsigned_abs());
                let scale = u32::from(scale.max(0).unsigned_abs());
                Self::decimal((u32::from(precision) + zeros).max(scale).min(36), scale.min(36))
            }
            Null | Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
                Ok(Self::TEXT)
            }
            Time32(_) | Time64(_) => Self::varchar(18, Charset::Ascii),
            FixedSizeBinary(bytes) => Self::hashtype(bytes.try_into().ok()?),
            Date32 | Date64 => Ok(Self::Date),
            Timestamp(unit, ref zone) if is_zoned(zone.as_deref()) => {
                Self::local_timestamp(digits_of(unit))
            }
            Timestamp(unit, _) => Self::timestamp(digits_of(unit)),
            Duration(unit) => Self::day_to_second(9, digits_of(unit)),
            Interval(IntervalUnit::YearMonth) => Self::year_to_month(9),
            Interval(IntervalUnit::DayTime) => Self::day_to_second(9, 3),
            Interval(IntervalUnit::MonthDayNano) => Self::day_to_second(9, 9),
            _ => return None,
        }
        .ok()
    }

    /// The name and metadata of the Arrow extension that marks this type.
    fn extension(self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::YearToMonth { .. } => {
                (YEAR_MONTH_EXTENSION, r#"{"layout":"signed_total_months"}"#.into())
            }
            Self::Geometry { srid: 0 } => (GEOMETRY_EXTENSION, "{}".into()),
            Self::Geometry { srid } => {
                (GEOMETRY_EXTENSION, format!(r#"{{"crs":"{srid}","crs_type":"srid"}}"#))
            }
            _ => return None,
        })
    }
}

impl Column {
    /// The nullable Arrow field for this column, with the extension metadata that its type needs.
    pub fn field(&self) -> Field {
        let field = Field::new(&self.name, self.sql_type.data_type(), true);
        match self.sql_type.extension() {
            Some((name, metadata)) => field.with_metadata(HashMap::from([
                (EXTENSION_TYPE_NAME_KEY.to_owned(), name.to_owned()),
                (EXTENSION_TYPE_METADATA_KEY.to_owned(), metadata),
            ])),
            None => field,
        }
    }

    /// Checks that a peer's field has this column's Arrow type, extension and SRID.
    ///
    /// Columns bind by position, so the field's name does not matter. Nor does its nullability.
    pub fn check_field(&self, field: &Field) -> Result<(), TypeError> {
        let mismatch = |expected: String, found: String| {
            let (name, sql_type) = (Excerpt(&self.name), self.sql_type);
            let message = format!("column {name} ({sql_type}) needs {expected}, but has {found}");
            Err(TypeError::Mismatch(message))
        };
        let expected = self.sql_type.data_type();
        if *field.data_type() != expected {
            return mismatch(format!("the Arrow type {expected}"), describe(field.data_type()));
        }
        if let Some((name, _)) = self.sql_type.extension()
            && field.extension_type_name() != Some(name)
        {
            let found = field.extension_type_name().map(|found| Excerpt(found).to_string());
            return mismatch(format!("the extension {name}"), found.unwrap_or("none".into()));
        }
        if let SqlType::Geometry { srid } = self.sql_type {
            let found = srid_of(field)?;
            if found != srid {
                return mismatch(format!("the SRID {srid}"), found.to_string());
            }
        }
        Ok(())
    }
}

/// Far above any real coordinate system. JSON takes dozens of times its size once parsed.
const MAX_GEO_METADATA_BYTES: usize = 256 << 10;

/// The SRID in a GeoArrow field's metadata. An EPSG code, as GeoParquet writers give it, counts as one.
fn srid_of(field: &Field) -> Result<u32, TypeError> {
    fn code(code: &Value) -> Option<u32> {
        match code.as_str() {
            Some("OGC:CRS84" | "CRS84") => Some(4326),
            Some(text) => text.trim_start_matches("EPSG:").parse().ok(),
            None => code.as_u64()?.try_into().ok(),
        }
    }
    let text = field.extension_type_metadata().filter(|text| !text.is_empty()).unwrap_or("{}");
    if text.len() > MAX_GEO_METADATA_BYTES {
        return Err(TypeError::Unsupported(format!(
            "the metadata of column {} has more than {MAX_GEO_METADATA_BYTES} bytes",
            Excerpt(field.name()),
        )));
    }
    let metadata = serde_json::from_str(text).ok().filter(Value::is_object);
    let srid = metadata.and_then(|metadata| match &metadata["crs"] {
        _ if metadata["edges"].as_str().is_some_and(|edges| edges != "planar") => None,
        Value::Null => Some(0),
        crs if matches!(crs["id"]["authority"].as_str(), Some("EPSG" | "OGC")) => {
            code(&crs["id"]["code"])
        }
        crs => code(crs),
    });
    srid.ok_or_else(|| {
        TypeError::Unsupported(format!(
            "column {} is not planar geometry with a numeric SRID: its metadata is {}",
            Excerpt(field.name()),
            Excerpt(text),
        ))
    })
}

/// The type of the values behind any dictionary or run-end encoding.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        plain => plain,
    }
}

/// An Arrow type for a message. Its field names and time zone are a stranger's text.
pub(crate) fn describe(data_type: &DataType) -> String {
    Shortened(&data_type.to_string().replace('"', "'")).to_string()
}

pub(crate) fn is_zoned(zone: Option<&str>) -> bool {
    zone.is_some_and(|zone| !zone.is_empty())
}

pub(crate) fn unit_for(precision: u8) -> TimeUnit {
    match precision {
        0 => TimeUnit::Second,
        1..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

/// The fractional digits of a second that `unit` holds.
pub(crate) fn digits_of(unit: TimeUnit) -> u32 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

//! Exasol's types as JSON and as Arrow. This restates the specification's mapping, so that a
//! mistake in `udf-types` cannot vouch for itself.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use serde_json::{Value, json};

use super::rows::decimal_type;

/// A declared column.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its entry in `column_metadata`.
    pub json: Value,
    /// Its field in a schema.
    pub field: Field,
}

impl Column {
    fn new(family: &str, type_name: impl AsRef<str>, data_type: DataType) -> Self {
        let json = json!({"name": "X", "type": family, "type_name": type_name.as_ref()});
        Self { json, field: Field::new("X", data_type, true) }
    }

    /// Renames it. Columns start out as `X`.
    pub fn named(self, name: &str) -> Self {
        Self { field: self.field.clone().with_name(name), ..self.with("name", name) }
    }

    /// Sets a property of its JSON.
    pub fn with(mut self, property: &str, value: impl Into<Value>) -> Self {
        self.json[property] = value.into();
        self
    }

    fn extension(self, name: &str, metadata: &Value) -> Self {
        let entries = [
            (EXTENSION_TYPE_NAME_KEY, name.to_owned()),
            (EXTENSION_TYPE_METADATA_KEY, metadata.to_string()),
        ];
        Self { field: self.field.with_metadata(entries), ..self }
    }

    /// Its name and type, as `CREATE SCRIPT` has them.
    pub fn sql(&self) -> String {
        format!("{} {}", self.field.name(), self.json["type_name"].as_str().unwrap_or_default())
    }

    /// BOOLEAN.
    pub fn boolean() -> Self {
        Self::new("BOOLEAN", "BOOLEAN", DataType::Boolean)
    }

    /// DOUBLE PRECISION.
    pub fn double() -> Self {
        Self::new("DOUBLE PRECISION", "DOUBLE PRECISION", DataType::Float64)
    }

    /// DECIMAL(precision, scale).
    pub fn decimal(precision: u8, scale: i8) -> Self {
        Self::new(
            "DECIMAL",
            format!("DECIMAL({precision},{scale})"),
            decimal_type(precision, scale),
        )
        .with("precision", precision)
        .with("scale", scale)
    }

    /// VARCHAR(2000000) UTF8.
    pub fn text() -> Self {
        Self::string("VARCHAR", 2_000_000, "UTF8")
    }

    /// CHAR or VARCHAR, in ASCII or UTF8.
    pub fn string(family: &str, size: u32, character_set: &str) -> Self {
        Self::new(family, format!("{family}({size}) {character_set}"), DataType::Utf8)
            .with("size", size)
            .with("character_set", character_set)
    }

    /// DATE.
    pub fn date() -> Self {
        Self::new("DATE", "DATE", DataType::Date32)
    }

    /// TIMESTAMP(precision), perhaps WITH LOCAL TIME ZONE.
    pub fn timestamp(precision: u8, is_local: bool) -> Self {
        let unit = match precision {
            0 => TimeUnit::Second,
            1..=3 => TimeUnit::Millisecond,
            4..=6 => TimeUnit::Microsecond,
            _ => TimeUnit::Nanosecond,
        };
        let zone = if is_local { " WITH LOCAL TIME ZONE" } else { "" };
        let data_type = DataType::Timestamp(unit, is_local.then(|| "UTC".into()));
        Self::new(&format!("TIMESTAMP{zone}"), format!("TIMESTAMP({precision}){zone}"), data_type)
            .with("precision", precision)
    }

    /// HASHTYPE, with a size in BYTE or BIT.
    pub(crate) fn hash(size: i32, unit: &str) -> Self {
        let data_type = DataType::FixedSizeBinary(if unit == "BIT" { size / 8 } else { size });
        Self::new("HASHTYPE", format!("HASHTYPE({size} {unit})"), data_type)
            .with("size", size)
            .with("size_unit", unit)
    }

    /// GEOMETRY(srid), where that is not 0.
    pub fn geometry(srid: u32) -> Self {
        Self::new("GEOMETRY", format!("GEOMETRY({srid})"), DataType::Binary)
            .with("srid", srid)
            .extension("geoarrow.wkb", &json!({"crs": srid.to_string(), "crs_type": "srid"}))
    }

    /// INTERVAL YEAR(precision) TO MONTH.
    pub fn year_to_month(precision: u8) -> Self {
        let data_type = if precision < 9 { DataType::Int32 } else { DataType::Int64 };
        let type_name = format!("INTERVAL YEAR({precision}) TO MONTH");
        Self::new("INTERVAL YEAR TO MONTH", type_name, data_type)
            .with("precision", precision)
            .extension("exasol.interval.year_month", &json!({"layout": "signed_total_months"}))
    }

    /// INTERVAL DAY(precision) TO SECOND(fraction).
    pub(crate) fn day_to_second(precision: u8, fraction: u8) -> Self {
        let type_name = format!("INTERVAL DAY({precision}) TO SECOND({fraction})");
        Self::new(
            "INTERVAL DAY TO SECOND",
            type_name,
            DataType::Interval(IntervalUnit::MonthDayNano),
        )
        .with("precision", precision)
        .with("fractional_second_precision", fraction)
    }
}

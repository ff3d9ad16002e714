//! Exasol's types in DataFusion's tables and expressions.

mod cast;
mod division;
mod tables;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use udf_types::{Column, SqlType, TextFormat};

pub use self::cast::engine_array;
pub(crate) use self::cast::{cast, cast_name, conform, register_cast, rewrite_casts, type_of_cast};
pub(crate) use self::division::Division;
pub(crate) use self::tables::{
    Declarations, DeclaredTypes, cast_listed_values, check_stored_values, rewrite_column_types,
    take_declarations,
};
use crate::error::invalid;

/// The field metadata that takes a column's declaration from `CREATE TABLE` to [`Declarations`].
const DECLARATION_KEY: &str = "exasol.type";

/// The Arrow type in which DataFusion computes with values of this type.
pub(crate) fn engine_type(sql_type: SqlType) -> DataType {
    match sql_type {
        SqlType::Decimal { precision: ..=18, scale: 0, .. } => DataType::Int64,
        SqlType::Decimal { precision, scale, .. } => {
            DataType::Decimal128(precision, scale.cast_signed())
        }
        other => other.data_type(),
    }
}

/// The field in which DataFusion holds a column of an Exasol type.
pub fn engine_field(column: &Column) -> Field {
    column.field().with_data_type(engine_type(column.sql_type))
}

pub(crate) fn declared_type(field: &Field) -> Option<SqlType> {
    let declared = field.metadata().get(DECLARATION_KEY)?.parse().ok();
    declared.filter(|&declared| engine_type(declared) == *field.data_type())
}

/// A column with the type that its table declares, or else the narrowest that loses nothing.
pub(crate) fn declared_column(field: &Field) -> Result<Column> {
    match declared_type(field) {
        Some(declared) => Ok(Column::new(field.name(), declared)),
        None => Column::for_field(field).map_err(invalid),
    }
}

/// Local timestamps are read and written in the session's time zone.
pub(crate) fn text_format(options: &ConfigOptions) -> Result<TextFormat> {
    let mut format = TextFormat::default();
    if let Some(zone) = &options.execution.time_zone {
        format.time_zone = zone.as_str().parse()?;
    }
    Ok(format)
}

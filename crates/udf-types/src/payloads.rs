//! Conversions to and from the protocol's JSON payloads.

use udf_payloads::{CharacterSet, ColumnType, IterType, ScriptDescription, SizeUnit};

use crate::error::Excerpt;
use crate::{
    Charset, Column, Columns, InputKind, OutputKind, Shape, Signature, SqlType, TypeError,
};

/// Gives every parameter both as a property and within `type_name`.
impl From<&Column> for udf_payloads::Column {
    fn from(Column { name, sql_type }: &Column) -> Self {
        let column = Self::new(name, family_of(*sql_type), sql_type.to_string());
        match *sql_type {
            SqlType::Boolean | SqlType::Double | SqlType::Date => column,
            SqlType::Decimal { precision, scale } => {
                column.with_precision(precision.into()).with_scale(scale.into())
            }
            SqlType::Char { length, charset } | SqlType::Varchar { length, charset } => {
                column.with_size(length).with_character_set(match charset {
                    Charset::Ascii => CharacterSet::Ascii,
                    Charset::Utf8 => CharacterSet::Utf8,
                })
            }
            SqlType::Timestamp { precision }
            | SqlType::LocalTimestamp { precision }
            | SqlType::YearToMonth { precision } => column.with_precision(precision.into()),
            SqlType::DayToSecond { precision, fraction } => column
                .with_precision(precision.into())
                .with_fractional_second_precision(fraction.into()),
            SqlType::Hashtype { bytes } => {
                column.with_size(bytes.into()).with_size_unit(SizeUnit::Byte)
            }
            SqlType::Geometry { srid } => column.with_srid(srid),
        }
    }
}

/// Takes each parameter from its property, or else from `type_name`, or else from Exasol's default.
impl TryFrom<&udf_payloads::Column> for Column {
    type Error = TypeError;

    fn try_from(column: &udf_payloads::Column) -> Result<Self, TypeError> {
        let sql_type = sql_type_of(column).map_err(|error| {
            let (name, type_name) = (Excerpt(&column.name), Excerpt(&column.type_name));
            TypeError::Invalid(format!("column {name} with the type_name {type_name}: {error}"))
        })?;
        Ok(Self::new(&column.name, sql_type))
    }
}

fn sql_type_of(column: &udf_payloads::Column) -> Result<SqlType, TypeError> {
    let declared = match column.size {
        // The one parameter that has no default.
        Some(_) if column.type_name.trim().eq_ignore_ascii_case("VARCHAR") => SqlType::TEXT,
        _ => column.type_name.parse()?,
    };
    if family_of(declared) != column.type_ {
        let family = declared.family();
        return Err(TypeError::Invalid(format!("its `type` is not the family {family}")));
    }
    let precision_or = |declared: u8| column.precision.unwrap_or(declared.into());
    let charset_or = |declared| match column.character_set {
        Some(CharacterSet::Ascii) => Charset::Ascii,
        Some(CharacterSet::Utf8) => Charset::Utf8,
        None => declared,
    };
    match declared {
        SqlType::Boolean | SqlType::Double | SqlType::Date => Ok(declared),
        SqlType::Decimal { precision, scale } => {
            SqlType::decimal(precision_or(precision), column.scale.unwrap_or(scale.into()))
        }
        SqlType::Char { length, charset } => {
            SqlType::char(column.size.unwrap_or(length), charset_or(charset))
        }
        SqlType::Varchar { length, charset } => {
            SqlType::varchar(column.size.unwrap_or(length), charset_or(charset))
        }
        SqlType::Timestamp { precision } => SqlType::timestamp(precision_or(precision)),
        SqlType::LocalTimestamp { precision } => SqlType::local_timestamp(precision_or(precision)),
        SqlType::YearToMonth { precision } => SqlType::year_to_month(precision_or(precision)),
        SqlType::DayToSecond { precision, fraction } => SqlType::day_to_second(
            precision_or(precision),
            column.fractional_second_precision.unwrap_or(fraction.into()),
        ),
        SqlType::Hashtype { .. } => {
            let in_bits = match column.size_unit {
                Some(unit) => unit == SizeUnit::Bit,
                None => column.type_name.to_ascii_uppercase().contains("BIT"),
            };
            let sized = if in_bits { SqlType::hashtype_bits } else { SqlType::hashtype };
            column.size.map_or(Ok(declared), sized)
        }
        SqlType::Geometry { srid } => Ok(SqlType::Geometry { srid: column.srid.unwrap_or(srid) }),
    }
}

fn family_of(sql_type: SqlType) -> ColumnType {
    match sql_type {
        SqlType::Boolean => ColumnType::Boolean,
        SqlType::Decimal { .. } => ColumnType::Decimal,
        SqlType::Double => ColumnType::DoublePrecision,
        SqlType::Char { .. } => ColumnType::Char,
        SqlType::Varchar { .. } => ColumnType::Varchar,
        SqlType::Date => ColumnType::Date,
        SqlType::Timestamp { .. } => ColumnType::Timestamp,
        SqlType::LocalTimestamp { .. } => ColumnType::TimestampWithLocalTimeZone,
        SqlType::YearToMonth { .. } => ColumnType::IntervalYearToMonth,
        SqlType::DayToSecond { .. } => ColumnType::IntervalDayToSecond,
        SqlType::Hashtype { .. } => ColumnType::Hashtype,
        SqlType::Geometry { .. } => ColumnType::Geometry,
    }
}

impl From<InputKind> for IterType {
    fn from(input: InputKind) -> Self {
        if input == InputKind::Scalar { Self::ExactlyOnce } else { Self::Multiple }
    }
}

impl From<OutputKind> for IterType {
    fn from(output: OutputKind) -> Self {
        if output == OutputKind::Returns { Self::ExactlyOnce } else { Self::Multiple }
    }
}

impl From<IterType> for InputKind {
    fn from(iter_type: IterType) -> Self {
        if iter_type == IterType::ExactlyOnce { Self::Scalar } else { Self::Set }
    }
}

impl From<IterType> for OutputKind {
    fn from(iter_type: IterType) -> Self {
        if iter_type == IterType::ExactlyOnce { Self::Returns } else { Self::Emits }
    }
}

impl Signature {
    /// This signature as an entry in the reply to `describe`, which has no place for `ORDER BY`.
    pub fn describe(&self, name: &str, description: &str) -> ScriptDescription {
        let payloads = |columns: &Columns| Some(columns.fixed()?.iter().map(Into::into).collect());
        let Shape { input, output } = self.shape;
        let mut script = ScriptDescription::new(name, description, input.into(), output.into());
        script.input_columns = payloads(&self.input);
        script.output_columns = payloads(&self.output);
        script
    }
}

impl TryFrom<&ScriptDescription> for Signature {
    type Error = TypeError;

    fn try_from(script: &ScriptDescription) -> Result<Self, TypeError> {
        let columns = |payloads: &Option<Vec<udf_payloads::Column>>| match payloads {
            Some(all) => {
                all.iter().map(Column::try_from).collect::<Result<_, _>>().map(Columns::Fixed)
            }
            None => Ok(Columns::Dynamic),
        };
        let shape =
            Shape { input: script.input_iter_type.into(), output: script.output_iter_type.into() };
        let output = columns(&script.output_columns)?;
        match (shape.output, output.fixed().map(<[_]>::len)) {
            (_, Some(count @ 0)) | (OutputKind::Returns, Some(count @ 2..)) => {
                let (name, verb) = (Excerpt(&script.name), shape.output);
                Err(TypeError::Invalid(format!(
                    "script {name} cannot have {count} columns in {verb}"
                )))
            }
            _ => Ok(Self::new(shape, columns(&script.input_columns)?, output)),
        }
    }
}

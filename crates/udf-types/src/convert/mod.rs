//! Converts arrays of any suitable Arrow type to a column's, exactly or not at all.

mod bytes;
mod numbers;
mod temporal;

use std::fmt::Write;

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType};

use crate::admit::admit;
use crate::arrays::write_texts;
use crate::error::{Fault, Flaw, Shortened};
use crate::mapping::{describe, value_type};
use crate::text::number::write_with_mark;
use crate::{SqlType, TextFormat, ValueErrorKind, text};

pub(crate) fn convert(
    sql_type: SqlType,
    array: &ArrayRef,
    format: &TextFormat,
) -> Result<ArrayRef, Fault> {
    let (source, target) = (array.data_type(), sql_type.data_type());
    if *source == target {
        return admit(sql_type, array);
    }
    let plain = value_type(source);
    if plain != source {
        // Unpacked first, so that a value which no row uses cannot fail.
        return convert(sql_type, &cast(array, plain)?, format);
    }
    let is_binary = source.is_binary() && !matches!(source, DataType::FixedSizeBinary(_));
    let converted = match sql_type {
        _ if source.is_null() => None,
        SqlType::Geometry { .. } if source.is_binary() => Some(bytes::to_binary(array)?),
        SqlType::Hashtype { bytes } if source.is_binary() => Some(bytes::to_hashes(array, bytes)?),
        _ if source.is_string() || is_binary => {
            return text::parse(sql_type, &bytes::to_utf8(array)?, format);
        }
        SqlType::Char { .. } | SqlType::Varchar { .. } => to_text(array, format)?,
        SqlType::Boolean => numbers::to_booleans(array)?,
        SqlType::Decimal { scale, .. } => numbers::to_integers(array, &target, scale)?,
        SqlType::Double => numbers::to_doubles(array)?,
        SqlType::Date | SqlType::Timestamp { .. } | SqlType::LocalTimestamp { .. } => {
            temporal::to_moments(array, &target, &format.time_zone)?
        }
        SqlType::YearToMonth { .. } if source.is_integer() => {
            numbers::to_integers(array, &target, 0)?
        }
        SqlType::YearToMonth { .. } => temporal::to_months(array, &target)?,
        SqlType::DayToSecond { .. } => temporal::to_day_times(array, &target)?,
        SqlType::Hashtype { .. } | SqlType::Geometry { .. } => None,
    };
    match converted {
        Some(converted) => admit(sql_type, &converted),
        // A tool that saw no value could only guess at the type.
        None if array.logical_null_count() == array.len() => {
            if let SqlType::Hashtype { bytes } = sql_type {
                Fault::check_array_size(array.len().saturating_mul(bytes.into()))?;
            }
            Ok(new_null_array(&target, array.len()))
        }
        None => {
            let reason = format!("cannot take values of the Arrow type {}", describe(source));
            Err(Fault::of_array(ValueErrorKind::WrongType, reason))
        }
    }
}

/// Spells values as their own Exasol type would, or as Arrow does where that has no type or adds digits.
fn to_text(array: &ArrayRef, format: &TextFormat) -> Result<Option<ArrayRef>, Fault> {
    use DataType::{Decimal128, Decimal256, Float16, Float32, Time32, Time64};
    let mark = match array.data_type() {
        Float16 | Float32 | Decimal128(..) | Decimal256(..) => format.decimal_mark(),
        Time32(_) | Time64(_) => '.',
        source => {
            let print =
                |own_type| text::print(own_type, &convert(own_type, array, format)?, format);
            return SqlType::for_data_type(source).map(print).transpose();
        }
    };
    // As a double, NaN is NULL and infinity is refused.
    let validity = match array.data_type().is_floating() {
        true => &convert(SqlType::Double, array, format)?,
        false => array,
    };
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_display_error(false))
        .map_err(refused_by_arrow)?;
    let mut plain = String::new();
    write_texts(validity.as_ref(), 0, |row, out| {
        plain.clear();
        write!(plain, "{}", formatter.value(row))
            .map_err(|_| Flaw::OUT_OF_RANGE.at(row, "the value"))?;
        write_with_mark(&plain, mark, out);
        Ok(())
    })
    .map(Some)
}

/// Arrow's cast, for the changes of layout that cannot alter a value.
fn cast(array: &ArrayRef, target: &DataType) -> Result<ArrayRef, Fault> {
    arrow_cast::cast(array, target).map_err(refused_by_arrow)
}

fn refused_by_arrow(error: ArrowError) -> Fault {
    match error {
        ArrowError::OffsetOverflowError(_) => Fault::array_full(),
        other => {
            Fault::of_array(ValueErrorKind::WrongType, Shortened(&other.to_string()).to_string())
        }
    }
}

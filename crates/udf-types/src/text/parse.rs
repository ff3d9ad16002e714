//! Reads a column of text straight to its declared type.

use std::sync::Arc;

use arrow_array::builder::{BinaryBuilder, FixedSizeBinaryBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, StringArray};
use arrow_buffer::{ArrowNativeType, NullBufferBuilder};
use arrow_schema::DataType;

use super::number::NumberReader;
use super::{TextFormat, datetime, hash, interval};
use crate::admit::admit;
use crate::arrays::{Values, narrow};
use crate::error::{Excerpt, Fault, Flaw};
use crate::mapping::{digits_of, unit_for};
use crate::{SqlType, geometry, time};

/// Parses a `Utf8` array, and admits the result.
pub(crate) fn parse(
    sql_type: SqlType,
    array: &ArrayRef,
    format: &TextFormat,
) -> Result<ArrayRef, Fault> {
    let texts = array.as_string::<i32>();
    let cells = Cells { texts, data_type: sql_type.data_type() };
    let mut numbers = NumberReader::new(format.decimal_comma);
    let zone = &format.time_zone;
    let parsed = match sql_type {
        SqlType::Char { .. } | SqlType::Varchar { .. } => return admit(sql_type, array),
        SqlType::Boolean => cells.read(boolean).map(|Values { values, nulls }| -> ArrayRef {
            Arc::new(BooleanArray::new(values.iter().map(|&value| value == 1).collect(), nulls))
        }),
        SqlType::Decimal { scale, .. } => cells.integers(|text| numbers.decimal(text, scale)),
        SqlType::Double => cells.primitives(|text| numbers.double(text)),
        SqlType::Date => cells.primitives(|text| datetime::parse(text)?.wall_clock.to_days()),
        SqlType::Timestamp { precision } | SqlType::LocalTimestamp { precision } => {
            let digits = digits_of(unit_for(precision));
            let wants_instant = matches!(sql_type, SqlType::LocalTimestamp { .. });
            cells.primitives(|text| {
                let datetime::Written { wall_clock, offset } = datetime::parse(text)?;
                let moment = wall_clock.plus_seconds(-offset.unwrap_or(0));
                moment.between(offset.is_some(), wants_instant, zone)?.to_ticks(digits)
            })
        }
        SqlType::YearToMonth { .. } => cells.integers(interval::parse_months),
        SqlType::DayToSecond { .. } => {
            cells.primitives(|text| time::day_time(interval::parse_nanos(text)?))
        }
        SqlType::Hashtype { bytes } => cells.hashes(bytes),
        SqlType::Geometry { srid } => cells.geometries(srid),
    };
    // The first bad row is the one to report, and admitting may find an earlier one than parsing did.
    let parsed = parsed.map_err(|fault| match fault.row() {
        Some(row) => parse(sql_type, &array.slice(0, row), format).err().unwrap_or(fault),
        None => fault,
    })?;
    admit(sql_type, &parsed)
        .map_err(|fault| fault.about(|row| Excerpt(texts.value(row)).to_string()))
}

fn boolean(text: &str) -> Result<u8, Flaw> {
    let spellings = [["false", "f", "no", "n", "0"], ["true", "t", "yes", "y", "1"]];
    let is_spelled = |words: &[&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let value = spellings.iter().position(is_spelled);
    value.map(|value| value as u8).ok_or(Flaw::malformed("is neither TRUE nor FALSE"))
}

#[inline]
fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

struct Cells<'a> {
    texts: &'a StringArray,
    data_type: DataType,
}

impl Cells<'_> {
    /// Visits every cell without its padding, and with `None` for NULL.
    fn for_each(
        &self,
        mut visit: impl FnMut(Option<&str>) -> Result<(), Flaw>,
    ) -> Result<(), Fault> {
        let is_null =
            |text: &str| text.is_empty() || text == "\\N" || text.eq_ignore_ascii_case("NULL");
        self.texts.iter().enumerate().try_for_each(|(row, text)| {
            visit(text.map(trim).filter(|text| !is_null(text)))
                .map_err(|flaw| flaw.at(row, Excerpt(self.texts.value(row))))
        })
    }

    fn read<T: ArrowNativeType>(
        &self,
        mut read: impl FnMut(&str) -> Result<T, Flaw>,
    ) -> Result<Values<T>, Fault> {
        let mut values = Vec::with_capacity(self.texts.len());
        let mut nulls = NullBufferBuilder::new(self.texts.len());
        self.for_each(|text| {
            nulls.append(text.is_some());
            values.push(text.map_or(Ok(T::default()), &mut read)?);
            Ok(())
        })?;
        Ok(Values { values: values.into(), nulls: nulls.finish() })
    }

    fn primitives<T: ArrowNativeType>(
        &self,
        read: impl FnMut(&str) -> Result<T, Flaw>,
    ) -> Result<ArrayRef, Fault> {
        Ok(self.read(read)?.into_array(&self.data_type))
    }

    fn integers(
        &self,
        mut read: impl FnMut(&str) -> Result<i128, Flaw>,
    ) -> Result<ArrayRef, Fault> {
        match self.data_type.primitive_width() {
            Some(4) => self.primitives(|text| narrow::<i32>(read(text)?)),
            Some(8) => self.primitives(|text| narrow::<i64>(read(text)?)),
            _ => self.primitives(read),
        }
    }

    fn hashes(&self, bytes: u16) -> Result<ArrayRef, Fault> {
        Fault::check_array_size(self.texts.len().saturating_mul(bytes.into()))?;
        let mut hashes = FixedSizeBinaryBuilder::with_capacity(self.texts.len(), bytes.into());
        let mut hash = vec![0; bytes.into()];
        self.for_each(|text| {
            match text {
                Some(text) => {
                    hash::parse(text, &mut hash)?;
                    hashes.append_value(&hash).expect("the hash has the builder's width");
                }
                None => hashes.append_null(),
            }
            Ok(())
        })?;
        Ok(Arc::new(hashes.finish()))
    }

    fn geometries(&self, srid: u32) -> Result<ArrayRef, Fault> {
        let mut geometries = BinaryBuilder::with_capacity(self.texts.len(), 0);
        let mut wkb = Vec::new();
        self.for_each(|text| {
            wkb.clear();
            text.map_or(Ok(()), |text| geometry::parse_wkt(text, srid, &mut wkb))?;
            if i32::try_from(geometries.values_slice().len() + wkb.len()).is_err() {
                return Err(Flaw::ARRAY_FULL);
            }
            geometries.append_option(text.map(|_| &wkb));
            Ok(())
        })?;
        Ok(Arc::new(geometries.finish()))
    }
}

//! FlatBuffers to Arrow schemas.
//!
//! The verifier has checked that the tables can be read, but nothing of what they say.

use std::sync::Arc;

use arrow_schema::{
    DataType, Field, FieldRef, IntervalUnit, Metadata, Schema, TimeUnit, UnionFields, UnionMode,
};

use super::types;
use crate::ids::IdColumn;
use crate::{DataSchema, Error, Limit, Limits, fb};

impl DataSchema {
    pub(crate) fn read(table: fb::DataSchema<'_>, limits: &Limits) -> Result<Self, Error> {
        let schema = table.schema().ok_or_else(|| Error::schema("the columns are missing"))?;
        let mut fields = schema.fields().unwrap_or_default().iter();
        let mut ids = |name: &str| {
            let field = fields.next().ok_or_else(|| Error::schema("it is announced but missing"));
            let mut reader = FieldReader { limits: &Limits::default(), leaves: 0 };
            let ids = field.and_then(|field| IdColumn::of(&*reader.field(field, 0)?));
            ids.map_err(|error| error.in_column(name))
        };
        let group_ids = table.has_group_id().then(|| ids("group_id")).transpose()?;
        let row_ids = table.has_row_id().then(|| ids("row_id")).transpose()?;

        let mut reader = FieldReader { limits, leaves: 0 };
        let columns = fields
            .map(|field| reader.column(field).map_err(|error| error.in_column(field.name())))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Self::from_parts(Arc::new(Schema::new(columns)), group_ids, row_ids))
    }
}

struct FieldReader<'a> {
    limits: &'a Limits,
    leaves: usize,
}

impl FieldReader<'_> {
    fn column(&mut self, source: fb::Field<'_>) -> Result<FieldRef, Error> {
        let column = self.field(source, 0)?;
        types::check(column.data_type())?;
        Ok(column)
    }

    fn field(&mut self, source: fb::Field<'_>, depth: usize) -> Result<FieldRef, Error> {
        Limit::Nesting.check(depth, self.limits.nesting)?;
        let nested = source.children().unwrap_or_default();
        self.leaves += usize::from(nested.is_empty());
        Limit::Columns.check(self.leaves, self.limits.columns)?;
        let children = nested
            .iter()
            .map(|child| self.field(child, depth + 1))
            .collect::<Result<Vec<_>, _>>()?;

        let data_type = data_type(source, &children).ok_or_else(|| {
            Error::schema(match source.type_type().variant_name() {
                Some(name) => format!("invalid parameters or children for the type {name}"),
                None => format!("unknown type {}", source.type_type().0),
            })
        })?;
        let metadata: Metadata = (source.custom_metadata().unwrap_or_default().iter())
            .map(|entry| (entry.key().unwrap_or_default(), entry.value().unwrap_or_default()))
            .collect();
        Ok(Arc::new(
            Field::new(source.name(), data_type, source.nullable()).with_metadata(metadata),
        ))
    }
}

fn data_type(field: fb::Field<'_>, children: &[FieldRef]) -> Option<DataType> {
    Some(match (field.type_type(), children) {
        (fb::Type::List, [item]) => DataType::List(item.clone()),
        (fb::Type::LargeList, [item]) => DataType::LargeList(item.clone()),
        (fb::Type::ListView, [item]) => DataType::ListView(item.clone()),
        (fb::Type::LargeListView, [item]) => DataType::LargeListView(item.clone()),
        (fb::Type::FixedSizeList, [item]) => {
            DataType::FixedSizeList(item.clone(), field.type__as_fixed_size_list()?.list_size())
        }
        (fb::Type::Map, [entries]) => {
            DataType::Map(entries.clone(), field.type__as_map()?.keys_sorted())
        }
        (fb::Type::RunEndEncoded, [ends, values]) => {
            // No run end may be null, whatever a peer's field says. Arrow wants it to say so.
            let ends = Arc::new(ends.as_ref().clone().with_nullable(false));
            DataType::RunEndEncoded(ends, values.clone())
        }
        (fb::Type::Struct_, fields) => DataType::Struct(fields.into()),
        (fb::Type::Union, members) => union(field.type__as_union()?, members)?,
        (_, []) => leaf(field)?,
        _ => return None,
    })
}

fn union(table: fb::Union<'_>, members: &[FieldRef]) -> Option<DataType> {
    let ids: Vec<i8> = match table.type_ids() {
        Some(ids) => ids.iter().map(|id| id.try_into().ok()).collect::<Option<_>>()?,
        None => (0..members.len()).map(|id| id.try_into().ok()).collect::<Option<_>>()?,
    };
    let mode = match table.mode() {
        fb::UnionMode::Sparse => UnionMode::Sparse,
        fb::UnionMode::Dense => UnionMode::Dense,
        _ => return None,
    };
    Some(DataType::Union(UnionFields::try_new(ids, members.iter().cloned()).ok()?, mode))
}

fn leaf(field: fb::Field<'_>) -> Option<DataType> {
    Some(match field.type_type() {
        fb::Type::Null => DataType::Null,
        fb::Type::Bool => DataType::Boolean,
        fb::Type::Int => integer(field.type__as_int()?)?,
        fb::Type::FloatingPoint => match field.type__as_floating_point()?.precision() {
            fb::Precision::Half => DataType::Float16,
            fb::Precision::Single => DataType::Float32,
            fb::Precision::Double => DataType::Float64,
            _ => return None,
        },
        fb::Type::Decimal => decimal(field.type__as_decimal()?)?,
        fb::Type::Date => match field.type__as_date()?.unit() {
            fb::DateUnit::Day => DataType::Date32,
            fb::DateUnit::Millisecond => DataType::Date64,
            _ => return None,
        },
        fb::Type::Time => {
            let time = field.type__as_time()?;
            match time.bit_width() {
                32 => DataType::Time32(time_unit(time.unit())?),
                64 => DataType::Time64(time_unit(time.unit())?),
                _ => return None,
            }
        }
        fb::Type::Timestamp => {
            let timestamp = field.type__as_timestamp()?;
            // Arrow gives an empty zone the meaning of none.
            let zone = timestamp.timezone().filter(|zone| !zone.is_empty());
            DataType::Timestamp(time_unit(timestamp.unit())?, zone.map(Arc::from))
        }
        fb::Type::Duration => DataType::Duration(time_unit(field.type__as_duration()?.unit())?),
        fb::Type::Interval => DataType::Interval(match field.type__as_interval()?.unit() {
            fb::IntervalUnit::YearMonth => IntervalUnit::YearMonth,
            fb::IntervalUnit::DayTime => IntervalUnit::DayTime,
            fb::IntervalUnit::MonthDayNano => IntervalUnit::MonthDayNano,
            _ => return None,
        }),
        fb::Type::Binary => DataType::Binary,
        fb::Type::LargeBinary => DataType::LargeBinary,
        fb::Type::BinaryView => DataType::BinaryView,
        fb::Type::Utf8 => DataType::Utf8,
        fb::Type::LargeUtf8 => DataType::LargeUtf8,
        fb::Type::Utf8View => DataType::Utf8View,
        fb::Type::FixedSizeBinary => {
            DataType::FixedSizeBinary(field.type__as_fixed_size_binary()?.byte_width())
        }
        _ => return None,
    })
}

fn integer(table: fb::Int<'_>) -> Option<DataType> {
    let (signed, unsigned) = match table.bit_width() {
        8 => (DataType::Int8, DataType::UInt8),
        16 => (DataType::Int16, DataType::UInt16),
        32 => (DataType::Int32, DataType::UInt32),
        64 => (DataType::Int64, DataType::UInt64),
        _ => return None,
    };
    Some(if table.is_signed() { signed } else { unsigned })
}

fn decimal(table: fb::Decimal<'_>) -> Option<DataType> {
    let of_width = match table.bit_width() {
        32 => DataType::Decimal32,
        64 => DataType::Decimal64,
        128 => DataType::Decimal128,
        256 => DataType::Decimal256,
        _ => return None,
    };
    Some(of_width(table.precision().try_into().ok()?, table.scale().try_into().ok()?))
}

fn time_unit(unit: fb::TimeUnit) -> Option<TimeUnit> {
    match unit {
        fb::TimeUnit::Second => Some(TimeUnit::Second),
        fb::TimeUnit::Millisecond => Some(TimeUnit::Millisecond),
        fb::TimeUnit::Microsecond => Some(TimeUnit::Microsecond),
        fb::TimeUnit::Nanosecond => Some(TimeUnit::Nanosecond),
        _ => None,
    }
}

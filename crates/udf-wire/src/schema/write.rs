//! Arrow schemas to FlatBuffers.

use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit, UnionMode};
use flatbuffers::{FlatBufferBuilder, SIZE_UOFFSET, UnionWIPOffset, WIPOffset};

use super::types::children;
use crate::{DataSchema, fb};

/// An encoded `DataSchema` table with everything that it refers to. FlatBuffers' offsets are
/// relative, so these bytes mean the same wherever in a frame they lie.
pub(crate) struct SchemaBytes {
    bytes: Box<[u8]>,
    /// How far before the end of the bytes the table starts.
    table: u32,
}

impl DataSchema {
    /// How many bytes this schema takes in a frame.
    pub fn encoded_len(&self) -> usize {
        self.bytes().bytes.len()
    }
}

impl SchemaBytes {
    pub(super) fn of(schema: &DataSchema) -> Self {
        let builder = &mut FlatBufferBuilder::with_capacity(1024);
        let ids = schema.id_columns().map(|(name, ids)| ids.map(|ids| ids.field(name)));
        let columns = schema.columns().fields().iter().map(AsRef::as_ref);
        let fields: Vec<_> =
            ids.iter().flatten().chain(columns).map(|f| field(builder, f)).collect();
        let fields = Some(builder.create_vector(&fields));
        let args = fb::DataSchemaArgs {
            schema: Some(fb::Schema::create(builder, &fb::SchemaArgs { fields })),
            has_group_id: ids[0].is_some(),
            has_row_id: ids[1].is_some(),
        };
        let table = fb::DataSchema::create(builder, &args);
        // Pads the bytes to a multiple of four, which is the widest alignment inside them.
        builder.finish_minimal(table);
        Self { bytes: builder.finished_data().into(), table: table.value() }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Copies the schema into a frame.
    pub(crate) fn embed<'b>(
        &self,
        builder: &mut FlatBufferBuilder<'b>,
    ) -> WIPOffset<fb::DataSchema<'b>> {
        let vector = builder.create_vector(&self.bytes);
        let end = vector.value() - (SIZE_UOFFSET + self.len()) as u32;
        WIPOffset::new(end + self.table)
    }

    /// Whether `frame` ends with these very bytes, and `table` is the table's position in them.
    pub(crate) fn is_at(&self, frame: &[u8], table: usize) -> bool {
        frame.len().checked_sub(table) == Some(self.table as usize) && frame.ends_with(&self.bytes)
    }
}

fn field<'b>(builder: &mut FlatBufferBuilder<'b>, source: &Field) -> WIPOffset<fb::Field<'b>> {
    let nested: Vec<_> = children(source.data_type()).iter().map(|f| field(builder, f)).collect();
    let entry = |(key, value): (&String, &String)| {
        let (key, value) = (Some(builder.create_string(key)), Some(builder.create_string(value)));
        fb::KeyValue::create(builder, &fb::KeyValueArgs { key, value })
    };
    let metadata: Vec<_> = source.metadata().iter().map(entry).collect();
    let (type_type, table) = data_type(builder, source.data_type());
    let args = fb::FieldArgs {
        name: Some(builder.create_string(source.name())),
        nullable: source.is_nullable(),
        type_type,
        type_: Some(table),
        children: (!nested.is_empty()).then(|| builder.create_vector(&nested)),
        custom_metadata: (!metadata.is_empty()).then(|| builder.create_vector(&metadata)),
    };
    fb::Field::create(builder, &args)
}

fn data_type(
    builder: &mut FlatBufferBuilder<'_>,
    source: &DataType,
) -> (fb::Type, WIPOffset<UnionWIPOffset>) {
    macro_rules! table {
        ($name:ident) => {
            table!($name, Default::default())
        };
        ($name:ident, $args:expr) => {
            (fb::Type::$name, fb::$name::create(builder, &$args).as_union_value())
        };
    }
    use DataType::*;
    let bit_width = 8 * source.primitive_width().unwrap_or(0) as i32;
    match source {
        Null => table!(Null),
        Boolean => table!(Bool),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => {
            table!(Int, fb::IntArgs { bit_width, is_signed: source.is_signed_integer() })
        }
        Float16 | Float32 | Float64 => {
            let precision = match source {
                Float16 => fb::Precision::Half,
                Float32 => fb::Precision::Single,
                _ => fb::Precision::Double,
            };
            table!(FloatingPoint, fb::FloatingPointArgs { precision })
        }
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => {
            let (precision, scale) = (i32::from(*precision), i32::from(*scale));
            table!(Decimal, fb::DecimalArgs { precision, scale, bit_width })
        }
        Date32 => table!(Date, fb::DateArgs { unit: fb::DateUnit::Day }),
        Date64 => table!(Date, fb::DateArgs { unit: fb::DateUnit::Millisecond }),
        Time32(unit) | Time64(unit) => {
            table!(Time, fb::TimeArgs { unit: time_unit(unit), bit_width })
        }
        Timestamp(unit, zone) => {
            let timezone = zone.as_ref().map(|zone| builder.create_string(zone));
            table!(Timestamp, fb::TimestampArgs { unit: time_unit(unit), timezone })
        }
        Duration(unit) => table!(Duration, fb::DurationArgs { unit: time_unit(unit) }),
        Interval(unit) => {
            let unit = match unit {
                IntervalUnit::YearMonth => fb::IntervalUnit::YearMonth,
                IntervalUnit::DayTime => fb::IntervalUnit::DayTime,
                IntervalUnit::MonthDayNano => fb::IntervalUnit::MonthDayNano,
            };
            table!(Interval, fb::IntervalArgs { unit })
        }
        Binary => table!(Binary),
        LargeBinary => table!(LargeBinary),
        BinaryView => table!(BinaryView),
        Utf8 => table!(Utf8),
        LargeUtf8 => table!(LargeUtf8),
        Utf8View => table!(Utf8View),
        &FixedSizeBinary(byte_width) => {
            table!(FixedSizeBinary, fb::FixedSizeBinaryArgs { byte_width })
        }
        List(_) => table!(List),
        LargeList(_) => table!(LargeList),
        ListView(_) => table!(ListView),
        LargeListView(_) => table!(LargeListView),
        &FixedSizeList(_, list_size) => table!(FixedSizeList, fb::FixedSizeListArgs { list_size }),
        &Map(_, keys_sorted) => table!(Map, fb::MapArgs { keys_sorted }),
        Struct(_) => table!(Struct_),
        Union(members, mode) => {
            let ids: Vec<i32> = members.iter().map(|(id, _)| id.into()).collect();
            let type_ids = Some(builder.create_vector(&ids));
            let mode = match mode {
                UnionMode::Sparse => fb::UnionMode::Sparse,
                UnionMode::Dense => fb::UnionMode::Dense,
            };
            table!(Union, fb::UnionArgs { mode, type_ids })
        }
        RunEndEncoded(..) => table!(RunEndEncoded),
        Dictionary(..) => unreachable!("a DataSchema holds no dictionaries"),
    }
}

fn time_unit(unit: &TimeUnit) -> fb::TimeUnit {
    match unit {
        TimeUnit::Second => fb::TimeUnit::Second,
        TimeUnit::Millisecond => fb::TimeUnit::Millisecond,
        TimeUnit::Microsecond => fb::TimeUnit::Microsecond,
        TimeUnit::Nanosecond => fb::TimeUnit::Nanosecond,
    }
}

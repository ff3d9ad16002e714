//! Seeded arrays of every type.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, DictionaryArray, Int16Array, Int64Array, NullArray, StringArray,
    UnionArray, make_array,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_cast::cast;
use arrow_data::ArrayData;
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, FieldRef, IntervalUnit, TimeUnit, UnionMode};
use fastrand::Rng;

pub(crate) fn leaves() -> Vec<DataType> {
    let mut types = vec![Null, Boolean, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    types.extend([Float16, Float32, Float64, Date32, Date64, FixedSizeBinary(3)]);
    types.extend([Binary, LargeBinary, BinaryView, Utf8, LargeUtf8, Utf8View, FixedSizeBinary(0)]);
    types.extend([Decimal32(9, 2), Decimal64(18, -3), Decimal128(38, 10), Decimal256(76, 0)]);
    types.extend([TimeUnit::Second, TimeUnit::Millisecond].map(Time32));
    types.extend([TimeUnit::Microsecond, TimeUnit::Nanosecond].map(Time64));
    types.extend([TimeUnit::Second, TimeUnit::Millisecond].map(Duration));
    types.push(Timestamp(TimeUnit::Second, None));
    types.push(Timestamp(TimeUnit::Nanosecond, Some("+01:00".into())));
    types.extend(
        [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval),
    );
    types
}

pub(crate) fn field(name: &str, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, true).with_metadata([("of", name), ("empty", "")]))
}

pub(crate) fn required(name: &str, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, false))
}

/// Every kind of nesting around `inner`.
pub(crate) fn around(inner: &DataType) -> Vec<DataType> {
    let item = || field("element", inner.clone());
    let members = || [(5, item()), (127, field("flag", Boolean))].into_iter().collect();
    let entries = required("pairs", Struct([required("k", Int16), item()].into()));
    let mut types = vec![List(item()), LargeList(item()), ListView(item()), LargeListView(item())];
    types.extend([FixedSizeList(item(), 2), FixedSizeList(item(), 0), Map(entries, true)]);
    types.push(Struct([item(), field("text", Utf8)].into()));
    types.extend([Union(members(), UnionMode::Sparse), Union(members(), UnionMode::Dense)]);
    types.extend([Int16, Int32, Int64].map(|ends| RunEndEncoded(required("ends", ends), item())));
    types.push(Dictionary(Box::new(Int16), Box::new(inner.clone())));
    types
}

/// Each leaf type alone, and inside every kind of nesting; and every pair of nestings.
pub(crate) fn all_types() -> Vec<DataType> {
    let mut types = leaves();
    types.push(Struct(Default::default()));
    types.extend(types.clone().iter().flat_map(around));
    types.extend(around(&Utf8View).iter().flat_map(around));
    types
}

/// An array that is a slice of a longer one, as is each array inside it.
pub(crate) fn array(data_type: &DataType, len: usize, rng: &mut Rng) -> ArrayRef {
    let before = rng.usize(0..10);
    whole(data_type, before + len + 2, rng).slice(before, len)
}

fn whole(data_type: &DataType, len: usize, rng: &mut Rng) -> ArrayRef {
    let nulls: NullBuffer = (0..len).map(|_| rng.u8(0..4) > 0).collect();
    let data = ArrayData::builder(data_type.clone()).len(len).nulls(Some(nulls.clone()));
    let is_large = matches!(data_type, LargeList(_) | LargeListView(_));
    let offsets = |values: Vec<i64>| integers(values, if is_large { &Int64 } else { &Int32 });
    let data = match data_type {
        Null => return Arc::new(NullArray::new(len)),
        Boolean => {
            return Arc::new(BooleanArray::new(
                (0..len).map(|_| rng.bool()).collect(),
                Some(nulls),
            ));
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView => {
            let text = |valid: bool| {
                valid.then(|| ["a", "é", "日本", "xyz"][rng.usize(0..4)].repeat(rng.usize(0..9)))
            };
            let strings: StringArray = nulls.iter().map(text).collect();
            return cast(&strings, data_type).unwrap();
        }
        List(item) | LargeList(item) | Map(item, _) => {
            let ends = rising(len + 1, 0, rng);
            let items = child(item, ends[len] as usize + 1, rng);
            data.add_buffer(offsets(ends)).add_child_data(items)
        }
        ListView(item) | LargeListView(item) => data
            .add_buffer(offsets((0..len).map(|_| rng.i64(0..17)).collect()))
            .add_buffer(offsets((0..len).map(|_| rng.i64(0..4)).collect()))
            .add_child_data(child(item, 20, rng)),
        FixedSizeList(item, size) => data.add_child_data(child(item, len * *size as usize, rng)),
        Struct(fields) => data.child_data(fields.iter().map(|f| child(f, len, rng)).collect()),
        Union(members, mode) => {
            let ids = (0..len).map(|_| members[rng.usize(0..members.len())].0).collect();
            let offsets = (0..len).map(|_| rng.i32(0..len as i32)).collect();
            let arrays = members.iter().map(|(_, f)| array(f.data_type(), len, rng)).collect();
            let offsets = (*mode == UnionMode::Dense).then_some(offsets);
            return Arc::new(UnionArray::try_new(members.clone(), ids, offsets, arrays).unwrap());
        }
        RunEndEncoded(ends, values) => {
            let ends_data = ArrayData::builder(ends.data_type().clone())
                .len(len)
                .add_buffer(integers(rising(len, 1, rng), ends.data_type()));
            data.nulls(None).child_data(vec![ends_data.build().unwrap(), child(values, len, rng)])
        }
        Dictionary(_, values) => {
            // Arrow has no one way to show a null key of a union, which has no nulls of its own.
            let nulls = (!format!("{values}").contains("Union")).then_some(nulls);
            let keys = Int16Array::new((0..len).map(|_| rng.i16(0..5)).collect(), nulls);
            return Arc::new(DictionaryArray::new(keys, array(values, 5, rng)));
        }
        _ => {
            let width = if let FixedSizeBinary(size) = data_type {
                *size as usize
            } else {
                data_type.primitive_width().unwrap()
            };
            let bytes = (0..len * width).map(|at| if at % width < 2 { rng.u8(..) } else { 0 });
            data.add_buffer(Buffer::from_slice_ref(bytes.collect::<Vec<_>>()))
        }
    };
    make_array(data.build().unwrap())
}

fn child(field: &Field, len: usize, rng: &mut Rng) -> ArrayData {
    let data = array(field.data_type(), len, rng).to_data();
    if field.is_nullable() { data } else { data.into_builder().nulls(None).build().unwrap() }
}

fn rising(len: usize, least_step: i64, rng: &mut Rng) -> Vec<i64> {
    let step = |sum: &mut i64, _| {
        *sum += rng.i64(least_step..4);
        Some(*sum)
    };
    (0..len).scan(0, step).collect()
}

fn integers(values: Vec<i64>, data_type: &DataType) -> Buffer {
    cast(&Int64Array::from(values), data_type).unwrap().to_data().buffers()[0].clone()
}

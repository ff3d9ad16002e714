//! Values in a form on which Arrow's total order is DuckDB's.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, TimestampNanosecondType};
use arrow_array::{Array, ArrayRef, Decimal128Array, ListArray, make_array};
use arrow_schema::{DataType, Field, TimeUnit};

use super::compare::are_comparable;
use crate::Result;
use crate::arrays::strictly;

/// Whether Arrow sorts this column, once it is [normalized](normalize), as DuckDB does.
pub(crate) fn is_ordered(column: &Field) -> bool {
    let data_type = normal_type(column.data_type());
    !data_type.is_nested()
        && !data_type.is_null()
        && is_plain(column)
        && are_comparable(&data_type, &data_type)
}

/// Whether the values mean what their storage type says. Other extension types have an order of their own.
pub(super) fn is_plain(column: &Field) -> bool {
    let children_are_plain = match column.data_type() {
        DataType::Struct(fields) => fields.iter().all(|field| is_plain(field)),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => is_plain(item),
        _ => true,
    };
    children_are_plain
        && matches!(column.extension_type_name(), None | Some("arrow.uuid" | "arrow.json"))
}

/// The value of a literal without extension types. DuckDB uses them under `arrow_lossless_conversion`.
pub(super) fn plain_literal(field: &Field, values: &ArrayRef) -> Result<ArrayRef> {
    let is_hugeint =
        field.extension_type_metadata().is_some_and(|json| json.contains("\"hugeint\""));
    Ok(match (field.extension_type_name(), values.data_type()) {
        (Some("arrow.bool8"), _) => strictly(values, &DataType::Boolean)?,
        (Some("arrow.opaque"), DataType::FixedSizeBinary(16)) if is_hugeint => {
            let number = |bytes: Option<&[u8]>| bytes?.try_into().ok().map(i128::from_le_bytes);
            let numbers: Decimal128Array =
                values.as_fixed_size_binary().iter().map(number).collect();
            Arc::new(numbers.with_precision_and_scale(38, 0)?)
        }
        (None, DataType::List(item)) if !is_plain(item) => {
            let (_, offsets, items, nulls) = values.as_list::<i32>().clone().into_parts();
            let items = plain_literal(item, &items)?;
            let item = Field::new_list_field(items.data_type().clone(), true);
            Arc::new(ListArray::try_new(item.into(), offsets, items, nulls)?)
        }
        _ if is_plain(field) => values.clone(),
        _ => return Err(format!("{:?} has an extension type", field.name()).into()),
    })
}

/// The values as DuckDB sees them.
pub(crate) fn normalize(values: &ArrayRef) -> Result<ArrayRef> {
    let values = in_leaves(values, whole_microseconds)?;
    in_leaves(&strictly(&values, &normal_type(values.data_type()))?, one_nan_and_zero)
}

fn normal_type(data_type: &DataType) -> DataType {
    use DataType::*;
    let child =
        |name: String, field: &Field| Field::new(name, normal_type(field.data_type()), true);
    match data_type {
        Dictionary(_, values) => normal_type(values),
        RunEndEncoded(_, values) => normal_type(values.data_type()),
        Float16 => Float32,
        Date64 => Date32,
        Time32(_) => Time64(TimeUnit::Microsecond),
        // DuckDB keeps an instant in microseconds. The zone only says how to show it.
        Timestamp(_, Some(_)) => Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        List(item)
        | LargeList(item)
        | FixedSizeList(item, _)
        | ListView(item)
        | LargeListView(item) => LargeList(Arc::new(child("item".into(), item))),
        Struct(fields) => {
            Struct(fields.iter().map(|field| child(field.name().clone(), field)).collect())
        }
        other => other.clone(),
    }
}

/// DuckDB cuts an instant towards zero, where Arrow would round it down.
fn whole_microseconds(values: &ArrayRef) -> ArrayRef {
    let DataType::Timestamp(TimeUnit::Nanosecond, zone @ Some(_)) = values.data_type() else {
        return values.clone();
    };
    let instants = values.as_primitive::<TimestampNanosecondType>();
    Arc::new(
        instants
            .unary::<_, TimestampNanosecondType>(|x| x - x % 1000)
            .with_timezone_opt(zone.clone()),
    )
}

fn one_nan_and_zero(values: &ArrayRef) -> ArrayRef {
    if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
        Arc::new(
            floats.unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN.abs() } else { x + 0.0 }),
        )
    } else if let Some(floats) = values.as_primitive_opt::<Float64Type>() {
        Arc::new(
            floats.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN.abs() } else { x + 0.0 }),
        )
    } else {
        values.clone()
    }
}

/// Changes the innermost arrays, which keep their types.
fn in_leaves(values: &ArrayRef, change: fn(&ArrayRef) -> ArrayRef) -> Result<ArrayRef> {
    let data = values.to_data();
    if data.child_data().is_empty() {
        return Ok(change(values));
    }
    let changed = |child: &_| Ok(in_leaves(&make_array(Clone::clone(child)), change)?.to_data());
    let children = data.child_data().iter().map(changed).collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}

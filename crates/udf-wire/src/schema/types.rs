//! Which Arrow types can travel, and what is known of one before any data is seen.

use std::sync::Arc;

use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
    validate_decimal_precision_and_scale,
};
use arrow_schema::{DataType, FieldRef, TimeUnit, UnionMode};

use crate::Error;

/// The fields directly inside a type, in wire order.
pub(super) fn children(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        Struct(fields) => fields.iter().collect(),
        Union(members, _) => members.iter().map(|(_, field)| field).collect(),
        RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    }
}

pub(super) fn has_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..))
        || children(data_type).iter().any(|child| has_dictionary(child.data_type()))
}

pub(super) fn unpacked_field(field: &FieldRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(unpacked(field.data_type())))
}

/// The type with each dictionary replaced by the type of its values.
fn unpacked(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => unpacked(values),
        List(item) => List(unpacked_field(item)),
        LargeList(item) => LargeList(unpacked_field(item)),
        ListView(item) => ListView(unpacked_field(item)),
        LargeListView(item) => LargeListView(unpacked_field(item)),
        FixedSizeList(item, size) => FixedSizeList(unpacked_field(item), *size),
        Map(entries, sorted) => Map(unpacked_field(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(unpacked_field).collect()),
        Union(members, mode) => {
            Union(members.iter().map(|(id, field)| (id, unpacked_field(field))).collect(), *mode)
        }
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), unpacked_field(values)),
        leaf => leaf.clone(),
    }
}

/// Whether arrays of one type can be sent as another: only dictionaries, the names of nested fields
/// and their metadata may differ.
pub(crate) fn travels_as(has: &DataType, needs: &DataType) -> bool {
    has == needs || {
        let has = unpacked(has);
        has.equals_datatype(needs) && unions_agree(&has, needs)
    }
}

/// `equals_datatype` lets a union's members come in any order, but the wire goes by position.
fn unions_agree(a: &DataType, b: &DataType) -> bool {
    if let (DataType::Union(a, _), DataType::Union(b, _)) = (a, b)
        && !a.iter().map(|(id, _)| id).eq(b.iter().map(|(id, _)| id))
    {
        return false;
    }
    children(a).iter().zip(children(b)).all(|(a, b)| unions_agree(a.data_type(), b.data_type()))
}

/// Refuses what a `DataType` can spell but no valid array has. Arrow's kernels panic on these.
pub(super) fn check(data_type: &DataType) -> Result<(), Error> {
    use DataType::*;
    let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(Error::schema(rule)) };
    match data_type {
        FixedSizeBinary(size) | FixedSizeList(_, size) => {
            require(*size >= 0, "a fixed size must not be negative")
        }
        Time32(TimeUnit::Microsecond | TimeUnit::Nanosecond)
        | Time64(TimeUnit::Second | TimeUnit::Millisecond) => {
            Err(Error::schema("a time's unit does not go with its width"))
        }
        Decimal32(precision, scale) => check_decimal::<Decimal32Type>(*precision, *scale),
        Decimal64(precision, scale) => check_decimal::<Decimal64Type>(*precision, *scale),
        Decimal128(precision, scale) => check_decimal::<Decimal128Type>(*precision, *scale),
        Decimal256(precision, scale) => check_decimal::<Decimal256Type>(*precision, *scale),
        Map(entries, _) => require(
            !entries.is_nullable()
                && matches!(entries.data_type(), Struct(kv) if kv.len() == 2 && !kv[0].is_nullable()),
            "a map's entries must be a struct of key and value, and only the value may be nullable",
        ),
        Union(members, _) => require(!members.is_empty(), "a union needs members"),
        RunEndEncoded(ends, _) => require(
            !ends.is_nullable() && ends.data_type().is_run_ends_type(),
            "run ends must be signed integers of 16, 32 or 64 bits, and not nullable",
        ),
        _ => Ok(()),
    }?;
    children(data_type).iter().try_for_each(|child| check(child.data_type()))
}

fn check_decimal<T: DecimalType>(precision: u8, scale: i8) -> Result<(), Error> {
    validate_decimal_precision_and_scale::<T>(precision, scale).map_err(|_| {
        Error::schema(format!("a {} cannot have precision {precision}, scale {scale}", T::PREFIX))
    })
}

/// The fewest bits that one value of this type takes on the wire.
pub(crate) fn least_bits(data_type: &DataType) -> usize {
    use DataType::*;
    match data_type {
        Boolean => 1,
        Union(_, UnionMode::Sparse) => 8,
        Utf8 | Binary | List(_) | Map(..) => 32,
        Union(_, UnionMode::Dense) => 40,
        LargeUtf8 | LargeBinary | LargeList(_) | ListView(_) => 64,
        Utf8View | BinaryView | LargeListView(_) => 128,
        FixedSizeBinary(size) => (*size as usize).saturating_mul(8),
        FixedSizeList(item, size) => least_bits(item.data_type()).saturating_mul(*size as usize),
        Struct(fields) => {
            fields.iter().map(|field| least_bits(field.data_type())).fold(0, usize::saturating_add)
        }
        Dictionary(_, values) => least_bits(values),
        other => 8 * other.primitive_width().unwrap_or(0),
    }
}

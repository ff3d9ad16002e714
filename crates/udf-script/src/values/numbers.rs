//! Booleans, integers and floats.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, PrimitiveArray};
use arrow_schema::DataType;
use udf_types::{Column, SqlType};

use super::writer::{FixedWriter, PrimitiveWriter};
use super::{Decimal, Slot, as_type, unfit, value};
use crate::Result;

const BOOLEAN: Slot = Slot::like(SqlType::Boolean);
const DOUBLE: Slot = Slot::like(SqlType::Double);

argument!(bool as bool: BOOLEAN, BooleanArray = |_, array| Ok(array.as_boolean().clone()), BooleanArray::value);
result!(bool as bool: BOOLEAN, FixedWriter<bool>, |writer, value| writer.push(value), IS_PLAIN = true);

argument!(f64 as f64: DOUBLE,
    Float64Array = |column, array| Ok(as_type(SqlType::Double, column, array)?.as_primitive().clone()),
    value);
result!(f64 as f64: DOUBLE, PrimitiveWriter<Float64Type>, |writer, value| writer.push(value), IS_PLAIN = true);
result!(f32 as f32: DOUBLE, PrimitiveWriter<Float32Type>, |writer, value| writer.push(value), IS_PLAIN = true);

macro_rules! integers {
    ($($type:ty: $arrow:ty, $digits:literal;)*) => {$(
        argument!($type as $type: digits($digits), PrimitiveArray<$arrow> = integers, value);
        result!($type as $type: digits($digits), PrimitiveWriter<$arrow>,
            |writer, value| writer.push(value), IS_PLAIN = true);
    )*};
}

integers! {
    i8: Int8Type, 3;
    i16: Int16Type, 5;
    i32: Int32Type, 10;
    i64: Int64Type, 18;
    u8: UInt8Type, 3;
    u16: UInt16Type, 5;
    u32: UInt32Type, 10;
    u64: UInt64Type, 20;
}

argument!(i128 as i128: digits(36), PrimitiveArray<Decimal128Type> = integers, value);
result!(i128 as i128: digits(36), PrimitiveWriter<Decimal128Type>,
    |writer, value| writer.push_decimal(Decimal::new(value, 0))?);
// Lengths and counts.
result!(usize as usize: digits(18), PrimitiveWriter<UInt64Type>,
    |writer, value| writer.push(value as u64), IS_PLAIN = true);

fn digits(precision: u32) -> Slot {
    Slot::like_valid(SqlType::decimal(precision, 0))
}

/// Any numbers as whole ones of the type `T`, without a copy if they are stored so.
pub(super) fn integers<T>(column: &Column, array: &ArrayRef) -> Result<PrimitiveArray<T>>
where
    T: ArrowPrimitiveType<Native: TryFrom<i32> + TryFrom<i64> + TryFrom<i128>>,
{
    match array.data_type() {
        DataType::Decimal32(_, 0) => narrowed(column, array.as_primitive::<Decimal32Type>()),
        DataType::Decimal64(_, 0) => narrowed(column, array.as_primitive::<Decimal64Type>()),
        DataType::Decimal128(_, 0) => narrowed(column, array.as_primitive::<Decimal128Type>()),
        DataType::Int32 => narrowed(column, array.as_primitive::<Int32Type>()),
        DataType::Int64 => narrowed(column, array.as_primitive::<Int64Type>()),
        _ => integers(column, &as_type(SqlType::BIGINT, column, array)?),
    }
}

fn narrowed<S, T>(column: &Column, array: &PrimitiveArray<S>) -> Result<PrimitiveArray<T>>
where
    S: ArrowPrimitiveType,
    T: ArrowPrimitiveType<Native: TryFrom<S::Native>>,
{
    let values: &dyn std::any::Any = array.values();
    if let Some(same) = values.downcast_ref::<arrow_buffer::ScalarBuffer<T::Native>>() {
        return Ok(PrimitiveArray::new(same.clone(), array.nulls().cloned()));
    }
    array.try_unary(|value| {
        value.try_into().map_err(|_| {
            let rust_type = std::any::type_name::<T::Native>();
            unfit(column, format_args!("{value:?} is out of range for the script's {rust_type}"))
        })
    })
}

//! Loops over Arrow arrays that report the row and value at which they fail.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, IntervalMonthDayNanoType};
use arrow_array::{Array, ArrayRef, PrimitiveArray, StringArray, downcast_primitive};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;

use crate::error::{Fault, Flaw, Shortened};
use crate::mapping::digits_of;
use crate::time::Moment;

/// Fixed-width values and their validity, before they get an Arrow type.
pub(crate) struct Values<T: ArrowNativeType> {
    pub values: ScalarBuffer<T>,
    pub nulls: Option<NullBuffer>,
}

impl<T: ArrowNativeType> Values<T> {
    /// An array of `data_type`, which must be stored as `T`.
    pub(crate) fn into_array(self, data_type: &DataType) -> ArrayRef {
        macro_rules! build {
            ($primitive:ty) => {{
                let values = self.values.into_inner().into();
                let array = PrimitiveArray::<$primitive>::new(values, self.nulls);
                Arc::new(array.with_data_type(data_type.clone()))
            }};
        }
        downcast_primitive! {
            data_type => (build),
            _ => unreachable!("{data_type} is not a primitive type"),
        }
    }
}

/// An integer in the width that stores it.
pub(crate) fn narrow<T: TryFrom<i128>>(value: i128) -> Result<T, Flaw> {
    T::try_from(value).map_err(|_| Flaw::OUT_OF_RANGE)
}

/// The values of a primitive array that is stored as `T`, whatever they mean.
pub(crate) fn natives<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Fails at the first row that is not NULL and whose value `is_flawed`.
pub(crate) fn find_flaw<T: Copy>(
    array: &ArrayRef,
    values: &[T],
    is_flawed: impl Fn(T) -> bool,
    flaw: Flaw,
) -> Result<(), Fault> {
    let row = (0..values.len()).find(|&row| is_flawed(values[row]) && array.is_valid(row));
    row.map_or(Ok(()), |row| Err(flaw.at(row, show(array, row))))
}

/// Maps all the `values` of `array`. Validity is read only where `map` fails, since a flaw under a NULL is none.
pub(crate) fn map_values<S: Copy, T: ArrowNativeType>(
    array: &ArrayRef,
    values: &[S],
    map: impl Fn(S) -> Result<T, Flaw>,
) -> Result<Values<T>, Fault> {
    let mut mapped = vec![T::default(); values.len()];
    for (row, (slot, &value)) in mapped.iter_mut().zip(values).enumerate() {
        match map(value) {
            Ok(value) => *slot = value,
            Err(_) if array.is_null(row) => {}
            Err(flaw) => return Err(flaw.at(row, show(array, row))),
        }
    }
    Ok(Values { values: mapped.into(), nulls: array.nulls().cloned() })
}

/// One value of a primitive array, for a message. Arrow's formatter fails on the extreme values that get here.
#[cold]
fn show(array: &ArrayRef, row: usize) -> String {
    match array.data_type() {
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>().value(row);
            let date = chrono::NaiveDate::from_epoch_days(days);
            date.map_or_else(|| format!("day {days} from 1970"), |date| date.to_string())
        }
        DataType::Date64 => show_moment(natives::<i64>(array)[row], 3),
        DataType::Timestamp(unit, _) => show_moment(natives::<i64>(array)[row], digits_of(*unit)),
        DataType::Duration(unit) => format!("{} {unit}", natives::<i64>(array)[row]),
        DataType::Interval(arrow_schema::IntervalUnit::MonthDayNano) => {
            let value = array.as_primitive::<IntervalMonthDayNanoType>().value(row);
            format!("{} months {} days {} ns", value.months, value.days, value.nanoseconds)
        }
        _ => array_value_to_string(array, row)
            .map_or_else(|_| "the value".to_owned(), |text| Shortened(&text).to_string()),
    }
}

fn show_moment(ticks: i64, digits: u32) -> String {
    let moment = Moment::from_ticks(ticks, digits);
    moment
        .civil()
        .map_or_else(|_| format!("second {} from 1970", moment.seconds), |at| at.to_string())
}

/// A `Utf8` array with the validity of `like`, for whose other rows `write` appends the text.
///
/// It will hold at least `bytes`, so that too many are refused before they are allocated.
pub(crate) fn write_texts(
    like: &dyn Array,
    bytes: usize,
    mut write: impl FnMut(usize, &mut String) -> Result<(), Fault>,
) -> Result<ArrayRef, Fault> {
    Fault::check_array_size(bytes)?;
    let nulls = like.nulls();
    let mut text = String::with_capacity(bytes);
    let mut offsets = Vec::with_capacity(like.len() + 1);
    offsets.push(0);
    for row in 0..like.len() {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            write(row, &mut text)?;
        }
        offsets.push(Fault::check_array_size(text.len())?);
    }
    let (offsets, text) = (OffsetBuffer::new(offsets.into()), Buffer::from(text.into_bytes()));
    Ok(Arc::new(StringArray::new(offsets, text, nulls.cloned())))
}

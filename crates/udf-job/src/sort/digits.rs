//! Spells each cell of a key column as 64-bit digits, which compare as the cells do.

use std::hint::select_unpredictable;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, FixedSizeBinaryArray};
use arrow_buffer::{BooleanBuffer, IntervalMonthDayNano, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, SortOptions};

/// A digit holds this many bytes of a text, and then how many there were.
const BYTES_PER_DIGIT: usize = 7;

/// Digit 0 tells NULL from a value. Only a value has further digits.
pub(super) struct Digits {
    cells: Cells,
    nulls: Option<NullBuffer>,
    options: SortOptions,
}

/// The ways in which Exasol's types are stored.
enum Cells {
    Booleans(BooleanBuffer),
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    Int128(ScalarBuffer<i128>),
    Doubles(ScalarBuffer<u64>),
    DayTimes(ScalarBuffer<IntervalMonthDayNano>),
    Bytes(BinaryArray),
    Hashes(FixedSizeBinaryArray),
}

impl Digits {
    pub(super) fn new(column: &ArrayRef, options: SortOptions) -> Self {
        let values = || column.to_data().buffers()[0].clone();
        let cells = match column.data_type() {
            DataType::Boolean => Cells::Booleans(column.as_boolean().values().clone()),
            DataType::Utf8 => Cells::Bytes(column.as_string::<i32>().clone().into()),
            DataType::Binary => Cells::Bytes(column.as_binary().clone()),
            DataType::FixedSizeBinary(_) => Cells::Hashes(column.as_fixed_size_binary().clone()),
            DataType::Float64 => Cells::Doubles(values().into()),
            DataType::Interval(_) => Cells::DayTimes(values().into()),
            integers => match integers.primitive_width() {
                Some(4) => Cells::Int32(values().into()),
                Some(8) => Cells::Int64(values().into()),
                _ => Cells::Int128(values().into()),
            },
        };
        let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        Self { cells, nulls, options }
    }

    /// The first digit in which cells may differ.
    pub(super) fn first(&self) -> usize {
        usize::from(self.nulls.is_none())
    }

    /// Whether the cell has a digit after this one. Cells that agree so far also agree in that.
    pub(super) fn goes_on(&self, row: usize, depth: usize) -> bool {
        match &self.cells {
            _ if depth == 0 => self.is_valid(row),
            Cells::Int128(_) | Cells::DayTimes(_) => depth == 1,
            Cells::Bytes(cells) => cells.value(row).len() > depth * BYTES_PER_DIGIT,
            Cells::Hashes(cells) => cells.value(row).len() > depth * BYTES_PER_DIGIT,
            _ => false,
        }
    }

    #[inline(always)]
    pub(super) fn at(&self, row: usize, depth: usize) -> u64 {
        let ascending = match &self.cells {
            _ if depth == 0 => return u64::from(self.is_valid(row) == self.options.nulls_first),
            Cells::Booleans(cells) => cells.value(row).into(),
            Cells::Int32(cells) => of_signed(cells[row].into()),
            Cells::Int64(cells) => of_signed(cells[row]),
            Cells::Int128(cells) if depth == 1 => of_signed((cells[row] >> 64) as i64),
            Cells::Int128(cells) => cells[row] as u64,
            Cells::Doubles(cells) if cells[row].cast_signed() < 0 => !cells[row],
            Cells::Doubles(cells) => of_signed(cells[row].cast_signed()),
            Cells::DayTimes(cells) if depth == 1 => of_signed(cells[row].days.into()),
            Cells::DayTimes(cells) => of_signed(cells[row].nanoseconds),
            Cells::Bytes(cells) => {
                let [start, end] = [row, row + 1].map(|at| cells.value_offsets()[at] as usize);
                of_bytes(&cells.value_data()[start..], end - start, depth)
            }
            Cells::Hashes(cells) => of_bytes(cells.value(row), cells.value(row).len(), depth),
        };
        if self.options.descending { !ascending } else { ascending }
    }

    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }
}

fn of_signed(value: i64) -> u64 {
    value.cast_unsigned() ^ (1 << 63)
}

/// The count in the last byte is 8 where more bytes follow, so a text comes before all that it starts.
///
/// It reads past the cell's `length` where `bytes` go on. A branch on each length would stall on each cache miss.
#[inline(always)]
fn of_bytes(bytes: &[u8], length: usize, depth: usize) -> u64 {
    let skipped = (depth - 1) * BYTES_PER_DIGIT;
    let (rest, count) = (&bytes[skipped..], length - skipped);
    let count = select_unpredictable(count < 8, count, 8);
    let eight = rest
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
    u64::from_be_bytes(eight) & !(u64::MAX >> (8 * (count - count / 8))) | count as u64
}

//! Puts rows that are in memory in the order of their keys.

use std::ops::Range;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_select::concat::concat;
use arrow_select::take::take_record_batch;

use super::Key;
use super::digits::Digits;

const MAX_BLOCK_ROWS: usize = 1 << 14;
/// From this many rows on, counting is faster than comparing.
const RADIX_ROWS: usize = 256;

/// A row, and the part of its key by which it is being sorted.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    bits: u32,
    row: u32,
}

/// The bytes that the rows of a batch take up.
pub(super) struct RowSizes {
    fixed: usize,
    texts: Vec<OffsetBuffer<i32>>,
}

impl RowSizes {
    pub(super) fn new(batch: &RecordBatch) -> Self {
        let width = |column: &ArrayRef| match column.as_fixed_size_binary_opt() {
            Some(hashes) => hashes.value_length().unsigned_abs() as usize,
            None => column.data_type().primitive_width().unwrap_or(size_of::<i32>()),
        };
        let offsets = |column: &ArrayRef| {
            (column.as_string_opt::<i32>().map(|texts| texts.offsets().clone()))
                .or(column.as_binary_opt::<i32>().map(|bytes| bytes.offsets().clone()))
        };
        let columns = batch.columns().iter();
        Self {
            fixed: columns.clone().map(width).sum(),
            texts: columns.filter_map(offsets).collect(),
        }
    }

    pub(super) fn of(&self, rows: Range<usize>) -> usize {
        let texts = self.texts.iter().map(|offsets| offsets[rows.end] - offsets[rows.start]);
        self.fixed * rows.len() + texts.map(|bytes| bytes as usize).sum::<usize>()
    }
}

/// The rows of some batches in order, as blocks of a bounded size.
pub(super) struct Ordered {
    rows: RecordBatch,
    sizes: RowSizes,
    entries: std::vec::IntoIter<Entry>,
    block_bytes: usize,
}

impl Ordered {
    /// Takes at least one batch.
    pub(super) fn new(parts: Vec<RecordBatch>, keys: &[Key], block_bytes: usize) -> Result<Self> {
        let rows = joined(parts)?;
        let digits = keys.iter().map(|key| Digits::new(rows.column(key.position), key.options));
        let entries = sorted(rows.num_rows(), &digits.collect::<Vec<_>>()).into_iter();
        Ok(Self { sizes: RowSizes::new(&rows), rows, entries, block_bytes })
    }
}

impl Iterator for Ordered {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut block, mut bytes) =
            (Vec::with_capacity(self.entries.len().min(MAX_BLOCK_ROWS)), 0);
        while block.len() < MAX_BLOCK_ROWS
            && bytes < self.block_bytes
            && let Some(Entry { row, .. }) = self.entries.next()
        {
            bytes += self.sizes.of(row as usize..row as usize + 1);
            block.push(row);
        }
        (bytes > 0).then(|| Ok(take_record_batch(&self.rows, &UInt32Array::from(block))?))
    }
}

/// One batch of all. It frees each column's parts before it copies the next.
fn joined(parts: Vec<RecordBatch>) -> Result<RecordBatch> {
    let schema = parts[0].schema();
    let mut parts: Vec<_> = parts.into_iter().map(|it| it.into_parts().1.into_iter()).collect();
    let columns = schema.fields().iter().map(|_| {
        let column: Vec<_> = parts.iter_mut().filter_map(Iterator::next).collect();
        concat(&column.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    });
    let columns = columns.collect::<Result<_, _>>()?;
    Ok(RecordBatch::try_new(schema, columns)?)
}

/// A digit of one of the keys.
#[derive(Clone, Copy)]
struct Place {
    key: usize,
    depth: usize,
}

impl Place {
    fn first_of(key: usize, keys: &[Digits]) -> Option<Self> {
        Some(Self { key, depth: keys.get(key)?.first() })
    }

    fn next(self, entry: Entry, keys: &[Digits]) -> Option<Self> {
        match keys[self.key].goes_on(entry.row as usize, self.depth) {
            true => Some(Self { depth: self.depth + 1, ..self }),
            false => Self::first_of(self.key + 1, keys),
        }
    }
}

/// Sorts by the leading 32 bits in which a digit varies, and then each run of ties by what follows.
fn sorted(rows: usize, keys: &[Digits]) -> Vec<Entry> {
    let mut entries: Vec<_> = (0..rows as u32).map(|row| Entry { bits: 0, row }).collect();
    let mut unsorted = vec![(0..rows, Place::first_of(0, keys))];
    while let Some((range, place)) = unsorted.pop() {
        let mut start = range.start;
        let (tied @ [_, _, ..], Some(place)) = (&mut entries[range], place) else { continue };
        let digit = |entry: &Entry| keys[place.key].at(entry.row as usize, place.depth);
        let (least, most) =
            tied.iter().map(digit).fold((u64::MAX, 0), |(a, z), it| (a.min(it), z.max(it)));
        if least == most {
            unsorted.push((start..start + tied.len(), place.next(tied[0], keys)));
            continue;
        }
        let dropped_bits = (most - least).bit_width().saturating_sub(u32::BITS);
        for entry in &mut *tied {
            entry.bits = ((digit(entry) - least) >> dropped_bits) as u32;
        }
        match tied.len() {
            RADIX_ROWS.. => radsort::sort_by_key(tied, |entry| entry.bits),
            _ => tied.sort_unstable_by_key(|it| u64::from(it.bits) << 32 | u64::from(it.row)),
        }
        for ties in tied.chunk_by(|one, other| one.bits == other.bits) {
            if let [first, _, ..] = *ties
                && let next @ Some(_) =
                    if dropped_bits > 0 { Some(place) } else { place.next(first, keys) }
            {
                unsorted.push((start..start + ties.len(), next));
            }
            start += ties.len();
        }
    }
    entries
}

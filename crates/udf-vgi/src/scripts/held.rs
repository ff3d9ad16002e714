//! Rows in memory, by group, for scripts that have to see each group whole.
//!
//! A group is a chain of links, which never change. So joining two groups copies no rows, and the frames of a window
//! share theirs.

use std::collections::HashMap;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_select::interleave::interleave;
use udf_script::GroupMap;

use super::binding::Binding;
use super::groups::group_at;
use crate::Result;
use crate::arrays::batch_of;

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;

/// A part, and a row in it.
type Place = (usize, usize);

pub(super) struct Held {
    /// The columns that sort each group, if any do.
    order: Option<(Vec<usize>, RowConverter)>,
    parts: Vec<Part>,
    rows: usize,
    links: Vec<Link>,
    /// Each group's last link.
    groups: GroupMap<u32>,
}

struct Part {
    rows: RecordBatch,
    sort_keys: Option<Rows>,
    /// About the size of its largest row.
    row_bytes: usize,
}

struct Link {
    earlier: Option<u32>,
    own: Piece,
    /// The rows up to and with this link.
    rows: u32,
}

enum Piece {
    Rows { part: u32, rows: Range<u32> },
    Chain(u32),
}

impl Held {
    pub(super) fn new(binding: &Binding) -> Result<Self> {
        let keys = binding.order()?.into_iter().map(|(column, options)| {
            let data_type = binding.admitted().field(column).data_type().clone();
            (column, SortField::new_with_options(data_type, options))
        });
        let (columns, fields): (Vec<_>, Vec<_>) = keys.unzip();
        let order =
            if columns.is_empty() { None } else { Some((columns, RowConverter::new(fields)?)) };
        Ok(Self {
            order,
            parts: Vec::new(),
            rows: 0,
            links: Vec::new(),
            groups: GroupMap::default(),
        })
    }

    /// Adds each admitted row to the group at its position in `groups`.
    pub(super) fn add(&mut self, rows: RecordBatch, groups: &[u64]) -> Result<()> {
        self.rows += groups.len();
        narrow(self.rows)?;
        let (part, mut start) = (narrow(self.parts.len())?, 0);
        let sort_keys = self.order.as_ref().map(|(columns, converter)| {
            converter.convert_columns(rows.project(columns)?.columns())
        });
        let row_bytes = rows.columns().iter().map(largest_value).sum();
        self.parts.push(Part { rows, sort_keys: sort_keys.transpose()?, row_bytes });
        for stretch in groups.chunk_by(u64::eq) {
            let len = narrow(stretch.len())?;
            self.extend(stretch[0], Piece::Rows { part, rows: start..start + len }, len)?;
            start += len;
        }
        Ok(())
    }

    /// Puts the rows of `source` after those of `target`. They also stay in `source`.
    pub(super) fn join(&mut self, source: u64, target: u64) -> Result<()> {
        let Some(&last) = self.groups.get(source) else { return Ok(()) };
        if self.groups.get(target).is_some() {
            return self.extend(target, Piece::Chain(last), self.link(last).rows);
        }
        self.groups.get_or_insert_with(target, || last);
        Ok(())
    }

    fn extend(&mut self, group: u64, own: Piece, rows: u32) -> Result<()> {
        let (earlier, link) = (self.groups.get(group).copied(), narrow(self.links.len())?);
        *self.groups.get_or_insert_with(group, || link) = link;
        let rows = rows as usize + earlier.map_or(0, |earlier| self.link(earlier).rows as usize);
        if rows > self.rows {
            return Err("the combined groups have more rows than the input".into());
        }
        self.links.push(Link { earlier, own, rows: narrow(rows)? });
        Ok(())
    }

    fn link(&self, index: u32) -> &Link {
        &self.links[index as usize]
    }

    /// How many rows a group has.
    pub(super) fn size(&self, group: u64) -> usize {
        self.groups.get(group).map_or(0, |&last| self.link(last).rows as usize)
    }

    /// Where each of `groups` ends, if their rows are numbered through.
    pub(super) fn ends(&self, groups: &[u64]) -> Vec<usize> {
        let mut end = 0;
        let ends = groups.iter().map(|&group| {
            end += self.size(group);
            end
        });
        ends.collect()
    }

    /// Gives a batch from any row on, of `groups` that have rows and these [`ends`](Self::ends).
    pub(super) fn reader(
        &self,
        groups: &[u64],
        ends: &[usize],
    ) -> impl FnMut(usize) -> Result<RecordBatch> {
        let (mut listed, mut places) = (None, Vec::new());
        move |from| {
            let (first_group, first_row) = group_at(ends, from);
            let (mut skipped, mut batch, mut bytes) = (from - first_row, Vec::new(), 0);
            for &group in &groups[first_group..] {
                if listed.replace(group) != Some(group) {
                    self.list(group, &mut places);
                }
                for &(part, row) in &places[std::mem::take(&mut skipped)..] {
                    batch.push((part, row));
                    bytes += self.parts[part].row_bytes;
                    if batch.len() == BATCH_ROWS || bytes >= BATCH_BYTES {
                        return self.gather(batch);
                    }
                }
            }
            self.gather(batch)
        }
    }

    /// Lists a group's rows in order.
    fn list(&self, group: u64, places: &mut Vec<Place>) {
        places.clear();
        let mut pending: Vec<_> = self.groups.get(group).copied().into_iter().collect();
        while let Some(Link { earlier, own, .. }) = pending.pop().map(|index| self.link(index)) {
            pending.extend(earlier);
            match own {
                Piece::Chain(last) => pending.push(*last),
                Piece::Rows { part, rows } => {
                    places.extend(rows.clone().rev().map(|row| (*part as usize, row as usize)));
                }
            }
        }
        places.reverse();
        if self.order.is_some() {
            places.sort_by_key(|&(part, row)| {
                self.parts[part].sort_keys.as_ref().map(|keys| keys.row(row))
            });
        }
    }

    fn gather(&self, mut places: Vec<Place>) -> Result<RecordBatch> {
        // Arrow's work grows with the arrays that it is given, so it gets only those in use.
        let (mut used, mut positions) = (Vec::new(), HashMap::new());
        for stretch in places.chunk_by_mut(|a, b| a.0 == b.0) {
            let part = stretch[0].0;
            let position = *positions.entry(part).or_insert_with(|| {
                used.push(&self.parts[part].rows);
                used.len() - 1
            });
            stretch.iter_mut().for_each(|place| place.0 = position);
        }
        let schema = used.first().ok_or("the group has no rows")?.schema_ref();
        let columns = (0..schema.fields().len()).map(|column| {
            let arrays: Vec<_> = used.iter().map(|rows| rows.column(column).as_ref()).collect();
            interleave(&arrays, &places)
        });
        batch_of(schema, columns.collect::<Result<_, _>>()?, places.len())
    }
}

fn narrow(count: usize) -> Result<u32> {
    count.try_into().map_err(|_| format!("cannot hold more than {} rows", u32::MAX).into())
}

fn largest_value(array: &ArrayRef) -> usize {
    let offsets = array.as_string_opt::<i32>().map(|texts| texts.offsets());
    match offsets.or(array.as_binary_opt::<i32>().map(|bytes| bytes.offsets())) {
        Some(offsets) => offsets.lengths().max().unwrap_or(0),
        None => array.to_data().get_slice_memory_size().unwrap_or(0) / array.len().max(1),
    }
}

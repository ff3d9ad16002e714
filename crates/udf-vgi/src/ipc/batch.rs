//! Checks what a received batch claims, before Arrow's reader acts on it.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::reader::read_record_batch;
use arrow_ipc::{FieldNode, MetadataVersion};
use arrow_schema::{DataType, Field, SchemaRef, UnionMode};
use flatbuffers::VectorIter;
use udf_wire::{Limit, Limits};

use super::schema::dictionary_id;
use super::{size, within};
use crate::Result;
use crate::rpc::guarded;

pub(super) type Dictionaries = HashMap<i64, ArrayRef>;

pub(super) fn decode(
    header: arrow_ipc::RecordBatch<'_>,
    body: &Buffer,
    schema: &SchemaRef,
    dictionaries: &Dictionaries,
    limits: &Limits,
) -> Result<RecordBatch> {
    if header.compression().is_some() {
        return Err("compressed batches are not supported".into());
    }
    within(Limit::BatchRows, size(header.length())?, limits.batch_rows)?;
    let mut claims = Claims {
        nodes: header.nodes().unwrap_or_default().iter(),
        buffers: header.buffers().unwrap_or_default().iter(),
        view_buffer_counts: header.variadicBufferCounts().unwrap_or_default().iter(),
        body,
        unclaimed: body.len(),
        expanded: 0,
        dictionaries,
        limits,
    };
    schema.fields().iter().try_for_each(|field| claims.array(field))?;
    let (schema, version) = (schema.clone(), &MetadataVersion::V5);
    // No panic is known to get past the checks above, but Arrow makes no such promise.
    guarded(|| Ok(read_record_batch(body, header, schema, dictionaries, None, version)?))
}

/// Walks a batch's nodes and buffers in the order of its fields.
struct Claims<'a> {
    nodes: VectorIter<'a, FieldNode>,
    buffers: VectorIter<'a, arrow_ipc::Buffer>,
    view_buffer_counts: VectorIter<'a, i64>,
    body: &'a [u8],
    /// Buffers that overlap would have the same bytes validated or copied many times.
    unclaimed: usize,
    /// What the bytes stand for, counted as [`Limits::batch_bytes`] says.
    expanded: usize,
    dictionaries: &'a Dictionaries,
    limits: &'a Limits,
}

impl<'a> Claims<'a> {
    fn array(&mut self, field: &Field) -> Result<()> {
        use DataType::*;
        let node = self.nodes.next().ok_or("a batch has too few field nodes")?;
        let (len, nulls) = (size(node.length())?, size(node.null_count())?);
        self.expand(len / 8)?;
        match field.data_type() {
            Null | RunEndEncoded(..) => within(Limit::BatchRows, len, self.limits.batch_rows)?,
            Union(..) => {}
            _ => drop(self.items(if nulls > 0 { len.div_ceil(8) } else { 0 }, 1)?),
        }
        // An empty array may do without its one offset.
        let offsets = if len == 0 { 0 } else { len + 1 };
        match field.data_type() {
            Null => Ok(()),
            Boolean => self.skip(len.div_ceil(8), 1),
            Utf8 | Binary => self.skip(offsets, 4).and_then(|()| self.skip(0, 1)),
            LargeUtf8 | LargeBinary => self.skip(offsets, 8).and_then(|()| self.skip(0, 1)),
            Utf8View | BinaryView => self.views(len),
            FixedSizeBinary(width) => self.skip(len.saturating_mul(size((*width).into())?), 1),
            List(item) | Map(item, _) => self.skip(offsets, 4).and_then(|()| self.array(item)),
            LargeList(item) => self.skip(offsets, 8).and_then(|()| self.array(item)),
            ListView(item) => self.list_views(len, 4, item),
            LargeListView(item) => self.list_views(len, 8, item),
            FixedSizeList(item, count) => {
                self.expand(len.saturating_mul(size((*count).into())?) / 8)?;
                self.array(item)
            }
            Struct(fields) => fields.iter().try_for_each(|field| self.array(field)),
            RunEndEncoded(ends, values) => self.array(ends).and_then(|()| self.array(values)),
            Union(members, mode) => {
                self.skip(len, 1)?;
                if *mode == UnionMode::Dense {
                    self.skip(len, 4)?;
                }
                members.iter().try_for_each(|(_, member)| self.array(member))
            }
            Dictionary(keys, _) => self.keys(len, width(keys), dictionary_id(field)),
            primitive => self.skip(len.saturating_mul(width(primitive)), 1),
        }
    }

    fn views(&mut self, len: usize) -> Result<()> {
        let views = self.items(len, 16)?.as_chunks::<16>().0.iter();
        self.expand(views.map(|view| unsigned(&view[..4])).fold(0, usize::saturating_add))?;
        let count = self.view_buffer_counts.next().ok_or("a batch has too few buffer counts")?;
        (0..size(count)?).try_for_each(|_| self.skip(0, 1))
    }

    fn list_views(&mut self, len: usize, width: usize, item: &Field) -> Result<()> {
        self.skip(len, width)?;
        let sizes = self.items(len, width)?.chunks_exact(width);
        self.expand(sizes.map(unsigned).fold(0, usize::saturating_add) / 8)?;
        self.array(item)
    }

    /// Each key stands for the bytes of its value.
    fn keys(&mut self, len: usize, width: usize, id: i64) -> Result<()> {
        let keys = self.items(len, width)?.chunks_exact(width).map(unsigned);
        let Some(values) = self.dictionaries.get(&id) else { return Ok(()) };
        let sizes = keys.filter(|&key| key < values.len()).map(|key| value_bytes(values, key));
        self.expand(sizes.fold(0, usize::saturating_add))
    }

    fn expand(&mut self, bytes: usize) -> Result<()> {
        self.expanded = self.expanded.saturating_add(bytes);
        within(Limit::ExpandedBatchBytes, self.expanded, self.limits.batch_bytes)
    }

    fn skip(&mut self, count: usize, width: usize) -> Result<()> {
        self.items(count, width).map(drop)
    }

    /// The first `count` items of the next buffer, which must hold whole items.
    fn items(&mut self, count: usize, width: usize) -> Result<&'a [u8]> {
        let buffer = self.buffers.next().ok_or("a batch has too few buffers")?;
        let (offset, len) = (size(buffer.offset())?, size(buffer.length())?);
        let bytes = self.body.get(offset..).and_then(|rest| rest.get(..len));
        let bytes = bytes.ok_or("a buffer lies outside its batch")?;
        self.unclaimed = self.unclaimed.checked_sub(len).ok_or("a batch's buffers overlap")?;
        if !offset.is_multiple_of(8) || !len.is_multiple_of(width) {
            return Err("a buffer is not aligned".into());
        }
        Ok(bytes.get(..count.saturating_mul(width)).ok_or("a buffer is too short for its array")?)
    }
}

fn width(data_type: &DataType) -> usize {
    data_type.primitive_width().unwrap_or(1)
}

fn unsigned(little_endian: &[u8]) -> usize {
    little_endian.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

fn value_bytes(values: &dyn Array, index: usize) -> usize {
    match values.data_type() {
        DataType::Utf8 => values.as_string::<i32>().value(index).len(),
        DataType::LargeUtf8 => values.as_string::<i64>().value(index).len(),
        DataType::Utf8View => values.as_string_view().value(index).len(),
        DataType::Binary => values.as_binary::<i32>().value(index).len(),
        DataType::LargeBinary => values.as_binary::<i64>().value(index).len(),
        DataType::BinaryView => values.as_binary_view().value(index).len(),
        DataType::FixedSizeBinary(_) => values.as_fixed_size_binary().value(index).len(),
        other => width(other),
    }
}

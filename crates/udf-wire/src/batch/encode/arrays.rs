//! Picks each array's writer, and writes the layouts that hold values.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{
    Array, GenericByteArray, GenericByteViewArray, OffsetSizeTrait, downcast_dictionary_array,
    downcast_primitive_array, downcast_run_array,
};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_data::{ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::DataType;

use super::Sink;
use super::rows::{self, Rows};
use crate::schema::least_bits;
use crate::{Error, Limit};

impl Sink {
    /// Adds the given rows of an array, with everything inside them and nothing else.
    pub(super) fn array(&mut self, array: &dyn Array, rows: &Rows) -> Result<(), Error> {
        let (data_type, len) = (array.data_type(), rows::count(rows));
        self.expect_room(len, least_bits(data_type))?;
        if let DataType::Dictionary(..) = data_type {
            return downcast_dictionary_array! {
                array => self.dictionary(array, rows),
                other => Err(cannot_travel(other))
            };
        }
        self.claims.add_array(data_type, len)?;
        match data_type {
            DataType::Null => self.node(len, len),
            DataType::Union(..) | DataType::RunEndEncoded(..) => self.node(len, 0),
            _ => self.node_with_validity(array, rows)?,
        }
        match data_type {
            DataType::List(_) => self.list(array.as_list::<i32>(), rows),
            DataType::LargeList(_) => self.list(array.as_list::<i64>(), rows),
            DataType::ListView(_) => self.list_view(array.as_list_view::<i32>(), rows),
            DataType::LargeListView(_) => self.list_view(array.as_list_view::<i64>(), rows),
            DataType::FixedSizeList(..) => self.fixed_list(array.as_fixed_size_list(), rows),
            DataType::Map(..) => self.map(array.as_map(), rows),
            DataType::Struct(_) => {
                array.as_struct().columns().iter().try_for_each(|member| self.array(member, rows))
            }
            DataType::Union(members, _) => self.union(array.as_union(), members, rows),
            DataType::RunEndEncoded(..) => downcast_run_array! {
                array => self.runs(array, rows),
                other => Err(cannot_travel(other))
            },
            _ => self.leaf(array, rows),
        }
    }

    fn node_with_validity(&mut self, array: &dyn Array, rows: &Rows) -> Result<(), Error> {
        let len = rows::count(rows);
        let null_count = match array.nulls() {
            None => 0,
            Some(nulls) if nulls.null_count() == 0 => 0,
            Some(nulls) if rows.len() == 1 && len == nulls.len() => nulls.null_count(),
            Some(nulls) => {
                let valid = |span: &Range<usize>| {
                    nulls.buffer().count_set_bits_offset(nulls.offset() + span.start, span.len())
                };
                len - rows.iter().map(valid).sum::<usize>()
            }
        };
        self.node(len, null_count);
        match array.nulls() {
            Some(nulls) if null_count > 0 => self.bits(nulls.inner(), rows),
            _ => self.announce(0),
        }
    }

    fn leaf(&mut self, array: &dyn Array, rows: &Rows) -> Result<(), Error> {
        let width = array.data_type().primitive_width().unwrap_or(0);
        downcast_primitive_array! {
            array => self.items(array.values().inner(), width, rows),
            DataType::Null => Ok(()),
            DataType::Boolean => self.bits(array.as_boolean().values(), rows),
            DataType::Utf8 => self.byte_array(array.as_string::<i32>(), rows),
            DataType::LargeUtf8 => self.byte_array(array.as_string::<i64>(), rows),
            DataType::Binary => self.byte_array(array.as_binary::<i32>(), rows),
            DataType::LargeBinary => self.byte_array(array.as_binary::<i64>(), rows),
            DataType::Utf8View => self.views(array.as_string_view(), rows),
            DataType::BinaryView => self.views(array.as_binary_view(), rows),
            DataType::FixedSizeBinary(size) => {
                self.items(array.as_fixed_size_binary().values(), *size as usize, rows)
            }
            other => Err(cannot_travel(other))
        }
    }

    fn byte_array<T: ByteArrayType>(
        &mut self,
        array: &GenericByteArray<T>,
        rows: &Rows,
    ) -> Result<(), Error> {
        let bytes = self.offsets(array.offsets(), 8, rows)?;
        self.gather(bytes.map(|span| (array.values(), span)))
    }

    /// Adds the rows' offsets, counted from zero, and returns the spans of the elements that they
    /// cover. Each element is known to take at least `element_bits`.
    pub(super) fn offsets<'a, O: OffsetSizeTrait>(
        &mut self,
        offsets: &'a OffsetBuffer<O>,
        element_bits: usize,
        rows: &'a Rows,
    ) -> Result<impl ExactSizeIterator<Item = Range<usize>> + Clone + use<'a, O>, Error> {
        let spans = rows.iter().map(|r| offsets[r.start].as_usize()..offsets[r.end].as_usize());
        let elements = spans.clone().map(|span| span.len()).fold(0, usize::saturating_add);
        Limit::Offset.check(elements, O::MAX_OFFSET)?;
        self.expect_room(elements, element_bits)?;

        let count = rows::count(rows) + 1;
        self.buffer(count * size_of::<O>(), || match rows {
            [span] if offsets[span.start].as_usize() == 0 => {
                offsets.inner().slice(span.start, count).into_inner()
            }
            _ => {
                let mut rebased = Vec::with_capacity(count);
                rebased.push(O::usize_as(0));
                for span in rows {
                    let shift = rebased[rebased.len() - 1] - offsets[span.start];
                    rebased.extend(offsets[span.start + 1..=span.end].iter().map(|&o| o + shift));
                }
                Buffer::from_vec(rebased)
            }
        })?;
        Ok(spans)
    }

    /// Sends the bytes of the rows' long values as one data buffer, and points the views at that.
    fn views<T: ByteViewType>(
        &mut self,
        array: &GenericByteViewArray<T>,
        rows: &Rows,
    ) -> Result<(), Error> {
        let mut views = Vec::with_capacity(rows::count(rows));
        let mut spans = Vec::<(usize, Range<usize>)>::new();
        let mut end = 0;
        for row in rows::each(rows) {
            let raw = if array.is_valid(row) { array.views()[row] } else { 0 };
            if raw as u32 <= MAX_INLINE_VIEW_LEN {
                views.push(raw);
                continue;
            }
            let view = ByteView::from(raw);
            let (buffer, start) = (view.buffer_index as usize, view.offset as usize);
            let len = view.length as usize;
            match spans.last_mut() {
                Some((last, span)) if *last == buffer && span.end == start => span.end += len,
                _ => spans.push((buffer, start..start + len)),
            }
            views.push(view.with_buffer_index(0).with_offset(end as u32).as_u128());
            end += len;
        }
        Limit::Offset.check(end, i32::MAX_OFFSET)?;
        self.buffer(size_of_val(&views[..]), || Buffer::from_vec(views))?;
        self.header.view_buffer_counts.push(usize::from(end > 0));
        if end == 0 {
            return Ok(());
        }
        self.gather(
            spans.iter().map(|(buffer, span)| (&array.data_buffers()[*buffer], span.clone())),
        )
    }
}

fn cannot_travel(data_type: &DataType) -> Error {
    Error::unsendable(format!("the type {data_type} cannot travel"))
}

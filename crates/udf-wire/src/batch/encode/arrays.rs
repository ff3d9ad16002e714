//! Picks each array's writer, and writes views.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{
    Array, GenericByteViewArray, OffsetSizeTrait, downcast_dictionary_array, downcast_run_array,
};
use arrow_buffer::Buffer;
use arrow_data::{ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::DataType;

use super::Sink;
use super::flat::cannot_travel;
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
            _ => self.node_with_validity(&[(array, rows)], len)?,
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
            DataType::Null => Ok(()),
            DataType::Utf8View => self.views(array.as_string_view(), rows),
            DataType::BinaryView => self.views(array.as_binary_view(), rows),
            _ => self.flat_values(data_type, &[(array, rows)], len),
        }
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

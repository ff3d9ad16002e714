//! Writes the layouts that hold other arrays. Each works out which of their rows it needs.

use std::ops::Range;

use arrow_array::types::{ArrowDictionaryKeyType, RunEndIndexType};
use arrow_array::{
    Array, DictionaryArray, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray,
    OffsetSizeTrait, RunArray, UInt64Array, UnionArray,
};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer};
use arrow_schema::UnionFields;

use super::Sink;
use super::flat::elements;
use super::rows::{self, Picked, Rows};
use crate::schema::least_bits;
use crate::{Error, Limit};

impl Sink {
    pub(super) fn list<O: OffsetSizeTrait>(
        &mut self,
        array: &GenericListArray<O>,
        rows: &Rows,
    ) -> Result<(), Error> {
        self.offsets_and_items(array.offsets(), array.values(), rows)
    }

    pub(super) fn map(&mut self, array: &MapArray, rows: &Rows) -> Result<(), Error> {
        self.offsets_and_items(array.offsets(), array.entries(), rows)
    }

    fn offsets_and_items<O: OffsetSizeTrait>(
        &mut self,
        offsets: &OffsetBuffer<O>,
        items: &dyn Array,
        rows: &Rows,
    ) -> Result<(), Error> {
        self.offsets(rows::of(offsets, rows), least_bits(items.data_type()))?;
        let spans: Vec<_> = rows.iter().map(|span| elements(offsets, span)).collect();
        self.array(items, &spans)
    }

    pub(super) fn fixed_list(
        &mut self,
        array: &FixedSizeListArray,
        rows: &Rows,
    ) -> Result<(), Error> {
        let size = array.value_length() as usize;
        let spans: Vec<_> = rows.iter().map(|span| span.start * size..span.end * size).collect();
        self.array(array.values(), &spans)
    }

    /// Items that lists share stay shared. Nested lists could otherwise grow exponentially.
    pub(super) fn list_view<O: OffsetSizeTrait>(
        &mut self,
        array: &GenericListViewArray<O>,
        rows: &Rows,
    ) -> Result<(), Error> {
        let lists = rows::each(rows).map(|row| {
            let (start, len) = (array.offsets()[row].as_usize(), array.sizes()[row].as_usize());
            if array.is_valid(row) && len > 0 { start..start + len } else { 0..0 }
        });
        let items = rows::covered(lists.clone());
        let len = rows::count(rows) * size_of::<O>();
        self.buffer(len, || {
            let mut sent_before = vec![0];
            sent_before.extend(items.iter().scan(0, |sent, span| {
                *sent += span.len();
                Some(*sent)
            }));
            let offset = |list: Range<usize>| {
                let span = items.partition_point(|span| span.start <= list.start).checked_sub(1);
                span.map_or(0, |span| sent_before[span] + list.start - items[span].start)
            };
            lists.clone().map(|list| O::usize_as(offset(list))).collect()
        })?;
        self.buffer(len, || lists.map(|list| O::usize_as(list.len())).collect())?;
        self.array(array.values(), &items)
    }

    pub(super) fn union(
        &mut self,
        array: &UnionArray,
        members: &UnionFields,
        rows: &Rows,
    ) -> Result<(), Error> {
        self.items(rows::of(array.type_ids().inner(), rows), 1)?;
        let Some(offsets) = array.offsets() else {
            return members.iter().try_for_each(|(id, _)| self.array(array.child(id), rows));
        };
        Limit::Offset.check(rows::count(rows), i32::MAX_OFFSET)?;
        let mut picked = vec![Picked::default(); 128];
        let offsets: Buffer = rows::each(rows)
            .map(|row| picked[array.type_id(row) as usize].pick(offsets[row] as usize) as i32)
            .collect();
        self.buffer(offsets.len(), || offsets)?;
        members
            .iter()
            .try_for_each(|(id, _)| self.array(array.child(id), &picked[id as usize].rows))
    }

    pub(super) fn runs<R: RunEndIndexType>(
        &mut self,
        array: &RunArray<R>,
        rows: &Rows,
    ) -> Result<(), Error> {
        let bits = 8 * size_of::<R::Native>();
        Limit::Offset.check(rows::count(rows), (i64::MAX >> (64 - bits)) as usize)?;
        let stored = array.run_ends();
        let (mut values, mut ends, mut sent) = (Picked::default(), Vec::new(), 0);
        for span in rows.iter().filter(|span| !span.is_empty()) {
            let (mut row, mut run) = (span.start, stored.get_physical_index(span.start));
            while row < span.end {
                let end = span.end.min(stored.values()[run].as_usize() - stored.offset());
                sent += end - row;
                // A run that the span before ended in grows, and does not start again.
                ends.truncate(values.pick(run));
                ends.push(R::Native::usize_as(sent));
                self.expect_room(ends.len(), bits)?;
                (row, run) = (end, run + 1);
            }
        }
        self.claims.add_array(&R::DATA_TYPE, ends.len())?;
        self.node(ends.len(), 0);
        self.announce(0)?;
        self.buffer(size_of_val(&ends[..]), || Buffer::from_vec(ends))?;
        self.array(array.values(), &values.rows)
    }

    /// Sends the values that the keys stand for.
    pub(super) fn dictionary<K: ArrowDictionaryKeyType>(
        &mut self,
        array: &DictionaryArray<K>,
        rows: &Rows,
    ) -> Result<(), Error> {
        let keys = rows::each(rows).map(|row| array.key(row));
        let mut values = Vec::new();
        keys.clone().flatten().for_each(|key| rows::push(&mut values, key..key + 1));
        if rows::count(&values) == rows::count(rows) {
            return self.array(array.values(), &values);
        }
        // A null key has no value to point at, so these rows are built. See first that they can
        // fit: a few keys may stand for a great many bytes.
        self.trial().array(array.values(), &values)?;
        let keys: UInt64Array = keys.map(|key| key.map(|key| key as u64)).collect();
        let unpacked =
            arrow_select::take::take(array.values(), &keys, None).map_err(Error::unsendable)?;
        self.array(&unpacked, std::slice::from_ref(&(0..unpacked.len())))
    }
}

//! The layouts without children, from one array or from several of one type.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{Array, OffsetSizeTrait, downcast_primitive_array};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::Sink;
use super::rows::{self, Rows};
use crate::{Error, Limit};

/// An array, and those of its rows that are sent.
pub(super) type Part<'a> = (&'a dyn Array, &'a Rows);

/// Each span of rows, with what `source` picks from its array.
fn spans<'a, T: Copy>(
    parts: &[Part<'a>],
    source: impl Fn(&'a dyn Array) -> T + Copy,
) -> impl Iterator<Item = (T, Range<usize>)> + Clone {
    parts.iter().flat_map(move |&(array, rows)| rows::of(source(array), rows))
}

/// Whether [`Sink::flat_values`] writes this type.
pub(super) fn is_flat(data_type: &DataType) -> bool {
    use DataType::{Binary, Boolean, FixedSizeBinary, LargeBinary, LargeUtf8, Utf8};
    data_type.is_primitive()
        || matches!(
            data_type,
            Boolean | Utf8 | LargeUtf8 | Binary | LargeBinary | FixedSizeBinary(_)
        )
}

impl Sink {
    /// Adds the node and the validity of one array, which has the `len` rows of all `parts`.
    pub(super) fn node_with_validity(
        &mut self,
        parts: &[Part<'_>],
        len: usize,
    ) -> Result<(), Error> {
        let nulls = spans(parts, |array| array.nulls().filter(|nulls| nulls.null_count() > 0));
        let null_count = nulls.clone().map(|(nulls, span)| count_nulls(nulls, span)).sum();
        self.node(len, null_count);
        if null_count == 0 {
            return self.announce(0);
        }
        self.bits(nulls.map(|(nulls, span)| (nulls.map(NullBuffer::inner), span)), len)
    }

    /// Adds the buffers that follow the validity.
    pub(super) fn flat_values(
        &mut self,
        data_type: &DataType,
        parts: &[Part<'_>],
        len: usize,
    ) -> Result<(), Error> {
        match data_type {
            DataType::Boolean => {
                self.bits(spans(parts, |array| Some(array.as_boolean().values())), len)
            }
            DataType::Utf8 => self.byte_arrays::<Utf8Type>(parts),
            DataType::LargeUtf8 => self.byte_arrays::<LargeUtf8Type>(parts),
            DataType::Binary => self.byte_arrays::<BinaryType>(parts),
            DataType::LargeBinary => self.byte_arrays::<LargeBinaryType>(parts),
            &DataType::FixedSizeBinary(size) => self
                .items(spans(parts, |array| array.as_fixed_size_binary().values()), size as usize),
            _ => {
                let width = data_type.primitive_width().ok_or_else(|| cannot_travel(data_type))?;
                let values = spans(parts, primitive_values);
                self.items(values.filter_map(|(values, span)| Some((values?, span))), width)
            }
        }
    }

    fn byte_arrays<T: ByteArrayType>(&mut self, parts: &[Part<'_>]) -> Result<(), Error> {
        let spans = spans(parts, |array| array.as_bytes::<T>());
        self.offsets(spans.clone().map(|(array, span)| (array.offsets(), span)), 8)?;
        self.gather(spans.map(|(array, span)| (array.values(), elements(array.offsets(), &span))))
    }

    /// Adds the rows' offsets, counted from zero. Each element that they cover is known to take at
    /// least `element_bits`.
    pub(super) fn offsets<'a, O: OffsetSizeTrait>(
        &mut self,
        spans: impl Iterator<Item = (&'a OffsetBuffer<O>, Range<usize>)> + Clone,
        element_bits: usize,
    ) -> Result<(), Error> {
        let covered = rows::count(spans.clone().map(|(offsets, span)| elements(offsets, &span)));
        Limit::Offset.check(covered, O::MAX_OFFSET)?;
        self.expect_room(covered, element_bits)?;

        let count = rows::count(spans.clone().map(|(_, span)| span)) + 1;
        self.buffer(count * size_of::<O>(), || match rows::sole(spans.clone()) {
            Some((offsets, span)) if offsets[span.start].as_usize() == 0 => {
                offsets.inner().slice(span.start, count).into_inner()
            }
            _ => {
                let mut rebased = Vec::with_capacity(count);
                rebased.push(O::usize_as(0));
                for (offsets, span) in spans {
                    let shift = rebased[rebased.len() - 1] - offsets[span.start];
                    rebased.extend(offsets[span.start + 1..=span.end].iter().map(|&o| o + shift));
                }
                Buffer::from_vec(rebased)
            }
        })
    }
}

/// The elements that a span of rows covers.
pub(super) fn elements<O: OffsetSizeTrait>(
    offsets: &OffsetBuffer<O>,
    rows: &Range<usize>,
) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

fn count_nulls(nulls: Option<&NullBuffer>, span: Range<usize>) -> usize {
    match nulls {
        None => 0,
        Some(nulls) if span.len() == nulls.len() => nulls.null_count(),
        Some(nulls) => {
            span.len()
                - nulls.buffer().count_set_bits_offset(nulls.offset() + span.start, span.len())
        }
    }
}

fn primitive_values(array: &dyn Array) -> Option<&Buffer> {
    downcast_primitive_array!(array => Some(array.values().inner()), _ => None)
}

pub(super) fn cannot_travel(data_type: &DataType) -> Error {
    Error::unsendable(format!("the type {data_type} cannot travel"))
}

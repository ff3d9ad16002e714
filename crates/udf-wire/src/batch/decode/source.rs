//! Hands out a received batch's nodes and buffers in order, each checked for size.

use std::ops::Range;
use std::slice::Iter;

use arrow_array::OffsetSizeTrait;
use arrow_buffer::{
    ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer,
};

use crate::batch::claims::Claims;
use crate::batch::header::Node;
use crate::{BatchHeader, Error, Limits, pool, verified};

pub(super) struct Source<'a> {
    nodes: Iter<'a, Node>,
    buffer_lens: Iter<'a, usize>,
    view_buffer_counts: Iter<'a, usize>,
    body: Buffer,
    /// Where in the body the last buffer ended.
    end: usize,
    pub(super) claims: Claims,
}

impl<'a> Source<'a> {
    pub(super) fn new(header: &'a BatchHeader, body: Buffer, limits: &Limits) -> Self {
        Self {
            nodes: header.nodes.iter(),
            buffer_lens: header.buffer_lens.iter(),
            view_buffer_counts: header.view_buffer_counts.iter(),
            body,
            end: 0,
            claims: Claims::within(limits),
        }
    }

    pub(super) fn node(&mut self) -> Result<Node, Error> {
        self.nodes.next().copied().ok_or_else(|| Error::batch("too few field nodes"))
    }

    /// Checks that the next node is as long as the batch.
    pub(super) fn expect_rows(&self, rows: usize) -> Result<(), Error> {
        match self.nodes.as_slice().first() {
            Some(Node { len, .. }) if *len != rows => {
                Err(Error::batch(format!("it has {len} rows, but the batch has {rows}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn expect_null_count(node: Node, found: usize) -> Result<(), Error> {
        match node.null_count {
            declared if declared == found => Ok(()),
            declared => Err(Error::batch(format!("it declares {declared} nulls, but has {found}"))),
        }
    }

    /// The next buffer, whole.
    pub(super) fn bytes(&mut self) -> Result<Buffer, Error> {
        let span = self.span()?;
        Ok(self.body.slice_with_length(span.start, span.len()))
    }

    /// The first `count` items of the next buffer, each `width` bytes wide.
    pub(super) fn items(&mut self, count: usize, width: usize) -> Result<Buffer, Error> {
        let (span, needed) = (self.span()?, count.saturating_mul(width));
        if span.len() < needed {
            let len = span.len();
            return Err(Error::batch(format!("a buffer has {len} bytes, but needs {needed}")));
        }
        Ok(self.body.slice_with_length(span.start, needed))
    }

    pub(super) fn scalars<T: ArrowNativeType>(
        &mut self,
        count: usize,
    ) -> Result<ScalarBuffer<T>, Error> {
        Ok(self.items(count, size_of::<T>())?.into())
    }

    pub(super) fn bits(&mut self, count: usize) -> Result<BooleanBuffer, Error> {
        Ok(BooleanBuffer::new(self.items(count.div_ceil(8), 1)?, 0, count))
    }

    /// The next buffer as the node's validity bitmap, unless no value is null.
    pub(super) fn nulls(&mut self, node: Node) -> Result<Option<NullBuffer>, Error> {
        let nulls = if self.skip_empty() { None } else { Some(self.bits(node.len)?.into()) };
        Self::expect_null_count(node, nulls.as_ref().map_or(0, NullBuffer::null_count))?;
        Ok(nulls.filter(|_| node.null_count > 0))
    }

    /// The next buffer as the offsets of `count` values.
    pub(super) fn offsets<O: OffsetSizeTrait>(
        &mut self,
        count: usize,
    ) -> Result<OffsetBuffer<O>, Error> {
        // Arrow lets an empty array do without its one offset.
        if count == 0 && self.skip_empty() {
            return Ok(OffsetBuffer::new_empty());
        }
        verified::offsets(self.scalars(count.saturating_add(1))?)
    }

    /// The data buffers of the next view array.
    pub(super) fn view_buffers(&mut self) -> Result<Vec<Buffer>, Error> {
        let count = self.view_buffer_counts.next();
        let count = count.ok_or_else(|| Error::batch("too few variadic buffer counts"))?;
        (0..*count).map(|_| self.bytes()).collect()
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        match (self.nodes.len(), self.buffer_lens.len(), self.view_buffer_counts.len()) {
            (0, 0, 0) => Ok(()),
            (1.., _, _) => Err(Error::batch("more field nodes than the schema has fields")),
            (_, 1.., _) => Err(Error::batch("more buffers than the schema needs")),
            _ => Err(Error::batch("more variadic buffer counts than the schema has views")),
        }
    }

    fn skip_empty(&mut self) -> bool {
        self.buffer_lens.as_slice().first() == Some(&0) && self.buffer_lens.next().is_some()
    }

    fn span(&mut self) -> Result<Range<usize>, Error> {
        let len = self.buffer_lens.next().ok_or_else(|| Error::batch("too few buffers"))?;
        let start = pool::aligned(self.end);
        self.end = start.saturating_add(*len);
        if self.end > self.body.len() {
            return Err(Error::batch("the body belongs to another header"));
        }
        Ok(start..self.end)
    }
}

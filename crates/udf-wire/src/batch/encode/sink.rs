//! Takes a batch's nodes and buffers, to send them or only to learn their size.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer};

use super::rows;
use crate::batch::claims::Claims;
use crate::batch::header::Node;
use crate::{BatchHeader, EncodedBatch, Error, Limit, Limits};

/// Scattered bytes are copied together unless their pieces are this long on average.
const MIN_BORROWED_PIECE: usize = 1024;

/// Writing stops with a limit error as soon as the budget is spent, and each buffer is paid for
/// before it is made. So an attempt at too many rows costs no more than the budget.
pub(super) struct Sink {
    pub(super) header: BatchHeader,
    /// Absent when only measuring.
    pieces: Option<Vec<Buffer>>,
    max_bytes: usize,
    pub(super) claims: Claims,
}

impl Sink {
    pub(super) fn unbounded() -> Self {
        Self::new(Some(Vec::new()), usize::MAX, Claims::UNLIMITED)
    }

    pub(super) fn bounded(max_bytes: usize) -> Self {
        Self { pieces: Some(Vec::new()), ..Self::measuring(max_bytes) }
    }

    pub(super) fn measuring(max_bytes: usize) -> Self {
        let limits = Limits::default();
        Self::new(None, max_bytes.min(limits.batch_bytes), Claims::within(&limits))
    }

    /// A sink that measures against what is left of this one's budget.
    pub(super) fn trial(&self) -> Self {
        Self::new(None, self.room(), self.claims)
    }

    fn new(pieces: Option<Vec<Buffer>>, max_bytes: usize, claims: Claims) -> Self {
        Self { header: BatchHeader::default(), pieces, max_bytes, claims }
    }

    pub(super) fn start(&mut self, rows: usize, columns: usize, ends_group: bool) {
        (self.header.rows, self.header.ends_group) = (rows, ends_group);
        // Enough for both id columns and for flat user columns.
        self.header.nodes.reserve(6 + columns);
        self.header.buffer_lens.reserve(8 + 3 * columns);
        if let Some(pieces) = &mut self.pieces {
            pieces.reserve(2 + 3 * columns);
        }
    }

    pub(super) fn cost(&self) -> usize {
        self.header.cost
    }

    /// What is left of the budget.
    pub(super) fn room(&self) -> usize {
        self.max_bytes.saturating_sub(self.cost())
    }

    pub(super) fn finish(self) -> EncodedBatch {
        EncodedBatch { header: self.header, buffers: self.pieces.unwrap_or_default() }
    }

    /// Gives up unless the budget has room for `count` values of `bits` each.
    pub(super) fn expect_room(&self, count: usize, bits: usize) -> Result<(), Error> {
        let bytes = count.saturating_mul(bits) / 8;
        Limit::BatchBytes.check(self.cost().saturating_add(bytes), self.max_bytes)
    }

    pub(super) fn node(&mut self, len: usize, null_count: usize) {
        self.header.nodes.push(Node { len, null_count });
    }

    /// Lists a buffer in the header, and pays for it. Its bytes are to follow.
    pub(super) fn announce(&mut self, len: usize) -> Result<(), Error> {
        self.header.buffer_lens.push(len);
        self.header.cost = self.header.cost.saturating_add(len);
        self.expect_room(0, 0)
    }

    /// Adds bytes that were announced, unless only measuring.
    pub(super) fn supply(&mut self, make: impl FnOnce() -> Buffer) {
        if let Some(pieces) = &mut self.pieces {
            pieces.extend(Some(make()).filter(|piece| !piece.is_empty()));
        }
    }

    /// Adds a buffer of `len` bytes.
    pub(super) fn buffer(
        &mut self,
        len: usize,
        make: impl FnOnce() -> Buffer,
    ) -> Result<(), Error> {
        self.announce(len)?;
        self.supply(make);
        Ok(())
    }

    /// Adds one buffer, made of spans of other buffers.
    pub(super) fn gather<'a>(
        &mut self,
        spans: impl Iterator<Item = (&'a Buffer, Range<usize>)> + Clone,
    ) -> Result<(), Error> {
        let len = rows::count(spans.clone().map(|(_, span)| span));
        self.announce(len)?;
        if spans.clone().nth(1 + len / MIN_BORROWED_PIECE).is_none() {
            for (source, span) in spans {
                self.supply(|| source.slice_with_length(span.start, span.len()));
            }
        } else {
            self.supply(|| {
                let mut bytes = Vec::with_capacity(len);
                spans.for_each(|(source, span)| bytes.extend_from_slice(&source[span]));
                bytes.into()
            });
        }
        Ok(())
    }

    /// Adds one buffer with spans of rows that are `width` bytes wide.
    pub(super) fn items<'a>(
        &mut self,
        spans: impl Iterator<Item = (&'a Buffer, Range<usize>)> + Clone,
        width: usize,
    ) -> Result<(), Error> {
        self.gather(spans.map(|(source, span)| (source, span.start * width..span.end * width)))
    }

    /// Adds one bitmap with the `count` bits of all spans, and no bit of any other row. A span of
    /// no bitmap is all ones.
    pub(super) fn bits<'a>(
        &mut self,
        spans: impl Iterator<Item = (Option<&'a BooleanBuffer>, Range<usize>)> + Clone,
        count: usize,
    ) -> Result<(), Error> {
        self.buffer(count.div_ceil(8), || {
            if let Some((Some(source), span)) = rows::sole(spans.clone()) {
                let bytes = source.inner().bit_slice(source.offset() + span.start, count);
                if count.is_multiple_of(8) || bytes[count / 8] >> (count % 8) == 0 {
                    return bytes;
                }
            }
            let mut bits = BooleanBufferBuilder::new(count);
            for (source, span) in spans {
                match source {
                    Some(source) => {
                        let span = source.offset() + span.start..source.offset() + span.end;
                        bits.append_packed_range(span, source.values());
                    }
                    None => bits.append_n(span.len(), true),
                }
            }
            bits.finish().into_inner()
        })
    }
}

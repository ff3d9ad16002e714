//! The loop over a batch's rows that every kind of function shares.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_buffer::NullBuffer;
use arrow_buffer::bit_iterator::BitIndexIterator;

use crate::{Arguments, Context, Result};

/// A batch's arguments, and the rows in which they have a NULL that `A` cannot show.
pub(super) struct Rows<A: Arguments> {
    pub arguments: A::Reader,
    pub unreadable: Option<NullBuffer>,
}

impl<A: Arguments> Rows<A> {
    pub(super) fn of(cx: &Context<'_>, batch: &RecordBatch) -> Result<Self> {
        let arguments = super::reader::<A>(cx.call().input, batch)?;
        let unreadable = A::unreadable(&arguments).filter(|nulls| nulls.null_count() > 0);
        Ok(Self { arguments, unreadable })
    }

    #[inline]
    pub(super) fn is_readable(&self, row: usize) -> bool {
        self.unreadable.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Visits the readable rows of a range until `visit` says to stop, and gives the row after the last that it has
    /// passed. It begins no row after a cancel.
    #[inline]
    pub(super) fn visit(
        &self,
        cx: &Context<'_>,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, A::Value<'_>) -> Result<Next>,
    ) -> Result<usize> {
        // Unlike a test of each row, this has no branch that depends on where the NULLs are.
        let mut readable = self.unreadable.as_ref().map(|nulls| {
            BitIndexIterator::new(nulls.validity(), nulls.offset() + rows.start, rows.len())
        });
        let (cx, mut all) = (*cx, 0..rows.len());
        // One loop for both, since the compiler inlines a large function only if it has one caller.
        while let Some(index) = readable.as_mut().map_or_else(|| all.next(), Iterator::next) {
            cx.check_cancelled()?;
            let row = rows.start + index;
            if let Next::Stop = visit(row, A::read(&self.arguments, row))? {
                return Ok(row + 1);
            }
        }
        Ok(rows.end)
    }
}

pub(super) enum Next {
    Row,
    Stop,
}

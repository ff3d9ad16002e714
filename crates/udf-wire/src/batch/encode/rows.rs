//! The rows of an array that are to be sent.
//!
//! A column sends one span of rows. List views, dense unions and dictionaries pick many spans from
//! the arrays inside them.

use std::borrow::Borrow;
use std::ops::Range;

/// Spans of rows, in the order in which they are sent.
pub(super) type Rows = [Range<usize>];

pub(super) fn count(spans: impl IntoIterator<Item: Borrow<Range<usize>>>) -> usize {
    spans.into_iter().map(|span| span.borrow().len()).fold(0, usize::saturating_add)
}

/// Each span beside what it is a span of.
pub(super) fn of<T: Copy>(
    source: T,
    rows: &Rows,
) -> impl Iterator<Item = (T, Range<usize>)> + Clone {
    rows.iter().map(move |span| (source, span.clone()))
}

/// The only span, which can often be sent as it lies in memory.
pub(super) fn sole<T>(mut spans: impl Iterator<Item = T>) -> Option<T> {
    spans.next().filter(|_| spans.next().is_none())
}

pub(super) fn each(rows: &Rows) -> impl Iterator<Item = usize> + Clone + '_ {
    rows.iter().flat_map(Range::clone)
}

/// Adds a span, as part of the last one if it follows on from that.
pub(super) fn push(rows: &mut Vec<Range<usize>>, span: Range<usize>) {
    match rows.last_mut() {
        Some(last) if last.end == span.start => last.end = span.end,
        _ if span.is_empty() => {}
        _ => rows.push(span),
    }
}

/// The rows that any of `spans` covers, each once and in rising order.
pub(super) fn covered(spans: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    spans.for_each(|span| push(&mut rows, span));
    rows.sort_unstable_by_key(|span| span.start);
    rows.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    rows
}

/// Rows picked one at a time. A row that is picked twice running is sent once.
#[derive(Clone, Default)]
pub(super) struct Picked {
    pub(super) rows: Vec<Range<usize>>,
    count: usize,
}

impl Picked {
    /// Picks `row`, and returns its position among the rows that are sent.
    pub(super) fn pick(&mut self, row: usize) -> usize {
        if self.rows.last().is_none_or(|last| last.end != row + 1) {
            push(&mut self.rows, row..row + 1);
            self.count += 1;
        }
        self.count - 1
    }
}

//! Functions of one row.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Writer;
use super::binding::check_arguments;
use super::emitter::{Link, Wiring};
use super::output::{Output, is_full};
use super::rows::{Next, Rows};
use crate::{Arguments, Context, Emitted, Emitter, Exchange, Origins, Result, Row};

/// A function that took less for each row of a batch does mere arithmetic, which a look for a cancel keeps from
/// vectorising.
const QUICK_ROW: Duration = Duration::from_nanos(8);
/// The rows of such a function between two looks for a cancel.
const STRIDE: usize = 512;

/// Runs a `SCALAR ... RETURNS` script. `function` pushes one result; a row that it cannot take gives NULL.
pub fn run_returns<A: Arguments, R: Row>(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    mut function: impl FnMut(A::Value<'_>, &mut R::Writer) -> Result<()>,
) -> Result<()> {
    check_arguments::<A>(cx.call().input)?;
    let mut output = Output::of::<R>(cx.call())?;
    let mut is_quick = false;
    while let Some(batch) = exchange.next_batch()? {
        let (input, len) = (Rows::<A>::of(cx, &batch.columns)?, batch.columns.num_rows());
        let mut start = 0;
        while start < len {
            let (mut rows, began) = (start..len.min(start + output.max_rows), Instant::now());
            let writer = &mut output.writer;
            writer.make_room(rows.len());
            if R::IS_PLAIN && is_quick && input.unreadable.is_none() {
                for from in rows.clone().step_by(STRIDE) {
                    cx.check_cancelled()?;
                    let stride = from..rows.end.min(from + STRIDE);
                    push_stride::<A, _>(&input.arguments, stride, writer, &mut function)?;
                }
            } else {
                rows.end = push_rows(cx, &input, rows.clone(), writer, &mut function)?;
            }
            is_quick =
                input.unreadable.is_none() && began.elapsed() < QUICK_ROW * rows.len() as u32;
            let skipped = input.unreadable.as_ref().map(|nulls| nulls.slice(start, rows.len()));
            let columns = output.finish(cx.call(), skipped.as_ref())?;
            let (origins, is_last) = (Origins::From(start), rows.end == len);
            exchange.emit(Emitted { columns, origins, is_last })?;
            start = rows.end;
        }
    }
    Ok(())
}

/// Pushes results until the writer is full, and gives the row after the last.
// Only of parameters does the compiler know that they do not overlap.
#[inline(never)]
fn push_rows<A: Arguments, W: Writer>(
    cx: &Context<'_>,
    input: &Rows<A>,
    rows: Range<usize>,
    writer: &mut W,
    function: &mut impl FnMut(A::Value<'_>, &mut W) -> Result<()>,
) -> Result<usize> {
    let start = rows.start;
    let end = input.visit(cx, rows, |row, arguments| {
        writer.skip_to(row - start);
        function(arguments, writer)?;
        Ok(if is_full(writer) { Next::Stop } else { Next::Row })
    })?;
    writer.skip_to(end - start);
    Ok(end)
}

#[inline(never)]
fn push_stride<A: Arguments, W>(
    arguments: &A::Reader,
    mut rows: Range<usize>,
    writer: &mut W,
    function: &mut impl FnMut(A::Value<'_>, &mut W) -> Result<()>,
) -> Result<()> {
    rows.try_for_each(|row| function(A::read(arguments, row), writer))
}

/// Runs a `SCALAR ... EMITS` script. A row that `function` cannot take emits nothing.
pub fn run_emits<A: Arguments, R: Row>(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    mut function: impl FnMut(A::Value<'_>, &mut Emitter<'_, R>) -> Result<()>,
) -> Result<()> {
    check_arguments::<A>(cx.call().input)?;
    let wiring = Wiring::of::<R>(cx, exchange)?;
    let mut emitter = wiring.emitter();
    while let Some(batch) = wiring.fetch(|exchange| exchange.next_batch())? {
        let input = Rows::<A>::of(cx, &batch.columns)?;
        input.visit(cx, 0..batch.columns.num_rows(), |row, arguments| {
            wiring.shared.row.set(row);
            function(arguments, &mut emitter).map(|()| Next::Row)
        })?;
        wiring.shared.is_last.set(true);
    }
    Ok(())
}

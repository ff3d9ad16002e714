//! Functions of one row.

use super::Writer;
use super::binding::{check_arguments, reader};
use super::emitter::{Link, Wiring};
use super::output::Output;
use crate::{Arguments, Context, Emitted, Emitter, Exchange, Origins, Result, Row};

/// Runs a `SCALAR ... RETURNS` script. `function` pushes one result; a row that it cannot take gives NULL.
pub fn run_returns<A: Arguments, R: Row>(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    mut function: impl FnMut(A::Value<'_>, &mut R::Writer) -> Result<()>,
) -> Result<()> {
    let (cx, call) = (*cx, cx.call());
    check_arguments::<A>(call.input)?;
    let mut output = Output::of::<R>(call)?;
    while let Some(batch) = exchange.next_batch()? {
        let arguments = reader::<A>(call.input, &batch.columns)?;
        let mut rows = 0..batch.columns.num_rows();
        loop {
            let origins = Origins::From(rows.start);
            for row in &mut rows {
                cx.check_cancelled()?;
                if A::is_readable(&arguments, row) {
                    function(A::read(&arguments, row), &mut output.writer)?;
                } else {
                    output.writer.push_null();
                }
                if output.count_row() {
                    break;
                }
            }
            let Some(columns) = output.take(call)? else { break };
            exchange.emit(Emitted { columns, origins, is_last: rows.is_empty() })?;
        }
    }
    Ok(())
}

/// Runs a `SCALAR ... EMITS` script. A row that `function` cannot take emits nothing.
pub fn run_emits<A: Arguments, R: Row>(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    mut function: impl FnMut(A::Value<'_>, &mut Emitter<'_, R>) -> Result<()>,
) -> Result<()> {
    let input = cx.call().input;
    check_arguments::<A>(input)?;
    let wiring = Wiring::of::<R>(cx, exchange)?;
    let mut emitter = wiring.emitter();
    while let Some(batch) = wiring.fetch(|exchange| exchange.next_batch())? {
        let arguments = reader::<A>(input, &batch.columns)?;
        for row in 0..batch.columns.num_rows() {
            cx.check_cancelled()?;
            wiring.shared.row.set(row);
            if A::is_readable(&arguments, row) {
                function(A::read(&arguments, row), &mut emitter)?;
            }
        }
        wiring.shared.is_last.set(true);
    }
    Ok(())
}

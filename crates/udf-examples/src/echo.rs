//! A script straight over batches, without a macro.

use udf_sdk::typed::{Slot, emit_arrays};
use udf_sdk::types::{Columns, Shape, Signature};
use udf_sdk::{Context, Definition, Emitted, Exchange, Origins, Result};

pub(crate) fn script() -> Definition {
    Definition::new("echo", "Emits each row unchanged.")
        .on_run(Signature::new(Shape::SCALAR_EMITS, Columns::Dynamic, Columns::Dynamic), run)
        .on_default_output_columns(|cx| Ok(cx.call().input.to_vec()))
}

fn run(cx: &Context<'_>, exchange: &mut dyn Exchange) -> Result<()> {
    let input_types = cx.call().input.iter().map(|column| column.sql_type);
    let has_same_types =
        input_types.clone().eq(cx.call().output.iter().map(|column| column.sql_type));
    if !has_same_types {
        Slot::check_all(
            &input_types.map(Slot::like).collect::<Vec<_>>(),
            "gives",
            cx.call().output,
        )?;
    }
    while let Some(batch) = exchange.next_batch()? {
        let (columns, origins) = (batch.columns, Origins::From(0));
        if has_same_types {
            // The input has been checked against these types, so it goes back untouched.
            exchange.emit(Emitted { columns, origins, is_last: true })?;
        } else {
            emit_arrays(cx, exchange, columns.columns(), origins, true)?;
        }
    }
    Ok(())
}

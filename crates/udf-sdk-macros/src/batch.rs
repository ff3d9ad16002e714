//! `#[batch]`: functions over Arrow arrays.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ItemFn, Result};

use crate::definition::{FreeFunction, Side};
use crate::function::{nested, variable};
use crate::options::{ColumnList, Options};
use crate::refuse;
use crate::types::{named, referent};

pub(crate) fn expand(options: Options, item: ItemFn) -> Result<TokenStream> {
    options.refuse_set_options()?;
    let script = FreeFunction::read(&options, item)?;
    let function = &script.function;
    function.refuse_cursors("a batch function")?;
    let Some(result) = &function.result else {
        return refuse(
            &script.item.sig.ident,
            "a batch function returns arrays or a `RecordBatch`",
        );
    };
    let mut arrays = Vec::new();
    for argument in &function.arguments {
        let by_value =
            || refuse(&argument.ty, "take each array by reference, as in `&Float64Array`");
        arrays.push(referent(&argument.ty).map_or_else(by_value, Ok)?);
    }
    let (cx, exchange, batch) = (variable("cx"), variable("exchange"), variable("batch"));
    let (pattern, call) = (function.pattern(), script.call());
    let body = quote!(::core::result::Result::Ok(#call));
    let (input, run) = match arrays.iter().find(|array| named(array, "RecordBatch").is_some()) {
        Some(whole) if arrays.len() > 1 => {
            return refuse(whole, "a `&RecordBatch` holds all the arguments");
        }
        Some(_) => {
            let function = quote!(|#batch| { let #pattern = (#batch, ()); #body });
            (
                None,
                quote!(::udf_sdk::typed::run_dynamic_batches::<#result>(#cx, #exchange, #function)),
            )
        }
        None => {
            let cell = |array: &&syn::Type| quote_spanned!(array.span()=> <#array as ::udf_sdk::typed::ColumnArray>::Cell);
            let cells = nested(arrays.iter().map(cell));
            let run = quote!(::udf_sdk::typed::run_batches::<#cells, #result>(#cx, #exchange, |#pattern| #body));
            (Some(Side::new(&cells, "Arguments", &function.columns())), run)
        }
    };
    let output = match &options.emits {
        Some(ColumnList { columns, .. }) => {
            columns.as_ref().map(|names| Side::new(result, "Arrays", names))
        }
        None => Some(Side::result(result, "Arrays", &script.script_name, &options)),
    };
    Ok(script.replace(&options, input, output, run))
}

//! `#[scalar]` and `#[set]`: functions over typed rows.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ItemFn, Result, Type};

use crate::definition::{FreeFunction, Side};
use crate::function::{nested, variable};
use crate::options::Options;
use crate::refuse;
use crate::types::{bare, first_type, item_of, named};

pub(crate) fn scalar(options: Options, item: ItemFn) -> Result<TokenStream> {
    options.refuse_set_options()?;
    let script = FreeFunction::read(&options, item)?;
    let function = &script.function;
    if let Some(row) = &function.group {
        return refuse(row, "a function of a `Group` is a `#[set]` script");
    }
    let (arguments, pattern) =
        (nested(function.arguments.iter().map(|it| &it.ty)), function.pattern());
    let Output { row, side, emit } = Output::of(&options, &script)?;
    let (cx, exchange, emitter) = (variable("cx"), variable("exchange"), variable("emitter"));
    let (run, body) = match options.emits {
        Some(_) => (quote!(run_emits), emit),
        None => {
            let call = script.call();
            (quote!(run_returns), quote!(<#row as ::udf_sdk::Row>::push(#emitter, #call)))
        }
    };
    let run = quote!(::udf_sdk::typed::#run::<#arguments, #row>(#cx, #exchange, |#pattern, #emitter| #body));
    let input = Side::new(&arguments, "Arguments", &function.columns());
    Ok(script.replace(&options, Some(input), Some(side), run))
}

pub(crate) fn set(options: Options, item: ItemFn) -> Result<TokenStream> {
    let script = FreeFunction::read(&options, item)?;
    let (function, name) = (&script.function, &script.item.sig.ident);
    if let Some(argument) = function.arguments.first() {
        return refuse(
            &argument.ty,
            "a `#[set]` script reads its columns from a `&mut Group<Row>`",
        );
    }
    let Some(columns) = &function.group else {
        return refuse(name, "a `#[set]` script takes a `&mut Group<Row>`");
    };
    let Some(names) = &options.input else {
        return refuse(columns, "name the group's columns, as in `#[set(input(x, y))]`");
    };
    let Output { row, side, emit } = Output::of(&options, &script)?;
    let [cx, exchange, group, emitter] = ["cx", "exchange", "group", "emitter"].map(variable);
    let rewinds = options.rewinds.is_some();
    let run = quote!(::udf_sdk::typed::run_set::<#columns, #row>(#cx, #exchange, #rewinds, |#group, #emitter| #emit));
    let input = Side::new(columns, "Arguments", names.fixed()?);
    Ok(script.replace(&options, Some(input), Some(side), run))
}

struct Output {
    row: Type,
    side: Side,
    /// An expression that calls the function and gives its rows to the emitter.
    emit: TokenStream,
}

impl Output {
    fn of(options: &Options, script: &FreeFunction) -> Result<Self> {
        let (function, call, emitter) = (&script.function, script.call(), variable("emitter"));
        let (row, emit) = match (&options.emits, &function.emitter, &function.result) {
            (None, Some(row), _) => {
                return refuse(row, "name the columns that it emits, as in `emits(x, y)`");
            }
            (Some(_), Some(row), _) => {
                let at = function.result().span();
                (row.clone(), quote_spanned!(at=> ::udf_sdk::typed::Outcome::into_result(#call)))
            }
            (_, None, None) => {
                let advice = "return a value, or name columns with `emits(..)` and take a `&mut Emitter<Row>`";
                return refuse(&script.item.sig.ident, format!("a script needs output: {advice}"));
            }
            (Some(_), None, Some(result)) => {
                let (rows, call) = match fallible(result) {
                    Some(rows) => (rows, quote!(#call?)),
                    None => (result, call),
                };
                let row = variable("row");
                let emit = quote!({
                    for #row in ::core::iter::IntoIterator::into_iter(#call) {
                        #emitter.emit(#row)?;
                    }
                    ::core::result::Result::Ok(())
                });
                (item_of(rows), emit)
            }
            (None, None, Some(result)) => {
                if let Type::ImplTrait(_) = bare(fallible(result).unwrap_or(result)) {
                    return refuse(
                        result,
                        "to give many rows, name their columns, as in `emits(word)`",
                    );
                }
                (result.clone(), quote!(#emitter.emit(#call)))
            }
        };
        let side = match &options.emits {
            Some(names) => Side::new(&row, "Row", names.fixed()?),
            None => Side::result(&row, "Row", &script.script_name, options),
        };
        Ok(Self { row, side, emit })
    }
}

/// The `T` of a `Result<T>`.
fn fallible(result: &Type) -> Option<&Type> {
    first_type(named(result, "Result")?)
}

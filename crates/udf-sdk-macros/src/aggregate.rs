//! `#[aggregate]`: a state with `update`, `merge` and `finish`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{ImplItem, ItemImpl, ReceiverKind, Result, Type};

use crate::definition::{Definition, Side};
use crate::function::{Function, nested, variable};
use crate::options::Options;
use crate::refuse;

const UPDATE: (&str, &str) = ("update", "fn update(&mut self, x: T, ..)");
const MERGE: (&str, &str) = ("merge", "fn merge(&mut self, later: Self)");
const FINISH: (&str, &str) = ("finish", "fn finish(&self) -> T");

pub(crate) fn expand(options: Options, mut block: ItemImpl) -> Result<TokenStream> {
    options.refuse_set_options()?;
    if let Some(emits) = &options.emits {
        return refuse(
            &emits.keyword,
            "an aggregate returns one value; to emit rows, use `#[set]`",
        );
    }
    let state = block.self_ty.clone();
    let type_name = match &*state {
        Type::Path(path) if block.trait_.is_none() && block.generics.params.is_empty() => {
            path.path.segments.last()
        }
        _ => None,
    };
    let Some(type_name) = type_name.map(|last| snake_case(&last.ident.to_string())) else {
        return refuse(state, "put `#[aggregate]` on a plain `impl State { .. }` without generics");
    };
    let name = options.name.as_ref().map_or(type_name, |name| name.value());
    let update = method(&mut block, UPDATE, |_| true)?;
    let merge = method(&mut block, MERGE, |merge| merge.arguments.len() == 1)?;
    let finish = method(&mut block, FINISH, |finish| {
        finish.arguments.is_empty() && finish.result.is_some()
    })?;

    let (arguments, output) = (nested(update.arguments.iter().map(|it| &it.ty)), finish.result());
    let [cx, exchange, row, writer] = ["cx", "exchange", "row", "writer"].map(variable);
    let definition = Definition {
        input: Some(Side::new(&arguments, "Arguments", &update.columns())),
        output: Some(Side::result(&output, "Row", &name, &options)),
        name,
        attributes: &block.attrs,
        options: &options,
        is_set: true,
        run: quote!(::udf_sdk::typed::run_aggregate::<Self>(#cx, #exchange)),
        states: &[],
    };
    let outcome = |function: &Function, call| quote_spanned!(function.result().span()=> ::udf_sdk::typed::Outcome::into_result(#call));
    let (pattern, update) = (update.pattern(), outcome(&update, update.call(quote!(Self::update))));
    let (merge, finish) =
        (outcome(&merge, quote!(Self::merge(self, #row))), finish.call(quote!(Self::finish)));
    Ok(quote! {
        #block

        impl #state {
            /// The script that aggregates with this state.
            pub fn script() -> ::udf_sdk::Definition {
                #definition.with_accumulator(::udf_sdk::typed::accumulator::<Self>)
            }
        }

        impl ::udf_sdk::typed::Aggregate for #state {
            type Arguments = #arguments;
            type Output = #output;

            #[inline]
            fn update(
                &mut self,
                #cx: &::udf_sdk::Context<'_>,
                #pattern: <Self::Arguments as ::udf_sdk::Arguments>::Value<'_>,
            ) -> ::udf_sdk::Result<()> {
                #update
            }

            fn merge(&mut self, #row: Self) -> ::udf_sdk::Result<()> {
                #merge
            }

            #[inline]
            fn finish(
                &mut self,
                #cx: &::udf_sdk::Context<'_>,
                #writer: &mut <Self::Output as ::udf_sdk::Row>::Writer,
            ) -> ::udf_sdk::Result<()> {
                <Self::Output as ::udf_sdk::Row>::push(#writer, #finish)
            }
        }
    })
}

fn method(
    block: &mut ItemImpl,
    (name, form): (&str, &str),
    fits: fn(&Function) -> bool,
) -> Result<Function> {
    let found = block.items.iter_mut().find_map(|item| match item {
        ImplItem::Fn(method) if method.sig.ident == name => Some(&mut method.sig),
        _ => None,
    });
    let Some(signature) = found else {
        return refuse(&block.self_ty, format!("an aggregate needs `{form}`"));
    };
    let function = Function::read(signature)?;
    function.refuse_cursors("an aggregate")?;
    let borrows_self =
        signature.receiver().is_some_and(|it| matches!(it.kind, ReceiverKind::Reference(..)));
    if borrows_self && function.states.is_empty() && fits(&function) {
        Ok(function)
    } else {
        refuse(signature, format!("this must have the form `{form}`"))
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut follows_lower = false;
    for letter in name.chars() {
        if letter.is_uppercase() && follows_lower {
            snake.push('_');
        }
        follows_lower = letter.is_lowercase() || letter.is_numeric();
        snake.extend(letter.to_lowercase());
    }
    snake
}

//! Writes the `Definition` of a script, and the items that hold it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, Ident, ItemFn, Lit, Result};

use crate::function::{Function, variable};
use crate::options::{Named, Options};
use crate::refuse;

/// The input or output of a script, unless it is dynamic.
pub(crate) struct Side {
    /// The type, as in `<T as Trait>`.
    qualified: TokenStream,
    columns: Vec<Named>,
    at: Span,
}

impl Side {
    /// The columns of `ty`, by the trait of that name in `udf_sdk::typed`.
    pub(crate) fn new(ty: &impl ToTokens, by: &str, columns: &[Named]) -> Self {
        let (at, by) = (ty.span(), Ident::new(by, ty.span()));
        Self {
            qualified: quote_spanned!(at=> <#ty as ::udf_sdk::typed::#by>),
            columns: columns.to_vec(),
            at,
        }
    }

    /// The one column of a `RETURNS` script.
    pub(crate) fn result(ty: &impl ToTokens, by: &str, name: &str, options: &Options) -> Self {
        Self::new(ty, by, &[Named { name: name.to_owned(), sql: options.returns.clone() }])
    }

    fn declaration(&self, script: &str, advice: &str) -> TokenStream {
        let Self { qualified, columns, at } = self;
        let count = columns.len();
        let message = format!(
            "the script names {count} column(s), but this type has another number: {advice}"
        );
        let check = quote_spanned!(*at=> const _: () = ::core::assert!(#qualified::WIDTH == #count, #message););
        quote!({
            #check
            ::udf_sdk::typed::declare(#script, #qualified::slots, &[#(#columns),*])
        })
    }
}

pub(crate) struct Definition<'a> {
    pub name: String,
    pub attributes: &'a [Attribute],
    pub options: &'a Options,
    pub is_set: bool,
    pub input: Option<Side>,
    pub output: Option<Side>,
    /// An expression that runs the script, of the variables `cx` and `exchange`.
    pub run: TokenStream,
    pub states: &'a [Ident],
}

impl ToTokens for Definition<'_> {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { name, options, run, states, .. } = self;
        let (description, hooks) = (description(self.attributes), &options.hooks);
        let (cx, exchange) = (variable("cx"), variable("exchange"));
        let types = quote!(::udf_sdk::types);
        let declare = |side: &Option<Side>, advice| match side {
            Some(side) => side.declaration(name, advice),
            None => quote!(#types::Columns::Dynamic),
        };
        let input = declare(
            &self.input,
            "each parameter is one column, and `input(..)` names each of a `Group`",
        );
        let output =
            declare(&self.output, "`emits(..)` names each column, and without it there is one");
        let reads = if self.is_set { quote!(Set) } else { quote!(Scalar) };
        let gives = if options.emits.is_some() { quote!(Emits) } else { quote!(Returns) };
        let shape = quote!(#types::Shape { input: #types::InputKind::#reads, output: #types::OutputKind::#gives });
        let large = [&self.input, &self.output].map(|side| match side {
            Some(Side { qualified, .. }) => {
                quote!(::udf_sdk::typed::large_positions(#qualified::slots))
            }
            None => quote!(::std::vec::Vec::new()),
        });
        let rewinding = options.rewinds.as_ref().map(|_| quote!(.rewinding()));
        tokens.extend(quote! {
            ::udf_sdk::Definition::new(#name, #description)
                .on_run(#types::Signature::new(#shape, #input, #output), |#cx, #exchange| {
                    #(let mut #states = ::core::default::Default::default();)*
                    #run
                })
                .with_large_columns(#(#large),*)
                #rewinding
                #hooks
        });
    }
}

/// The first paragraph of the doc comment, on one line.
fn description(attributes: &[Attribute]) -> String {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let texts = docs.filter_map(|doc| match &doc.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    });
    let text = texts.collect::<Vec<_>>().join("\n");
    text.trim()
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// A free function under one of our attributes.
pub(crate) struct FreeFunction {
    pub item: ItemFn,
    pub function: Function,
    pub script_name: String,
}

impl FreeFunction {
    pub(crate) fn read(options: &Options, mut item: ItemFn) -> Result<Self> {
        if let Some(receiver) = item.sig.receiver() {
            return refuse(
                receiver,
                "a script is a free function; for a type with methods, use `#[aggregate]`",
            );
        }
        let script_name =
            options.name.as_ref().map_or(item.sig.ident.unraw().to_string(), |name| name.value());
        Ok(Self { function: Function::read(&mut item.sig)?, item, script_name })
    }

    pub(crate) fn call(&self) -> TokenStream {
        let name = &self.item.sig.ident;
        self.function.call(quote!(#name::call))
    }

    /// Puts the function that makes the script in this one's place, and this one into a type of the same name.
    pub(crate) fn replace(
        &self,
        options: &Options,
        input: Option<Side>,
        output: Option<Side>,
        run: TokenStream,
    ) -> TokenStream {
        let ItemFn { attrs: attributes, vis, sig, .. } = &self.item;
        let (name, states, is_set) =
            (self.script_name.clone(), &self.function.states, self.function.group.is_some());
        let definition =
            Definition { name, attributes, options, is_set, input, output, run, states };
        let (name, docs) =
            (&sig.ident, attributes.iter().filter(|attribute| attribute.path().is_ident("doc")));
        let mut original = self.item.clone();
        original.sig.ident = Ident::new("call", name.span());
        original.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
        quote! {
            #(#docs)*
            #vis fn #name() -> ::udf_sdk::Definition {
                #definition
            }

            #[doc(hidden)]
            #[allow(non_camel_case_types)]
            #vis enum #name {}

            impl #name {
                #original
            }
        }
    }
}

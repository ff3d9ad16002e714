//! The ways to make a struct: `new`, a `with_` method for each optional property, and `Default`.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use serde_json::Value;
use syn::{Field, Item, ItemEnum, ItemImpl, ItemStruct, Type, parse_quote};

use super::attributes::{derives, json_name, remove_derive, serde_option, string_value};
use super::fields::{argument_of, is_library_type};
use crate::source::docs;

/// Past this, arguments are too easily swapped, and a struct literal reads better.
const MAX_ARGUMENTS: usize = 7;
const PRIMITIVES: [&str; 11] =
    ["bool", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"];
const LIBRARY_DEFAULTS: [&str; 9] =
    ["BTreeMap", "Digits", "IterType", "Map", "Option", "Secret", "String", "Value", "Vec"];

/// Takes `Default` from each struct with named fields, where it would miss the fields to come, and returns the
/// names of the types that have one or will get one.
pub(super) fn replan_defaults(items: &mut Vec<Item>) -> BTreeSet<String> {
    let mut structs = Vec::new();
    for item in items.iter_mut().filter_map(record) {
        remove_derive(&mut item.attrs, "Default");
        structs.push(item.clone());
    }
    let mut names = BTreeSet::new();
    items.retain(|item| match item {
        Item::Impl(block) if implements_default(block) => {
            let name = block.self_ty.to_token_stream().to_string();
            structs.iter().all(|item| item.ident != name) && names.insert(name)
        }
        Item::Enum(ItemEnum { attrs, ident, .. })
        | Item::Struct(ItemStruct { attrs, ident, .. }) => {
            names.extend(derives(attrs, "Default").then(|| ident.to_string()));
            true
        }
        _ => true,
    });
    while let Some(next) = structs.iter().find(|item| {
        !names.contains(&item.ident.to_string())
            && item.fields.iter().all(|field| !is_required(field) || has_default(&field.ty, &names))
    }) {
        names.insert(next.ident.to_string());
    }
    names
}

/// The item, if it is a struct with named fields.
pub(super) fn record(item: &mut Item) -> Option<&mut ItemStruct> {
    match item {
        Item::Struct(item) if matches!(item.fields, syn::Fields::Named(_)) => Some(item),
        _ => None,
    }
}

pub(super) fn implements_default(block: &ItemImpl) -> bool {
    block
        .trait_
        .as_ref()
        .and_then(|(path, _)| path.segments.last())
        .is_some_and(|last| last.ident == "Default")
}

fn has_default(ty: &Type, generated: &BTreeSet<String>) -> bool {
    let name = ty.to_token_stream().to_string();
    generated.contains(&name)
        || PRIMITIVES.contains(&name.as_str())
        || LIBRARY_DEFAULTS.iter().any(|name| is_library_type(ty, name))
}

fn is_required(field: &Field) -> bool {
    let is_rest =
        serde_option(&field.attrs, "flatten").is_some() && has_default(&field.ty, &BTreeSet::new());
    !is_rest
        && !is_library_type(&field.ty, "Extra")
        && ["default", "skip_serializing_if"]
            .iter()
            .all(|option| serde_option(&field.attrs, option).is_none())
}

pub(super) fn constructors(
    item: &mut ItemStruct,
    schema: &Value,
    with_default: &BTreeSet<String>,
) -> Vec<Item> {
    let (mut required, optional): (Vec<_>, Vec<_>) =
        item.fields.iter().partition(|field| is_required(field));
    let order = schema["required"].as_array().map(Vec::as_slice).unwrap_or_default();
    required.sort_by_key(|field| order.iter().position(|name| *name == property(field)));

    let name = &item.ident;
    let mut methods =
        Vec::from_iter((required.len() <= MAX_ARGUMENTS).then(|| new(&required, &optional)));
    methods.extend(
        optional
            .iter()
            .filter(|field| serde_option(&field.attrs, "flatten").is_none())
            .map(|field| setter(field)),
    );
    let mut items =
        Vec::from_iter((!methods.is_empty()).then(|| parse_quote!(impl #name { #(#methods)* })));

    if with_default.contains(&name.to_string()) {
        if item.fields.iter().any(|field| default_function(field).is_some()) {
            let values = item.fields.iter().map(default_value);
            items.push(parse_quote! {
                impl ::std::default::Default for #name {
                    fn default() -> Self {
                        Self { #(#values),* }
                    }
                }
            });
        } else {
            let first_derive = item.attrs.iter().position(|attr| attr.path().is_ident("derive"));
            item.attrs.insert(first_derive.unwrap_or_default(), parse_quote!(#[derive(Default)]));
        }
    }
    items
}

fn new(required: &[&Field], optional: &[&Field]) -> TokenStream {
    let (parameters, values): (Vec<_>, Vec<_>) = required
        .iter()
        .map(|field| {
            let name = &field.ident;
            let (ty, conversion) = parameter(&field.ty);
            (
                quote!(#name: #ty),
                conversion.map_or(quote!(#name), |conversion| quote!(#name: #name #conversion)),
            )
        })
        .unzip();
    let defaults = optional.iter().map(|field| default_value(field));
    quote! {
        /// Takes the required properties.
        pub fn new(#(#parameters),*) -> Self {
            Self { #(#values,)* #(#defaults,)* }
        }
    }
}

fn setter(field: &Field) -> TokenStream {
    let name = field.ident.as_ref().map(ToString::to_string).unwrap_or_default();
    let (method, name) = (format_ident!("with_{name}"), format_ident!("{name}"));
    let inner = argument_of(&field.ty, "Option");
    let (ty, conversion) = parameter(inner.unwrap_or(&field.ty));
    let value =
        if inner.is_some() { quote!(Some(#name #conversion)) } else { quote!(#name #conversion) };
    let docs = docs(&format!("Sets `{}`.", property(field)));
    quote! {
        #(#docs)*
        #[must_use]
        pub fn #method(mut self, #name: #ty) -> Self {
            self.#name = #value;
            self
        }
    }
}

/// The type of the parameter that fills a field, and the call that converts it.
fn parameter(ty: &Type) -> (TokenStream, Option<TokenStream>) {
    if is_library_type(ty, "String") || is_library_type(ty, "Secret") {
        (quote!(impl ::std::convert::Into<#ty>), Some(quote!(.into())))
    } else {
        (quote!(#ty), None)
    }
}

fn default_function(field: &Field) -> Option<syn::ExprPath> {
    syn::parse_str(&string_value(&serde_option(&field.attrs, "default")?)?).ok()
}

fn default_value(field: &Field) -> TokenStream {
    let name = &field.ident;
    match default_function(field) {
        Some(function) => quote!(#name: #function()),
        None => quote!(#name: ::std::default::Default::default()),
    }
}

fn property(field: &Field) -> String {
    field.ident.as_ref().map(|ident| json_name(&field.attrs, ident)).unwrap_or_default()
}

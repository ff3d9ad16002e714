//! Reads and edits `#[derive(..)]` and `#[serde(..)]`.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Lit, Meta, Token, parse_quote};

fn entries(attr: &Attribute) -> impl Iterator<Item = Meta> + use<> {
    attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).into_iter().flatten()
}

fn is_named(entry: &Meta, name: &str) -> bool {
    entry.path().segments.last().is_some_and(|last| last.ident == name)
}

fn find_entry(attrs: &[Attribute], list: &str, name: &str) -> Option<Meta> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident(list));
    lists.flat_map(entries).find(|entry| is_named(entry, name))
}

fn remove_entry(attrs: &mut Vec<Attribute>, list: &str, name: &str) {
    attrs.retain_mut(|attr| {
        let Some(list) = attr.path().get_ident().filter(|it| *it == list) else { return true };
        let kept: Vec<_> = entries(attr).filter(|entry| !is_named(entry, name)).collect();
        *attr = parse_quote!(#[#list(#(#kept),*)]);
        !kept.is_empty()
    });
}

pub(super) fn derives(attrs: &[Attribute], name: &str) -> bool {
    find_entry(attrs, "derive", name).is_some()
}

pub(super) fn remove_derive(attrs: &mut Vec<Attribute>, name: &str) {
    remove_entry(attrs, "derive", name);
}

pub(super) fn serde_option(attrs: &[Attribute], name: &str) -> Option<Meta> {
    find_entry(attrs, "serde", name)
}

pub(super) fn remove_serde_option(attrs: &mut Vec<Attribute>, name: &str) {
    remove_entry(attrs, "serde", name);
}

/// The text in `name = "text"`.
pub(super) fn string_value(option: &Meta) -> Option<String> {
    match &option.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

pub(super) fn json_name(attrs: &[Attribute], ident: &syn::Ident) -> String {
    serde_option(attrs, "rename")
        .and_then(|option| string_value(&option))
        .unwrap_or_else(|| ident.to_string())
}

//! Makes typify's output fit any crate: documented throughout, and with udf-payloads as its one dependency.

use proc_macro2::{Group, Literal, TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, ExprLit, Lit, Meta, Path, Token, parse_quote};

use crate::source::docs;

const SUPPORT_CRATES: [&str; 3] = ["schemars", "serde", "serde_json"];

pub(super) fn polish(file: &mut syn::File) {
    Polish.visit_file_mut(file);
}

struct Polish;

impl VisitMut for Polish {
    fn visit_item_struct_mut(&mut self, item: &mut syn::ItemStruct) {
        polish_type(&mut item.attrs, &item.ident);
        visit_mut::visit_item_struct_mut(self, item);
    }

    fn visit_item_enum_mut(&mut self, item: &mut syn::ItemEnum) {
        polish_type(&mut item.attrs, &item.ident);
        visit_mut::visit_item_enum_mut(self, item);
    }

    fn visit_variant_mut(&mut self, variant: &mut syn::Variant) {
        let name = json_name(&variant.attrs, &variant.ident);
        document(&mut variant.attrs, &format!("`{name}`"));
        visit_mut::visit_variant_mut(self, variant);
    }

    fn visit_field_mut(&mut self, field: &mut syn::Field) {
        if let Some(ident) = &field.ident {
            let name = json_name(&field.attrs, ident);
            document(&mut field.attrs, &format!("The property `{name}`."));
        }
        visit_mut::visit_field_mut(self, field);
    }

    fn visit_item_mod_mut(&mut self, item: &mut syn::ItemMod) {
        if item.ident == "defaults" {
            item.vis = syn::Visibility::Inherited;
        }
        visit_mut::visit_item_mod_mut(self, item);
    }

    fn visit_item_impl_mut(&mut self, item: &mut syn::ItemImpl) {
        if super::constructors::implements_default(item) {
            item.attrs.push(parse_quote!(#[allow(clippy::derivable_impls)]));
        }
        visit_mut::visit_item_impl_mut(self, item);
    }

    fn visit_expr_path_mut(&mut self, expr: &mut syn::ExprPath) {
        let length = expr.path.segments.len();
        visit_mut::visit_expr_path_mut(self, expr);
        // In `<T as Trait>::item`, the place of `>` is counted in segments.
        if let Some(qself) = &mut expr.qself {
            qself.position += expr.path.segments.len() - length;
        }
    }

    fn visit_path_mut(&mut self, path: &mut Path) {
        if path.leading_colon.is_some()
            && SUPPORT_CRATES.iter().any(|name| path.segments[0].ident == name)
        {
            *path = parse_quote!(::udf_payloads::support #path);
        }
        visit_mut::visit_path_mut(self, path);
    }

    fn visit_meta_list_mut(&mut self, list: &mut syn::MetaList) {
        if list.path.is_ident("derive") {
            let mut paths = list
                .parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
                .unwrap_or_default();
            paths.iter_mut().for_each(|path| self.visit_path_mut(path));
            list.tokens = paths.into_token_stream();
        } else if list.path.is_ident("serde") {
            list.tokens = redirect_quoted_paths(list.tokens.clone());
        }
    }
}

/// serde's attributes name functions in strings.
fn redirect_quoted_paths(tokens: TokenStream) -> TokenStream {
    let redirect = |token| match token {
        TokenTree::Literal(literal)
            if literal.to_string() == r#""::serde_json::Map::is_empty""# =>
        {
            Literal::string("::udf_payloads::support::serde_json::Map::is_empty").into()
        }
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), redirect_quoted_paths(group.stream())).into()
        }
        other => other,
    };
    tokens.into_iter().map(redirect).collect()
}

fn polish_type(attrs: &mut Vec<Attribute>, name: &syn::Ident) {
    document(attrs, &format!("`{name}`"));
    if attrs.iter().any(|attr| attr.path().is_ident("derive")) {
        // Asked for this derive, typify would write some impls itself, for an older schemars.
        attrs.push(parse_quote!(#[derive(::schemars::JsonSchema)]));
        attrs.push(parse_quote!(#[serde(crate = "::udf_payloads::support::serde")]));
        attrs.push(parse_quote!(#[schemars(crate = "::udf_payloads::support::schemars")]));
    }
}

/// Keeps the description, which typify puts first, and drops the copy of the schema that follows it.
fn document(attrs: &mut Vec<Attribute>, fallback: &str) {
    let description = attrs
        .iter()
        .find(|attr| attr.path().is_ident("doc"))
        .and_then(|attr| string_value(&attr.meta));
    attrs.retain(|attr| !attr.path().is_ident("doc"));
    attrs.splice(..0, docs(description.as_deref().unwrap_or(fallback)));
}

pub(super) fn remove_derive(attrs: &mut [Attribute], name: &str) {
    for attr in attrs.iter_mut().filter(|attr| attr.path().is_ident("derive")) {
        let derives = attr
            .parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
            .unwrap_or_default();
        let kept = derives
            .iter()
            .filter(|path| path.segments.last().is_none_or(|last| last.ident != name));
        *attr = parse_quote!(#[derive(#(#kept),*)]);
    }
}

/// The option `name` among the `#[serde(..)]` attributes.
pub(super) fn serde_option(attrs: &[Attribute], name: &str) -> Option<Meta> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("serde"));
    let lists = lists.filter_map(|attr| {
        attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()
    });
    lists.flatten().find(|option| option.path().is_ident(name))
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

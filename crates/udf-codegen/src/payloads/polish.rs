//! Makes typify's output fit any crate: documented throughout, and with udf-payloads as its one dependency.

use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Fields, parse_quote};

use super::attributes::{
    json_name, remove_derive, remove_serde_option, serde_option, string_value,
};
use super::fields::is_library_type;
use crate::source::docs;

pub(super) fn polish(file: &mut syn::File) {
    Polish.visit_file_mut(file);
}

struct Polish;

impl VisitMut for Polish {
    fn visit_item_struct_mut(&mut self, item: &mut syn::ItemStruct) {
        let is_text = matches!(&item.fields, Fields::Unnamed(fields)
            if fields.unnamed.iter().all(|field| is_library_type(&field.ty, "String")));
        polish_type(&mut item.attrs, &item.ident, is_text);
        visit_mut::visit_item_struct_mut(self, item);
    }

    fn visit_item_enum_mut(&mut self, item: &mut syn::ItemEnum) {
        let is_text = item.variants.iter().all(|variant| variant.fields.is_empty());
        polish_type(&mut item.attrs, &item.ident, is_text);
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
        // An optional property that is `null` counts as absent.
        if serde_option(&field.attrs, "default").is_some() {
            remove_serde_option(&mut field.attrs, "deserialize_with");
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
}

fn polish_type(attrs: &mut Vec<Attribute>, name: &syn::Ident, is_text: bool) {
    document(attrs, &format!("`{name}`"));
    if !attrs.iter().any(|attr| attr.path().is_ident("derive")) {
        return;
    }
    // typify knows neither the unknown properties that a struct will get, nor the traits of our own types.
    if !is_text {
        for derive in ["Copy", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"] {
            remove_derive(attrs, derive);
        }
        attrs.push(parse_quote!(#[derive(PartialEq)]));
    }
    attrs.push(parse_quote!(#[derive(::udf_payloads::support::schemars::JsonSchema)]));
    attrs.push(parse_quote!(#[schemars(crate = "::udf_payloads::support::schemars")]));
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

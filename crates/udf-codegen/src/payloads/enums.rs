//! Reads an enum of strings as a string.
//!
//! The derived reader also takes `{"NAME": null}`, and reports a number as a syntax error that names no property.

use syn::{Fields, Item, ItemEnum, parse_quote};

use super::attributes::{json_name, remove_derive, serde_option};

/// Returns the `Deserialize` that takes the derived one's place, if the enum is one of strings.
pub(super) fn read_as_string(item: &mut ItemEnum) -> Option<Item> {
    let is_plain =
        ["tag", "untagged"].iter().all(|option| serde_option(&item.attrs, option).is_none());
    if !is_plain || item.variants.iter().any(|variant| !matches!(variant.fields, Fields::Unit)) {
        return None;
    }
    remove_derive(&mut item.attrs, "Deserialize");
    let name = &item.ident;
    let texts = item.variants.iter().map(|variant| json_name(&variant.attrs, &variant.ident));
    Some(parse_quote! {
        impl<'de> ::udf_payloads::support::serde::Deserialize<'de> for #name {
            fn deserialize<D: ::udf_payloads::support::serde::Deserializer<'de>>(
                deserializer: D,
            ) -> ::std::result::Result<Self, D::Error> {
                ::udf_payloads::support::one_of(deserializer, &[#(#texts),*])
            }
        }
    })
}

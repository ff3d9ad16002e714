//! Gives a struct plain `u64` fields, and a place for unknown properties.

use heck::ToSnakeCase;
use quote::{ToTokens, format_ident};
use serde_json::Value;
use syn::{
    Field, Fields, GenericArgument, Item, ItemStruct, PathArguments, PathSegment, Type, parse_quote,
};

use super::attributes::{remove_serde_option, serde_option};

/// Returns the function that refuses forbidden properties, if the schema has any.
pub(super) fn improve(item: &mut ItemStruct, schema: &Value) -> Option<Item> {
    let Fields::Named(fields) = &mut item.fields else { return None };
    fields.named.iter_mut().for_each(unwrap_digits);

    let has_rest = fields.named.iter().any(|field| serde_option(&field.attrs, "flatten").is_some());
    if has_rest || serde_option(&item.attrs, "deny_unknown_fields").is_some() {
        return None;
    }
    let mut name = format_ident!("extra");
    while fields.named.iter().any(|field| field.ident.as_ref() == Some(&name)) {
        name = format_ident!("{name}_");
    }
    let mut extra: Field = parse_quote! {
        /// The properties that the schema does not name.
        #[serde(flatten)]
        pub #name: ::udf_payloads::Extra
    };
    let properties = schema["properties"].as_object().into_iter().flatten();
    let forbidden: Vec<_> =
        properties.filter(|(_, schema)| **schema == false).map(|(name, _)| name).collect();
    let guard = (!forbidden.is_empty()).then(|| {
        let function = format_ident!("{}_extra", item.ident.to_string().to_snake_case());
        let function_name = function.to_string();
        extra.attrs.push(parse_quote!(#[serde(deserialize_with = #function_name)]));
        parse_quote! {
            fn #function<'de, D: ::udf_payloads::support::serde::Deserializer<'de>>(
                deserializer: D,
            ) -> ::std::result::Result<::udf_payloads::Extra, D::Error> {
                ::udf_payloads::support::extra_without(deserializer, &[#(#forbidden),*])
            }
        }
    });
    fields.named.push(extra);
    guard
}

fn unwrap_digits(field: &mut Field) {
    // typify's function for a default value returns the wrapper.
    let default = serde_option(&field.attrs, "default");
    let has_default_function = matches!(default, Some(syn::Meta::NameValue(_)));
    let Some(plain) = without_digits(&field.ty).filter(|_| !has_default_function) else { return };
    let wire_type = field.ty.to_token_stream().to_string().replace(' ', "");
    remove_serde_option(&mut field.attrs, "deserialize_with");
    field
        .attrs
        .push(parse_quote!(#[serde(serialize_with = "::udf_payloads::support::serialize_digits")]));
    field.attrs.push(
        parse_quote!(#[serde(deserialize_with = "::udf_payloads::support::deserialize_digits")]),
    );
    field.attrs.push(parse_quote!(#[schemars(with = #wire_type)]));
    field.ty = plain;
}

fn without_digits(ty: &Type) -> Option<Type> {
    if let Some(inner) = argument_of(ty, "Option") {
        without_digits(inner).map(|inner| parse_quote!(::std::option::Option<#inner>))
    } else if let Some(inner) = argument_of(ty, "Vec") {
        without_digits(inner).map(|inner| parse_quote!(::std::vec::Vec<#inner>))
    } else {
        is_library_type(ty, "Digits").then(|| parse_quote!(u64))
    }
}

/// The last segment of a path into another crate. A generated type may have any name, but never such a path.
fn library_segment(ty: &Type) -> Option<&PathSegment> {
    let Type::Path(ty) = ty else { return None };
    ty.path.leading_colon.and(ty.path.segments.last())
}

pub(super) fn is_library_type(ty: &Type, name: &str) -> bool {
    library_segment(ty).is_some_and(|segment| segment.ident == name)
}

/// The `T` of `container<T>`.
pub(super) fn argument_of<'a>(ty: &'a Type, container: &str) -> Option<&'a Type> {
    let segment = library_segment(ty).filter(|segment| segment.ident == container)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

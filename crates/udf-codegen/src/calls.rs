//! Writes a `TypedCall` for each entry of a catalog.

use std::collections::BTreeSet;

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Ident, parse_quote};

use crate::catalog::{Call, Opener, Payload};
use crate::schemas::Schemas;
use crate::source::{self, docs, type_name};

pub(crate) fn generate(calls: &[Call], schemas: &Schemas) -> Result<String, String> {
    let mut taken = BTreeSet::new();
    let (mut names, mut code) = (Vec::new(), TokenStream::new());
    for call in calls {
        let name = claim(&call.name, &mut taken).map_err(|reason| call.blame(&reason))?;
        code.extend(
            typed_call(call, &name, schemas, &mut taken).map_err(|reason| call.blame(&reason))?,
        );
        names.push(name);
    }
    let file: syn::File = parse_quote! {
        #code
        /// Every call of this module.
        pub const CATALOG: &[::udf_calls::CallInfo] = &[#(<#names as ::udf_calls::TypedCall>::INFO),*];
    };
    Ok(source::print("a call catalog", file.items))
}

fn claim(name: &str, taken: &mut BTreeSet<Ident>) -> Result<Ident, String> {
    let name = type_name(name)?;
    if taken.insert(name.clone()) {
        Ok(name)
    } else {
        Err(format!("another call also makes the type `{name}`"))
    }
}

fn typed_call(
    call: &Call,
    name: &Ident,
    schemas: &Schemas,
    taken: &mut BTreeSet<Ident>,
) -> Result<TokenStream, String> {
    let Call { name: wire_name, uses_metadata, sends_data, receives_data, is_extension, .. } = call;
    let opener = match call.opener {
        Opener::Db => quote!(Db),
        Opener::Runner => quote!(Runner),
    };
    let request = Message::new(&call.request, *uses_metadata, schemas)?;
    let request_names = call.request.iter().map(|payload| &payload.name);
    let request_struct = request.declare(name, &call.description);
    let (write_request, read_request) = (request.write(&quote!(self)), request.read(&quote!(Self)));

    let reply = Message::new(&call.reply, false, schemas)?;
    let mut reply_struct = None;
    let (reply_type, write_reply, read_reply) = match reply.fields.as_slice() {
        [] => (quote!(()), quote!(::udf_calls::Payloads::new()), quote!(Ok(()))),
        [Field { payload, ty, .. }] => (
            ty.clone(),
            quote!(::udf_calls::Payloads::new().with(#payload, &reply)),
            quote!(payloads.get(#payload)),
        ),
        _ => {
            let reply_name = claim(&format!("{wire_name}_reply"), taken)?;
            reply_struct = Some(reply.declare(&reply_name, &format!("The reply to [`{name}`].")));
            (quote!(#reply_name), reply.write(&quote!(reply)), reply.read(&quote!(#reply_name)))
        }
    };
    let reply_docs = match reply.fields.as_slice() {
        [only] => only.docs.as_slice(),
        _ => &[],
    };
    let (request_payloads, reply_payloads) =
        (request.parameter("payloads"), reply.parameter("payloads"));
    let reply_value = reply.parameter("reply");

    Ok(quote! {
        #request_struct
        #reply_struct
        impl ::udf_calls::TypedCall for #name {
            const INFO: ::udf_calls::CallInfo = ::udf_calls::CallInfo {
                uses_metadata: #uses_metadata,
                sends_data: #sends_data,
                receives_data: #receives_data,
                is_extension: #is_extension,
                request_payloads: &[#(#request_names),*],
                ..::udf_calls::CallInfo::new(#wire_name, ::udf_calls::Role::#opener)
            };
            #(#reply_docs)*
            type Reply = #reply_type;
            fn into_payloads(self) -> ::udf_calls::Payloads {
                #write_request
            }
            fn from_payloads(#request_payloads: &::udf_calls::Payloads) -> ::std::result::Result<Self, ::udf_calls::Error> {
                #read_request
            }
            fn reply_into_payloads(#reply_value: Self::Reply) -> ::udf_calls::Payloads {
                #write_reply
            }
            fn reply_from_payloads(
                #reply_payloads: &::udf_calls::Payloads,
            ) -> ::std::result::Result<Self::Reply, ::udf_calls::Error> {
                #read_reply
            }
        }
    })
}

/// A request or a reply, as a struct with a field for each payload.
struct Message {
    fields: Vec<Field>,
    has_metadata: bool,
}

struct Field {
    payload: String,
    name: Ident,
    ty: TokenStream,
    docs: Vec<Attribute>,
}

impl Field {
    fn new(payload: &Payload, schemas: &Schemas) -> Result<Self, String> {
        let snake = payload.name.to_snake_case();
        let name = syn::parse_str(&snake).or_else(|_| syn::parse_str(&format!("{snake}_")));
        let name = name.map_err(|_| {
            format!("the payload name `{}` does not make a Rust field name", payload.name)
        })?;
        let ty = match &payload.schema {
            None => quote!(::std::string::String),
            Some(file) => {
                let definition = schemas
                    .of_file(file)
                    .ok_or_else(|| format!("there is no schema file `{file}`"))?;
                let name = &definition.name;
                if definition.is_shared {
                    quote!(::udf_payloads::#name)
                } else {
                    quote!(super::payloads::#name)
                }
            }
        };
        let description = payload
            .description
            .clone()
            .unwrap_or_else(|| format!("The payload `{}`.", payload.name));
        Ok(Self { payload: payload.name.clone(), name, ty, docs: docs(&description) })
    }
}

impl Message {
    fn new(payloads: &[Payload], has_metadata: bool, schemas: &Schemas) -> Result<Self, String> {
        let fields: Vec<_> = payloads
            .iter()
            .map(|payload| Field::new(payload, schemas))
            .collect::<Result<_, _>>()?;
        let mut names = BTreeSet::from_iter(has_metadata.then(|| format_ident!("metadata")));
        match fields.iter().find(|field| !names.insert(field.name.clone())) {
            Some(field) => Err(format!(
                "the payload `{}` needs the field `{}`, which is taken",
                field.payload, field.name
            )),
            None => Ok(Self { fields, has_metadata }),
        }
    }

    fn is_empty(&self) -> bool {
        self.fields.is_empty() && !self.has_metadata
    }

    /// A parameter's name, marked as unused if there is nothing to read from it.
    fn parameter(&self, name: &str) -> Ident {
        format_ident!("{}{name}", if self.is_empty() { "_" } else { "" })
    }

    fn declare(&self, name: &Ident, description: &str) -> TokenStream {
        let fields = self
            .fields
            .iter()
            .map(|Field { name, ty, docs, .. }| quote!(#(#docs)* pub #name: #ty,));
        let metadata = self.has_metadata.then(|| {
            quote! {
                /// The script to call, its columns and its surroundings.
                pub metadata: ::udf_calls::Metadata,
            }
        });
        let body = if self.is_empty() { quote!(;) } else { quote!({ #metadata #(#fields)* }) };
        let docs = docs(description);
        quote!(#(#docs)* #[derive(Clone, Debug)] pub struct #name #body)
    }

    fn write(&self, value: &TokenStream) -> TokenStream {
        let fields = self
            .fields
            .iter()
            .map(|Field { payload, name, .. }| quote!(.with(#payload, &#value.#name)));
        let metadata = self.has_metadata.then(|| quote!(.with_metadata(#value.metadata)));
        quote!(::udf_calls::Payloads::new() #(#fields)* #metadata)
    }

    fn read(&self, ty: &TokenStream) -> TokenStream {
        let fields = self
            .fields
            .iter()
            .map(|Field { payload, name, .. }| quote!(#name: payloads.get(#payload)?,));
        let metadata = self.has_metadata.then(|| quote!(metadata: payloads.metadata()?,));
        if self.is_empty() { quote!(Ok(#ty)) } else { quote!(Ok(#ty { #metadata #(#fields)* })) }
    }
}

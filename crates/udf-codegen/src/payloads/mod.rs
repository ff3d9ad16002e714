//! Writes the payload types: typify's, with what makes them pleasant added.

mod attributes;
mod constructors;
mod enums;
mod fields;
mod lower;
mod polish;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use quote::quote;
use syn::{Item, parse_quote};
use typify::typespace::settings::{ContainerType, GeneratedCrate};
use typify::{TypeSpace, TypeSpaceSettings};

use crate::error::{Error, InFile};
use crate::schemas::{Definition, Schemas};
use crate::source;
use lower::Lowered;

pub(crate) fn generate(schemas: &Schemas, origin: &Path) -> Result<String, Error> {
    let lowered = Lowered::new(schemas)?;
    let mut file = run_typify(&lowered).in_file(origin)?;
    polish::polish(&mut file);

    let with_default = constructors::replan_defaults(&mut file.items);
    // For an optional `u64`, schemars' derive expects `serde` in scope.
    let mut items = vec![parse_quote!(
        #[allow(unused_imports)]
        use ::udf_payloads::support::serde;
    )];
    for mut item in file.items {
        let mut added = Vec::new();
        if let Some(item) = constructors::record(&mut item) {
            let schema = lowered.schema_of(&item.ident);
            added.extend(fields::improve(item, schema));
            added.extend(constructors::constructors(item, schema, &with_default));
        } else if let Item::Enum(item) = &mut item {
            added.extend(enums::read_as_string(item));
        }
        items.push(item);
        items.extend(added);
    }
    items.extend(schemas.own().filter_map(|definition| payload_body(schemas, definition)));
    Ok(source::print("JSON schemas", items))
}

fn run_typify(lowered: &Lowered) -> Result<syn::File, String> {
    let mut settings = TypeSpaceSettings::default();
    settings.map_typespace_settings(|settings| {
        settings
            .with_map_type(ContainerType::btree_map())
            .with_crate_path(GeneratedCrate::Serde, "::udf_payloads::support::serde")
            .with_crate_path(GeneratedCrate::SerdeJson, "::udf_payloads::support::serde_json")
    });
    for (key, path) in &lowered.replacements {
        settings.with_replacement(key, path, [].into_iter());
    }
    let definitions = lowered.definitions.iter().map(|(key, schema)| {
        serde_json::from_value(schema.clone())
            .map(|schema| (key, schema))
            .map_err(|error| format!("`{key}`: {error}"))
    });
    let definitions: Vec<_> = definitions.collect::<Result<_, _>>()?;
    let mut space = TypeSpace::new(&settings);
    // typify panics at some of the schemas that it cannot express.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        space.add_ref_types(definitions).and_then(|()| space.to_stream())
    }));
    let tokens = outcome.map_err(|_| "a schema has no Rust type; the panic above says why")?;
    syn::parse2(tokens.map_err(|error| error.to_string())?).map_err(|error| error.to_string())
}

fn payload_body(schemas: &Schemas, definition: &Definition) -> Option<Item> {
    let (name, payload_name) = (&definition.name, definition.payload_name.as_ref()?);
    let json = raw_string(&schemas.bundle(definition, &definition.schema).to_string());
    let support = quote!(::udf_payloads::support);
    Some(parse_quote! {
        impl ::udf_payloads::PayloadBody for #name {
            fn to_text(&self) -> ::std::string::String {
                #support::to_json(self)
            }
            fn from_text(text: &str) -> ::std::result::Result<Self, ::udf_payloads::PayloadError> {
                static SCHEMA: #support::Schema = #support::Schema::new(#payload_name, #json);
                SCHEMA.parse(text)
            }
        }
    })
}

/// A literal in which JSON stays readable.
fn raw_string(text: &str) -> syn::LitStr {
    let mut hashes = String::from("#");
    while text.contains(&format!("\"{hashes}")) {
        hashes.push('#');
    }
    syn::parse_str(&format!("r{hashes}\"{text}\"{hashes}"))
        .expect("the text cannot end the literal")
}

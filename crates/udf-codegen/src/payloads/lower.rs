//! Rewrites schemas so that typify makes the types that we want of them.

use std::collections::BTreeMap;

use heck::ToUpperCamelCase;
use serde_json::{Map, Value, json};
use syn::Ident;

use crate::error::{Error, InFile};
use crate::schemas::{REFERENCE_PREFIX, Schemas, walk};

/// The string formats that have a type in udf-payloads.
const FORMATS: [(&str, &str); 2] = [("uint64", "Digits"), ("password", "Secret")];

#[derive(Default)]
pub(super) struct Lowered {
    pub(super) definitions: BTreeMap<String, Value>,
    /// The paths of the definitions whose types exist already.
    pub(super) replacements: BTreeMap<String, String>,
    /// The schema behind each type name, with the names that typify makes up for a property's own type.
    named: BTreeMap<String, Value>,
}

impl Lowered {
    pub(super) fn new(schemas: &Schemas) -> Result<Self, Error> {
        let mut lowered = Self::default();
        for (_, name) in FORMATS {
            lowered.definitions.insert(format_key(name), json!({ "type": "string" }));
            lowered.replacements.insert(format_key(name), format!("::udf_payloads::{name}"));
        }
        for (key, definition) in schemas.all() {
            let mut schema = definition.schema.clone();
            walk(&mut schema, &mut lower);
            if definition.is_shared {
                lowered
                    .replacements
                    .insert(key.clone(), format!("::udf_payloads::{}", definition.name));
            } else {
                lowered.claim_names(key, &schema, true).in_file(&definition.path)?;
            }
            lowered.definitions.insert(key.clone(), schema);
        }
        Ok(lowered)
    }

    pub(super) fn schema_of(&self, name: &Ident) -> &Value {
        self.named.get(&name.to_string()).unwrap_or(&Value::Null)
    }

    /// Given two schemas for one name, typify would silently use the first for both.
    fn claim_names(
        &mut self,
        name: &str,
        schema: &Value,
        is_definition: bool,
    ) -> Result<(), String> {
        let name = name.to_upper_camel_case();
        let makes_type = ["properties", "enum", "oneOf", "minLength", "maxLength"]
            .iter()
            .any(|key| schema.get(key).is_some());
        if (is_definition || makes_type)
            && self.named.insert(name.clone(), schema.clone()).is_some()
        {
            return Err(format!(
                "two schemas make the type `{name}`; move one to `definitions` under another name"
            ));
        }
        for (property, inner) in schema["properties"].as_object().into_iter().flatten() {
            self.claim_names(&format!("{name}_{property}"), inner, false)?;
        }
        for (keyword, suffix) in [("items", "Item"), ("additionalProperties", "Value")] {
            if schema[keyword].is_object() {
                self.claim_names(&format!("{name}{suffix}"), &schema[keyword], false)?;
            }
        }
        Ok(())
    }
}

fn format_key(name: &str) -> String {
    format!("UdfFormat{name}")
}

fn lower(schema: &mut Map<String, Value>) {
    // A title would name the type. Patterns, and most string formats, would bring in other crates.
    for keyword in ["title", "pattern", "examples"] {
        schema.remove(keyword);
    }
    if schema.remove("patternProperties").is_some() {
        schema.remove("additionalProperties");
    }
    if !has_type(schema, "string") {
        return;
    }
    let format = schema.remove("format").unwrap_or_default();
    if let Some((_, name)) = FORMATS.iter().find(|(known, _)| format == *known) {
        let reference = json!(format!("{REFERENCE_PREFIX}{}", format_key(name)));
        let is_nullable = has_type(schema, "null");
        schema.retain(|keyword, _| keyword == "description" || keyword == "default");
        if is_nullable {
            schema.insert("anyOf".into(), json!([{ "$ref": reference }, { "type": "null" }]));
        } else {
            schema.insert("$ref".into(), reference);
        }
    }
}

fn has_type(schema: &Map<String, Value>, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|listed| listed == name),
        only => only.is_some_and(|only| only == name),
    }
}

//! Visits the schemas inside a schema, and nothing that only looks like one, such as an example.

use serde_json::{Map, Value};

/// Keywords that hold a schema, or an array of them.
const DIRECT: [&str; 15] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Keywords that hold schemas by name.
const NAMED: [&str; 4] = ["dependencies", "dependentSchemas", "patternProperties", "properties"];

/// Calls `visit` on `schema`, then on each schema that it still holds, at any depth.
pub(crate) fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    let Some(object) = schema.as_object_mut() else { return };
    visit(object);
    for (keyword, value) in object {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if NAMED.contains(&keyword) => {
                named.values_mut().for_each(|inner| walk(inner, visit))
            }
            Value::Array(list) if DIRECT.contains(&keyword) => {
                list.iter_mut().for_each(|inner| walk(inner, visit))
            }
            inner if DIRECT.contains(&keyword) => walk(inner, visit),
            _ => {}
        }
    }
}

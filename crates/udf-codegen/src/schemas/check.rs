//! Checks schemas against their draft, and examples against their schemas.

use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::{Definition, Schemas, walk};

pub(super) fn schema(root: &Value) -> Result<(), String> {
    jsonschema::meta::validate(root)
        .map_err(|error| format!("not a valid schema: {}", describe(&error)))
}

/// Compiles the definition as udf-payloads will, and tries the examples at every depth of it.
pub(super) fn examples(schemas: &Schemas, definition: &Definition) -> Result<(), String> {
    compile(&schemas.bundle(definition, &definition.schema))?;
    let mut with_examples = Vec::new();
    walk(&mut definition.schema.clone(), &mut |object| {
        with_examples
            .extend(object.contains_key("examples").then(|| Value::Object(object.clone())));
    });
    for schema in with_examples {
        let validator = compile(&schemas.bundle(definition, &schema))?;
        for (number, example) in (1..).zip(schema["examples"].as_array().into_iter().flatten()) {
            validator.validate(example).map_err(|error| {
                format!(
                    "example {number} in `{}` does not fit: {}",
                    definition.name,
                    describe(&error)
                )
            })?;
        }
    }
    Ok(())
}

fn compile(bundle: &Value) -> Result<Validator, String> {
    jsonschema::options()
        .with_format("uint64", |text| text.parse::<u64>().is_ok())
        .build(bundle)
        .map_err(|error| format!("not a valid schema: {}", describe(&error)))
}

fn describe(error: &ValidationError<'_>) -> String {
    match error.instance_path().as_str() {
        "" => error.to_string(),
        path => format!("at {path}, {error}"),
    }
}

//! Payloads to and from their text.

use std::str::FromStr;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

use crate::PayloadError;

/// The most array elements and object properties in one JSON payload.
///
/// A value of two bytes takes dozens once parsed, so a limit on the text alone would not bound memory.
pub const MAX_JSON_VALUES: usize = 500_000;

/// A value that travels as a named text payload.
pub trait PayloadBody: Sized {
    /// The text to send.
    fn to_text(&self) -> String;

    /// Reads the text that a peer sent.
    fn from_text(text: &str) -> Result<Self, PayloadError>;
}

/// A string travels as it is, not as JSON.
impl PayloadBody for String {
    fn to_text(&self) -> String {
        self.clone()
    }

    fn from_text(text: &str) -> Result<Self, PayloadError> {
        Ok(text.to_owned())
    }
}

/// Writes a generated type as JSON.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("generated types have string keys")
}

/// Reads an enum from a string that is one of `texts`.
pub fn one_of<'de, T: FromStr, D: Deserializer<'de>>(
    deserializer: D,
    texts: &'static [&'static str],
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map_err(|_| D::Error::unknown_variant(&text, texts))
}

/// A payload's JSON schema, which reads payloads of that kind.
#[derive(Debug)]
pub struct Schema {
    name: &'static str,
    json: &'static str,
    #[cfg(feature = "validate")]
    validator: std::sync::OnceLock<jsonschema::Validator>,
}

impl Schema {
    /// Takes the name for error messages, and a valid schema that refers to no other file.
    pub const fn new(name: &'static str, json: &'static str) -> Self {
        Self {
            name,
            json,
            #[cfg(feature = "validate")]
            validator: std::sync::OnceLock::new(),
        }
    }

    /// The schema's text.
    pub fn json(&self) -> &'static str {
        self.json
    }

    /// Reads `text` into the type that was generated from this schema.
    pub fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, PayloadError> {
        if text.len() > MAX_JSON_VALUES && count_values(text) > MAX_JSON_VALUES {
            return Err(PayloadError::too_many_values(self.name));
        }
        let mut reader = serde_json::Deserializer::from_str(text);
        let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            PayloadError::from_serde(self.name, Some(error.path()), error.inner())
        })?;
        let not_json = |error| PayloadError::from_serde(self.name, None, &error);
        reader.end().map_err(not_json)?;
        #[cfg(feature = "validate")]
        self.validate(&serde_json::from_str(text).map_err(not_json)?)?;
        Ok(value)
    }

    #[cfg(feature = "validate")]
    fn validate(&self, value: &serde_json::Value) -> Result<(), PayloadError> {
        let validator = self.validator.get_or_init(|| {
            let schema = serde_json::from_str(self.json).expect("udf-codegen wrote this JSON");
            jsonschema::validator_for(&schema).expect("udf-codegen compiled this schema")
        });
        validator.validate(value).map_err(|error| PayloadError::from_validator(self.name, &error))
    }
}

/// Counts elements and properties without storing any: each follows a comma or an opening bracket.
fn count_values(json: &str) -> usize {
    let (mut count, mut in_string) = (0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

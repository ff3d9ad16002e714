//! Properties that a schema does not name.

use std::fmt;
use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// The properties of an object that its schema does not name, kept so that they are sent on.
///
/// `Debug` shows their names alone, since nothing says which of the values are secret.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Extra(Map<String, Value>);

impl Deref for Extra {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Extra {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl fmt::Debug for Extra {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.keys()).finish()
    }
}

/// Reads an object's unknown properties, and refuses those that its schema forbids.
pub fn extra_without<'de, D: Deserializer<'de>>(
    deserializer: D,
    forbidden: &[&str],
) -> Result<Extra, D::Error> {
    let extra = Extra::deserialize(deserializer)?;
    match forbidden.iter().find(|name| extra.contains_key(**name)) {
        Some(name) => Err(D::Error::custom(format_args!("forbidden property `{name}`"))),
        None => Ok(extra),
    }
}

//! Settings and secret types, which a client adds to its own when it attaches.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Datum, RecordBatch, make_array};
use arrow_schema::{DataType, Field, Schema};

use crate::Result;
use crate::records::{SecretTypeSpec, SettingSpec};

/// Something for `SET`, or an option of `ATTACH`.
#[derive(Clone, Debug)]
pub struct Setting {
    name: String,
    description: String,
    default: ArrayRef,
}

impl Setting {
    /// The default gives the type too: `StringArray::new_scalar("zstd")`, for example. It may be NULL.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        default: impl Datum,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            default: make_array(default.get().0.to_data()),
        }
    }

    pub(super) fn spec(&self) -> Result<SettingSpec> {
        let default =
            RecordBatch::try_from_iter_with_nullable([("value", self.default.clone(), true)])?;
        Ok(SettingSpec {
            name: self.name.clone(),
            description: self.description.clone(),
            r#type: default.schema(),
            default_value: (self.default.logical_null_count() == 0).then_some(default),
        })
    }
}

/// A type for `CREATE SECRET`.
#[derive(Clone, Debug)]
pub struct SecretType {
    name: String,
    description: String,
    parameters: Vec<Field>,
}

impl SecretType {
    /// One with no parameters yet.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), parameters: Vec::new() }
    }

    /// Adds a parameter that `duckdb_secrets()` hides.
    pub fn hidden(mut self, name: &str, data_type: DataType) -> Self {
        let metadata = HashMap::from([("redact".to_owned(), "true".to_owned())]);
        self.parameters.push(Field::new(name, data_type, true).with_metadata(metadata));
        self
    }

    /// Adds a parameter that it shows.
    pub fn shown(mut self, name: &str, data_type: DataType) -> Self {
        self.parameters.push(Field::new(name, data_type, true));
        self
    }

    pub(crate) fn spec(&self) -> SecretTypeSpec {
        SecretTypeSpec {
            name: self.name.clone(),
            description: self.description.clone(),
            parameters_schema: Arc::new(Schema::new(self.parameters.clone())),
        }
    }
}

//! What a client is told about a function, and the check of a call's arguments against it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::Values;
use crate::Result;
use crate::arrays::losslessly;
use crate::catalog::DEFAULT_SCHEMA;
use crate::filter::SEMANTICS;
use crate::records::{FunctionInfo, FunctionType};

/// The name and parameters of a table function, or the name and options of a COPY format.
#[derive(Clone, Debug)]
pub struct Signature {
    pub(crate) name: String,
    pub(crate) schema: String,
    pub(crate) description: String,
    positional: Vec<Field>,
    named: Vec<Field>,
    pub(crate) has_splits: bool,
}

impl Signature {
    /// One with no parameters, in the schema `main`.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            schema: DEFAULT_SCHEMA.into(),
            description: description.into(),
            positional: Vec::new(),
            named: Vec::new(),
            has_splits: false,
        }
    }

    /// Adds a parameter that every call gives, by position.
    pub fn positional(mut self, name: &str, data_type: DataType) -> Self {
        self.positional.push(Field::new(name, data_type, true));
        self
    }

    /// Adds a parameter that a call may give as `name := value`. It is NULL otherwise.
    pub fn named(mut self, name: &str, data_type: DataType) -> Self {
        let metadata = HashMap::from([("vgi_arg".to_owned(), "named".to_owned())]);
        self.named.push(Field::new(name, data_type, true).with_metadata(metadata));
        self
    }

    /// Puts the function into another schema.
    pub fn in_schema(self, schema: impl Into<String>) -> Self {
        Self { schema: schema.into(), ..self }
    }

    /// Declares that the function's sources implement [`Source::splits`](super::Source::splits).
    pub fn with_splits(self) -> Self {
        Self { has_splits: true, ..self }
    }

    pub(crate) fn parameters(&self) -> SchemaRef {
        Arc::new(Schema::new([&self.positional[..], &self.named].concat()))
    }

    pub(crate) fn info(&self) -> FunctionInfo {
        FunctionInfo {
            name: self.name.clone(),
            schema_path: vec![self.schema.clone()],
            function_type: FunctionType::Table,
            arguments: self.parameters(),
            description: self.description.clone(),
            projection_pushdown: Some(true),
            filter_pushdown: Some(true),
            filter_semantic_profiles: vec![SEMANTICS.into()],
            // DuckDB leaves the sample out of a split's request, and does not take it itself either.
            sampling_pushdown: Some(!self.has_splits),
            supports_splits: self.has_splits,
            ..Default::default()
        }
    }

    /// The value of each parameter under its name, from the one struct in which a client sends them.
    pub(crate) fn arguments(&self, sent: &Values) -> Result<Values> {
        let mut given = HashMap::new();
        if let Some(packed) = sent.get::<Option<ArrayRef>>("args")? {
            let packed = packed.as_struct_opt().ok_or("the arguments are not a struct")?;
            given.extend(
                packed
                    .fields()
                    .iter()
                    .map(|field| field.name().clone())
                    .zip(packed.columns().iter().cloned()),
            );
        }
        let mut values = Values::default();
        let mut add = |parameter: &Field, value: ArrayRef| -> Result<()> {
            let (name, data_type) = (parameter.name(), parameter.data_type());
            let value = losslessly(&value, data_type).ok_or_else(|| {
                format!("the argument {name} of {} is not a value of {data_type}", self.name)
            })?;
            values.insert(parameter.name(), value);
            Ok(())
        };
        for (position, parameter) in self.positional.iter().enumerate() {
            let value = given.remove(&format!("positional_{position}"));
            add(
                parameter,
                value.ok_or_else(|| {
                    format!("{} needs the argument {}", self.name, parameter.name())
                })?,
            )?;
        }
        for parameter in &self.named {
            let value = given.remove(&format!("named_{}", parameter.name()));
            add(parameter, value.unwrap_or_else(|| new_null_array(parameter.data_type(), 1)))?;
        }
        match given.keys().min() {
            Some(extra) => Err(match extra.strip_prefix("named_") {
                Some(name) => format!("{} has no parameter {name:?}", self.name).into(),
                None => {
                    format!("too many arguments: {} takes {}", self.name, self.positional.len())
                        .into()
                }
            }),
            None => Ok(values),
        }
    }
}

//! Schemas, views and macros.

use std::fmt::{self, Display};

use arrow_array::RecordBatch;

use super::Tags;
use crate::Result;
use crate::records::{MacroInfo, MacroType, ViewInfo};

/// A table, view or macro.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name {
    /// The schema that holds it.
    pub schema: String,
    /// Its name there.
    pub name: String,
}

impl Name {
    /// `schema.name`
    pub fn new(schema: impl Into<String>, name: impl Into<String>) -> Self {
        Self { schema: schema.into(), name: name.into() }
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.{:?}", self.schema, self.name)
    }
}

/// The one name in a schema's path.
pub(super) fn schema_name(path: Vec<String>) -> Result<String> {
    let [name] = path.try_into().map_err(|_| super::refusal("a schema inside a schema"))?;
    Ok(name)
}

/// A schema of a catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    /// As it stands before the dot in `schema.table`.
    pub name: String,
    /// As in `COMMENT ON`.
    pub comment: Option<String>,
    /// Shown in `duckdb_schemas()`.
    pub tags: Tags,
}

impl Schema {
    /// One without comment or tags.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// A query that the client runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// Without its schema. No table there may have the same.
    pub name: String,
    /// A `SELECT` statement.
    pub query: String,
    /// As in `COMMENT ON`.
    pub comment: Option<String>,
    /// A comment for each column that has one.
    pub column_comments: Tags,
    /// Shown in `duckdb_views()`.
    pub tags: Tags,
}

impl View {
    /// One without comments or tags.
    pub fn new(name: impl Into<String>, query: impl Into<String>) -> Self {
        Self { name: name.into(), query: query.into(), ..Self::default() }
    }

    pub(super) fn info(self, schema: &str) -> ViewInfo {
        let Self { name, query, comment, column_comments, tags } = self;
        ViewInfo {
            comment,
            tags,
            name,
            schema_path: vec![schema.into()],
            definition: query,
            column_comments,
        }
    }
}

/// SQL that the client puts in the place of a call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Macro {
    /// Without its schema.
    pub name: String,
    /// Whether the body is a query for `FROM`, and not an expression.
    pub is_table: bool,
    /// The names that the body uses.
    pub parameters: Vec<String>,
    /// One row, with a column for each parameter that has a default.
    pub defaults: Option<RecordBatch>,
    /// The SQL that takes the place of a call.
    pub body: String,
    /// Shown in `duckdb_functions()`.
    pub comment: Option<String>,
    /// Shown there too.
    pub tags: Tags,
}

impl Macro {
    /// One whose body is an expression.
    pub fn scalar(name: impl Into<String>, parameters: &[&str], body: impl Into<String>) -> Self {
        let parameters = parameters.iter().map(|&parameter| parameter.into()).collect();
        Self { name: name.into(), parameters, body: body.into(), ..Self::default() }
    }

    /// One whose body is a query.
    pub fn table(name: impl Into<String>, parameters: &[&str], body: impl Into<String>) -> Self {
        Self { is_table: true, ..Self::scalar(name, parameters, body) }
    }

    pub(super) fn info(self, schema: &str) -> MacroInfo {
        MacroInfo {
            comment: self.comment,
            tags: self.tags,
            name: self.name,
            schema_path: vec![schema.into()],
            macro_type: if self.is_table { MacroType::Table } else { MacroType::Scalar },
            parameters: self.parameters,
            parameter_default_values: self.defaults,
            definition: self.body,
            arguments_schema: None,
        }
    }
}

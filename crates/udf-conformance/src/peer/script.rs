//! A script's declaration, in each form in which it travels.

use anyhow::Result;
use arrow_schema::Schema;
use serde_json::{Value, json};
use udf_wire::{DataSchema, IdEncoding, Payload};

use super::Column;

/// How a script takes and gives rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One row for each row.
    ScalarReturns,
    /// Any rows for each row.
    ScalarEmits,
    /// One row for each group.
    SetReturns,
    /// Any rows for each group.
    SetEmits,
}

impl Shape {
    /// Whether it takes groups.
    pub fn is_set(self) -> bool {
        matches!(self, Self::SetReturns | Self::SetEmits)
    }

    /// Whether it gives any number of rows.
    pub fn emits(self) -> bool {
        matches!(self, Self::ScalarEmits | Self::SetEmits)
    }

    /// The input's and the output's iteration type.
    pub(crate) fn iter_types(self) -> [&'static str; 2] {
        [self.is_set(), self.emits()]
            .map(|is_many| if is_many { "MULTIPLE" } else { "EXACTLY_ONCE" })
    }
}

/// A script, as a DB declares it.
#[derive(Clone, Debug)]
pub struct Script {
    /// Its name.
    pub name: String,
    /// Its shape.
    pub shape: Shape,
    /// Its arguments.
    pub input: Vec<Column>,
    /// Its results.
    pub output: Vec<Column>,
}

impl Script {
    /// A script of this name and signature.
    pub fn new(
        name: &str,
        shape: Shape,
        input: impl Into<Vec<Column>>,
        output: impl Into<Vec<Column>>,
    ) -> Self {
        Self { name: name.into(), shape, input: input.into(), output: output.into() }
    }

    /// The four payloads that a `Run` of it needs.
    pub fn metadata(&self) -> [Payload; 4] {
        [
            Payload::text("script_name", &*self.name),
            Payload::text("script_source", ""),
            Payload::text("call_metadata", self.call_metadata().to_string()),
            Payload::text("column_metadata", self.column_metadata().to_string()),
        ]
    }

    /// Its `call_metadata`, with just the required properties.
    pub fn call_metadata(&self) -> Value {
        let [input, output] = self.shape.iter_types();
        json!({
            "database_name": "CONFORMANCE", "database_version": "1.0", "script_schema": "KIT",
            "session_id": "1", "statement_id": 1, "node_count": 1, "node_id": 0, "vm_id": "1",
            "maximal_memory_limit": "4294967296", "single_call_mode": false,
            "input_iter_type": input, "output_iter_type": output,
        })
    }

    /// Its `column_metadata`.
    pub(crate) fn column_metadata(&self) -> Value {
        let entries =
            |columns: &[Column]| Value::from_iter(columns.iter().map(|it| it.json.clone()));
        json!({"input_columns": entries(&self.input), "output_columns": entries(&self.output)})
    }

    /// The answer to `describe` of a runner that has only this script.
    pub fn script_list(&self) -> Value {
        let ([input, output], mut entry) = (self.shape.iter_types(), self.column_metadata());
        (entry["name"], entry["description"]) = (self.name.as_str().into(), "".into());
        (entry["input_iter_type"], entry["output_iter_type"]) = (input.into(), output.into());
        json!({"scripts": [entry]})
    }

    /// Its `CREATE SCRIPT` statement.
    pub fn sql(&self) -> String {
        let list =
            |columns: &[Column]| columns.iter().map(Column::sql).collect::<Vec<_>>().join(", ");
        let result = match self.output.first().filter(|_| !self.shape.emits()) {
            Some(column) => format!("RETURNS{}", column.clone().named("").sql()),
            None => format!("EMITS ({})", list(&self.output)),
        };
        let (kind, input) = (if self.shape.is_set() { "SET" } else { "SCALAR" }, list(&self.input));
        format!("CREATE PYTHON3 {kind} SCRIPT {} ({input}) {result} AS\npass\n/\n", self.name)
    }

    /// The schema of its input, with the ids in their preferred encodings.
    pub fn input_schema(&self) -> Result<DataSchema> {
        Ok(schema_with_ids(&self.input)?.with_row_ids(IdEncoding::Ranges))
    }

    /// The schema of its output, with the ids in their preferred encodings.
    pub fn output_schema(&self) -> Result<DataSchema> {
        let rows = if self.shape.emits() { IdEncoding::Repeated } else { IdEncoding::Ranges };
        Ok(schema_with_ids(&self.output)?.with_row_ids(rows))
    }
}

fn schema_with_ids(columns: &[Column]) -> Result<DataSchema> {
    let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
    Ok(DataSchema::new(Schema::new(fields).into())?.with_group_ids(IdEncoding::Repeated))
}

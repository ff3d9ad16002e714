//! The declared columns of one direction of a `Run`, and the checks against them.

use std::fmt::Display;
use std::sync::OnceLock;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use udf_types::{Column, TextFormat, schema_of};
use udf_wire::{Batch, DataSchema, IdEncoding};

use crate::{Error, ErrorCode, Rows};

pub(crate) struct Declared {
    side: &'static str,
    columns: Vec<Column>,
    schema: SchemaRef,
    /// A schema keeps its encoded form, so each pair of id encodings is built only once.
    wire_schemas: [[OnceLock<DataSchema>; 3]; 3],
}

impl Declared {
    pub(crate) fn new(side: &'static str, columns: Vec<Column>) -> Self {
        Self { side, schema: schema_of(&columns), columns, wire_schemas: Default::default() }
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn wire_schema(
        &self,
        groups: IdEncoding,
        rows: IdEncoding,
    ) -> Result<DataSchema, Error> {
        let cached = &self.wire_schemas[groups as usize][rows as usize];
        if let Some(schema) = cached.get() {
            return Ok(schema.clone());
        }
        let schema =
            DataSchema::new(self.schema.clone())?.with_group_ids(groups).with_row_ids(rows);
        Ok(cached.get_or_init(|| schema).clone())
    }

    /// Checks the schema that the peer announces.
    pub(crate) fn check_schema(&self, schema: &DataSchema) -> Result<(), Error> {
        if schema.group_ids().is_none() || schema.row_ids().is_none() {
            return Err(self.invalid("a Run needs both group ids and row ids"));
        }
        let fields = schema.columns().fields();
        self.check_count(fields.len())?;
        let mut pairs = self.columns.iter().zip(fields);
        pairs
            .try_for_each(|(column, field)| column.check_field(field))
            .map_err(|error| self.invalid(error))
    }

    /// Checks a batch that the peer has sent under a checked schema.
    pub(crate) fn receive(&self, batch: Batch) -> Result<Rows, Error> {
        let Batch { columns, group_ids: Some(group_ids), row_ids: Some(row_ids), ends_group } =
            batch
        else {
            return Err(self.invalid("a batch has no ids"));
        };
        Ok(Rows { columns: self.admit(columns)?, group_ids, row_ids, ends_group })
    }

    /// Checks every value, and gives the columns their declared names and Arrow types.
    pub(crate) fn admit(&self, batch: RecordBatch) -> Result<RecordBatch, Error> {
        self.check_count(batch.num_columns())?;
        let (_, mut arrays, rows) = batch.into_parts();
        for ((column, field), array) in
            self.columns.iter().zip(self.schema.fields()).zip(&mut arrays)
        {
            let admitted = if array.data_type() == field.data_type() {
                column.admit(array)
            } else {
                column.convert(array, &TextFormat::default())
            };
            *array = admitted.map_err(|error| self.invalid(error))?;
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)
            .map_err(|error| self.invalid(error))
    }

    fn check_count(&self, count: usize) -> Result<(), Error> {
        let declared = self.columns.len();
        if count != declared {
            return Err(
                self.invalid(format_args!("it has {count} columns, but {declared} are declared"))
            );
        }
        Ok(())
    }

    fn invalid(&self, cause: impl Display) -> Error {
        Error::new(ErrorCode::InvalidData, format_args!("the script's {}: {cause}", self.side))
    }
}

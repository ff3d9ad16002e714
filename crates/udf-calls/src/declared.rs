//! The declared columns of one direction of a `Run`, and the checks against them.

use std::fmt::Display;
use std::sync::OnceLock;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use udf_session::Data;
use udf_types::{Column, SqlType, TextFormat, schema_of};
use udf_wire::{Batch, DataSchema, IdEncoding};

use crate::{Error, ErrorCode, Rows};

/// Padding can make a `CHAR` value 2,000 times as large, so a batch is checked in pieces that grow
/// by no more than this.
const MAX_PADDING_BYTES: usize = 8 << 20;

/// Rows whose values have yet to be checked.
#[derive(Debug)]
pub(crate) struct Unchecked {
    rows: Rows,
    checked: usize,
}

impl From<Rows> for Unchecked {
    fn from(rows: Rows) -> Self {
        Self { rows, checked: 0 }
    }
}

pub(crate) struct Declared {
    side: &'static str,
    columns: Vec<Column>,
    schema: SchemaRef,
    rows_per_piece: usize,
    /// A schema keeps its encoded form, so each pair of id encodings is built only once.
    wire_schemas: [[OnceLock<DataSchema>; 3]; 3],
}

impl Declared {
    pub(crate) fn new(side: &'static str, columns: Vec<Column>) -> Self {
        let padding = |column: &Column| match column.sql_type {
            SqlType::Char { length, .. } => length as usize,
            _ => 0,
        };
        let rows_per_piece = MAX_PADDING_BYTES
            .checked_div(columns.iter().map(padding).sum())
            .map_or(usize::MAX, |rows| rows.max(1));
        let schema = schema_of(&columns);
        Self { side, columns, schema, rows_per_piece, wire_schemas: Default::default() }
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

    fn check_schema(&self, schema: &DataSchema) -> Result<(), Error> {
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

    /// Checks the schema if it comes with `data`, and returns the rows.
    pub(crate) fn receive(&self, data: Data) -> Result<Option<Unchecked>, Error> {
        data.schema.map_or(Ok(()), |schema| self.check_schema(&schema))?;
        match data.batch {
            None => Ok(None),
            Some(Batch {
                columns,
                group_ids: Some(group_ids),
                row_ids: Some(row_ids),
                ends_group,
            }) if [group_ids.len(), row_ids.len()] == [columns.num_rows(); 2] => {
                Ok(Some(Rows { columns, group_ids, row_ids, ends_group }.into()))
            }
            Some(_) => Err(self.invalid("each row needs one group id and one row id")),
        }
    }

    /// Takes the next piece of the rows that wait, and checks it.
    pub(crate) fn admit_next(
        &self,
        waiting: &mut Option<Unchecked>,
    ) -> Result<Option<Rows>, Error> {
        let Some(Unchecked { mut rows, checked }) = waiting.take() else { return Ok(None) };
        let len = self.rows_per_piece.min(rows.len() - checked);
        if len < rows.len() {
            let piece = rows.slice(checked, len);
            let rest = Unchecked { rows, checked: checked + len };
            *waiting = (rest.checked < rest.rows.len()).then_some(rest);
            rows = piece;
        }
        Ok(Some(Rows { columns: self.admit(rows.columns)?, ..rows }))
    }

    /// Checks every value, and gives the columns their declared names and Arrow types.
    fn admit(&self, batch: RecordBatch) -> Result<RecordBatch, Error> {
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

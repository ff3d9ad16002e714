//! Parquet and Arrow.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchWriter};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnPath;
use udf_types::{Column, SqlType, TextFormat, schema_of};

use super::{Out, Writer};

/// A row group stays in memory until it is written.
const ROW_GROUP_BYTES: usize = 32 << 20;
/// A column whose distinct values outgrow their dictionary is written plain from there on. Until then each value is
/// hashed, and a dictionary takes many times its bytes in memory. All of them together get this much.
const DICTIONARIES_BYTES: usize = 2 << 20;
/// Plain numbers are short anyway.
const NUMBER_DICTIONARY_BYTES: usize = 64 << 10;

pub(super) fn arrow_file(out: Out, columns: &[Column]) -> Result<Box<dyn Writer>> {
    let schema = schema_of(columns);
    Ok(Box::new(Arrow { writer: FileWriter::try_new(out, &schema)?, schema }))
}

pub(super) fn arrow_stream(out: Out, columns: &[Column]) -> Result<Box<dyn Writer>> {
    let schema = schema_of(columns);
    Ok(Box::new(Arrow { writer: StreamWriter::try_new(out, &schema)?, schema }))
}

struct Arrow<W> {
    writer: W,
    schema: SchemaRef,
}

impl<W: RecordBatchWriter + Send> Writer for Arrow<W> {
    fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        Ok(self.writer.write(&RecordBatch::try_new(Arc::clone(&self.schema), arrays.to_vec())?)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(self.writer.close()?)
    }
}

pub(super) struct Parquet {
    writer: ArrowWriter<Out>,
    columns: Vec<Column>,
    schema: SchemaRef,
}

impl Parquet {
    pub(super) fn new(out: Out, columns: Vec<Column>) -> Result<Self> {
        let schema = Arc::new(Schema::new(columns.iter().map(stored_field).collect::<Vec<_>>()));
        let writer = ArrowWriter::try_new(out, Arc::clone(&schema), Some(properties(&schema)))?;
        Ok(Self { writer, columns, schema })
    }
}

fn properties(schema: &Schema) -> WriterProperties {
    let share = DICTIONARIES_BYTES / schema.fields().len().max(2);
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_dictionary_page_size_limit(share);
    for field in schema.fields().iter().filter(|field| field.data_type().is_primitive()) {
        let (path, limit) = (ColumnPath::from(field.name().as_str()), NUMBER_DICTIONARY_BYTES);
        properties = properties.set_column_dictionary_page_size_limit(path, limit.min(share));
    }
    properties.build()
}

/// The field in which Parquet's readers get a column's values whole.
fn stored_field(column: &Column) -> Field {
    let field = column.field();
    let data_type = match field.data_type().clone() {
        DataType::Decimal32(precision, scale) | DataType::Decimal64(precision, scale) => {
            DataType::Decimal128(precision, scale)
        }
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone)
        }
        // Parquet's own interval has no sign, and nothing finer than milliseconds.
        DataType::Interval(_) => DataType::Utf8,
        other => other,
    };
    field.with_data_type(data_type)
}

impl Writer for Parquet {
    fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let columns = self.columns.iter().zip(self.schema.fields()).zip(arrays);
        let stored = columns.map(|((column, field), array)| match column.sql_type {
            SqlType::DayToSecond { .. } => Ok(column.to_text(array, &TextFormat::default())?),
            _ => Ok(arrow_cast::cast(array, field.data_type())?),
        });
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), stored.collect::<Result<_>>()?)?;
        Ok(self.writer.write(&batch)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.writer.finish()?;
        Ok(self.writer.inner_mut().flush()?)
    }
}

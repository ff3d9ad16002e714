//! A file that is not Parquet as a table, through the reader of `udf`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use udf_datafusion::{engine_array, engine_field};
use udf_files::input::{Inferred, Selection, Source};
use udf_files::progress::Progress;
use udf_files::{InputOptions, Name};
use udf_types::{Column, Tz, parse_columns};

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct FileOptions {
    #[command(flatten)]
    input: InputOptions,
    /// The types of these columns in text files, as in 'zip CHAR(5), price DECIMAL(9,2)' [default: from their cells]
    #[arg(long, value_name = "COL TYPE, ...", value_parser = parse_columns, help_heading = "Reading the input")]
    types: Option<std::vec::Vec<Column>>,
}

pub(crate) fn unreadable(error: anyhow::Error) -> DataFusionError {
    DataFusionError::Execution(format!("{error:#}"))
}

/// Some columns of a file that is read from its start for each scan.
#[derive(Clone)]
pub(crate) struct DataFile {
    path: PathBuf,
    options: InputOptions,
    time_zone: Tz,
    selections: Vec<Selection>,
    schema: SchemaRef,
}

impl DataFile {
    /// `None` for Parquet.
    pub(crate) fn open(
        path: &Path,
        options: FileOptions,
        time_zone: Tz,
    ) -> anyhow::Result<Option<Self>> {
        let source = Source::open(Some(path), options.input.clone(), &[], Progress::default())?;
        if source.is_parquet() {
            return Ok(None);
        }
        let declared = |name: &str| {
            let mut declared = options.types.iter().flatten();
            declared.find(|it| Name::unquoted(&it.name).matches(name)).map(|it| it.sql_type)
        };
        let (mut selections, mut fields) = (Vec::new(), Vec::new());
        for Inferred { column, is_blank } in source.infer_columns(declared, time_zone)? {
            // A column without values goes with any type.
            let blank = is_blank.then(|| Field::new(&column.name, DataType::Null, true));
            fields.push(blank.unwrap_or_else(|| engine_field(&column)));
            selections.push(Selection { position: selections.len(), declared: None, column });
        }
        let schema = Arc::new(Schema::new(fields));
        Ok(Some(Self { path: path.into(), options: options.input, time_zone, selections, schema }))
    }

    fn selecting(&self, positions: &[usize]) -> Result<Self> {
        let selections = positions.iter().map(|&it| self.selections[it].clone()).collect();
        Ok(Self { selections, schema: Arc::new(self.schema.project(positions)?), ..self.clone() })
    }

    fn batches(self) -> anyhow::Result<impl Iterator<Item = Result<RecordBatch>>> {
        let source = Source::open(Some(&self.path), self.options, &[], Progress::default())?;
        Ok(source.read(self.selections, self.time_zone)?.map(move |batch| {
            let batch = batch.map_err(unreadable)?;
            let arrays = batch.columns().iter().zip(self.schema.fields());
            let arrays = arrays.map(|(array, field)| match field.data_type() {
                DataType::Null => Ok(new_null_array(&DataType::Null, array.len())),
                wanted => engine_array(array, wanted),
            });
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(
                Arc::clone(&self.schema),
                arrays.collect::<Result<_>>()?,
                &options,
            )?)
        }))
    }
}

impl std::fmt::Debug for DataFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("DataFile").field(&self.path).finish()
    }
}

#[async_trait]
impl TableProvider for DataFile {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let file = projection.map_or_else(|| Ok(self.clone()), |wanted| self.selecting(wanted))?;
        let schema = Arc::clone(&file.schema);
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(file)],
            None,
            [],
            false,
            limit,
        )?))
    }
}

impl PartitionStream for DataFile {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&self.schema), 2);
        let (file, sender) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || {
            for batch in file.batches().map_err(unreadable)? {
                if sender.blocking_send(Ok(batch?)).is_err() {
                    break;
                }
            }
            Ok(())
        });
        stream.build()
    }
}

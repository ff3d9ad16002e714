//! Runs statements, and shows their results.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{Field, UInt64Type};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use futures_util::TryStreamExt;
use udf_datafusion::{Scripts, root_cause, split_statements};
use udf_files::progress::Counter;
use udf_files::terminal::{self, counted};
use udf_files::{OutputOptions, output};
use udf_types::{Column, SqlType, TextFormat};

use crate::Args;
use crate::files::Files;

pub(crate) struct Shell {
    scripts: Scripts,
    files: Arc<Files>,
    output: OutputOptions,
    has_written_file: bool,
}

impl Shell {
    pub(crate) fn new(args: &Args) -> Result<Self> {
        let time_zone = args.output.time_zone;
        let mut config = SessionConfig::new()
            .with_default_catalog_and_schema("DB", "PUBLIC")
            .with_information_schema(true);
        config.options_mut().set("datafusion.execution.time_zone", &time_zone.to_string())?;
        if let Some(partitions) = args.partitions {
            config = config.with_target_partitions(partitions.get());
        }
        let pool = Arc::new(FairSpillPool::new((args.memory_limit as usize) << 20));
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc()?;
        let context = SessionContext::new_with_config_rt(config, runtime);
        let files = Arc::new(Files::new(args.files.clone(), time_zone, context.state()));
        let scripts = Scripts::builder()
            .languages(args.runners.languages()?)
            .files(Arc::clone(&files) as _)
            .on_log(terminal::log)
            .install(&context)?;
        Ok(Self { scripts, files, output: args.output.clone(), has_written_file: false })
    }

    pub(crate) fn holds_password(&self, text: &str) -> bool {
        self.scripts.redact(text) != text
    }

    /// Stops at the first statement that fails.
    pub(crate) async fn run_all(&mut self, text: &str, file: Option<&str>) -> Result<()> {
        for statement in split_statements(text) {
            let outcome = self.run(statement.text).await.map_err(|error| self.plain(error));
            match file {
                Some(file) => {
                    outcome.context(format!("{file}, the statement at line {}", statement.line))
                }
                None => outcome,
            }?;
        }
        Ok(())
    }

    pub(crate) async fn close(&self) -> Result<()> {
        self.scripts.stop_runners().await.map_err(|error| self.plain(error.into()))
    }

    fn plain(&self, error: Error) -> Error {
        let Some(cause) = error.downcast_ref::<DataFusionError>() else { return error };
        let advice = match cause.find_root() {
            DataFusionError::ResourcesExhausted(_) => {
                "\nraise --memory-limit, or lower --partitions"
            }
            other if other.message().ends_with(" for Null") => {
                "\na file's column without any value has no type; give it one with --types"
            }
            _ => "",
        };
        anyhow!("{}{advice}", self.scripts.redact(root_cause(cause).message()))
    }

    async fn run(&mut self, sql: &str) -> Result<()> {
        self.files.take_opened();
        let frame = self.scripts.sql(sql).await?;
        match frame.logical_plan() {
            LogicalPlan::Dml(_) | LogicalPlan::Copy(_) => report_count(&frame.collect().await?),
            LogicalPlan::Explain(_) | LogicalPlan::Analyze(_)
                if self.output.is_terminal_table() =>
            {
                output::print(plans(&frame.collect().await?)?).await?;
            }
            _ if frame.schema().fields().is_empty() => drop(frame.collect().await?),
            _ => self.write(frame).await?,
        }
        Ok(())
    }

    async fn write(&mut self, frame: DataFrame) -> Result<()> {
        ensure!(
            !self.has_written_file,
            "-o takes one result, and this is the second; use COPY ... TO"
        );
        let (destination, sink) = self.output.open(None).await?;
        self.files.take_opened().iter().try_for_each(|input| destination.check_spares(input))?;
        let columns = frame.schema().fields().iter().map(|field| shown_column(field));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let (rows, writing) = sink.start(columns.clone(), Counter::default());
        let reading = async {
            let mut batches = frame.execute_stream().await?;
            while let Some(batch) = batches.try_next().await? {
                let arrays = columns.iter().zip(batch.columns());
                rows.send(arrays.map(|(it, array)| shown(it, array)).collect::<Result<_>>()?).await;
            }
            rows.finish().await;
            Ok(())
        };
        tokio::try_join!(reading, writing)?;
        self.has_written_file = destination.is_new_file();
        destination.commit()
    }
}

/// Tells a person how many rows a statement has changed. It is no result, so a pipe gets nothing.
fn report_count(batches: &[RecordBatch]) {
    let counts = batches.iter().filter_map(|it| it.column(0).as_primitive_opt::<UInt64Type>());
    if io::stderr().is_terminal() {
        eprintln!("({} affected)", counted(counts.flatten().flatten().sum(), "row"));
    }
}

/// Each plan under its name, since a table would show its lines as one.
fn plans(batches: &[RecordBatch]) -> Result<String> {
    let mut text = String::new();
    for batch in batches {
        let columns = batch.columns().iter().map(as_text).collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            text.extend(columns.iter().flat_map(|column| [column.value(row).trim_end(), "\n"]));
        }
    }
    Ok(text)
}

fn shown_column(field: &Field) -> Result<Column> {
    if field.data_type().is_nested() {
        return Ok(Column::new(field.name(), SqlType::TEXT));
    }
    Ok(Column::for_field(field)?)
}

/// Exasol has no lists, structs or bytes, so they are shown as text, the bytes in hexadecimal.
fn shown(column: &Column, array: &ArrayRef) -> Result<ArrayRef> {
    let is_bytes = array.data_type().is_binary() && column.sql_type == SqlType::TEXT;
    if array.data_type().is_nested() || is_bytes {
        return Ok(Arc::new(as_text(array)?));
    }
    Ok(column.convert(array, &TextFormat::default())?)
}

fn as_text(array: &ArrayRef) -> Result<StringArray> {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL"))?;
    let cell = |row| array.is_valid(row).then(|| formatter.value(row).to_string());
    Ok((0..array.len()).map(cell).collect())
}

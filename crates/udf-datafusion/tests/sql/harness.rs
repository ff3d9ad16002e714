//! A session with real runners, as a database for sqllogictest.

use std::path::Path;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::{SessionConfig, SessionContext};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType};
use udf_datafusion::{Languages, RunnerCommand, Scripts, ScriptsBuilder, split_statements};

use crate::test_runner;

pub(crate) const UDF_SQL: &str = env!("CARGO_BIN_EXE_udf-sql");

/// `RUST` is the example runner, and `TEST` has the scripts of [`test_runner`].
pub(crate) fn builder() -> ScriptsBuilder {
    let examples = RunnerCommand::new(UDF_SQL).arg("serve");
    let languages =
        Languages::default().with("RUST", examples).with("TEST", test_runner::endpoint());
    Scripts::builder().languages(languages)
}

#[derive(Clone)]
pub(crate) struct Session {
    pub context: SessionContext,
    pub scripts: Scripts,
}

impl Session {
    /// It has three partitions on any machine, and the schema `PUBLIC`.
    pub(crate) fn new() -> Self {
        let config = SessionConfig::new().with_target_partitions(3).with_information_schema(true);
        Self::with(
            builder(),
            SessionContext::new_with_config(config.with_default_catalog_and_schema("DB", "PUBLIC")),
        )
    }

    pub(crate) fn with(builder: ScriptsBuilder, context: SessionContext) -> Self {
        Self { scripts: builder.install(&context).unwrap(), context }
    }

    /// Runs a file under `tests/sql/slt`, and opens `PUBLIC` again.
    pub(crate) async fn load(self, file: &str) -> Self {
        let text = std::fs::read_to_string(logic_files().join(file)).unwrap();
        self.rows(&format!("{text}\nOPEN SCHEMA public")).await.unwrap();
        self
    }

    /// Runs statements, and gives the cells of the last one's result.
    pub(crate) async fn rows(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        let mut batches = Vec::new();
        for statement in split_statements(sql) {
            batches = self.scripts.sql(statement.text).await?.collect().await?;
        }
        Ok(batches.iter().flat_map(cells).collect())
    }

    /// The same, with a line for each row.
    pub(crate) async fn text(&self, sql: &str) -> String {
        let rows = self.rows(sql).await.unwrap();
        rows.iter().map(|row| row.join(" ")).collect::<Vec<_>>().join("\n")
    }

    pub(crate) async fn error(&self, sql: &str) -> String {
        self.rows(sql).await.unwrap_err().to_string()
    }
}

pub(crate) fn logic_files() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sql/slt"))
}

fn cells(batch: &RecordBatch) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL").with_timestamp_format(Some("%F %T%.f"));
    let columns = batch.columns().iter().map(|it| ArrayFormatter::try_new(it, &options).unwrap());
    let columns: Vec<_> = columns.collect();
    let cell = |text: String| if text.is_empty() { "(empty)".into() } else { text };
    let row = |row| columns.iter().map(|column| cell(column.value(row).to_string())).collect();
    (0..batch.num_rows()).map(row).collect()
}

#[async_trait]
impl AsyncDB for Session {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        let rows = self.rows(sql).await?;
        Ok(DBOutput::Rows {
            types: vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)],
            rows,
        })
    }

    async fn shutdown(&mut self) {}
}

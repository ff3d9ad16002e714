//! A DB for tests, and tables written as text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, StringArray};
use futures_util::{TryStreamExt, stream};
use tokio::net::{UnixListener, UnixStream};
use udf_calls::db::{Callbacks, Input, Output, RunStream};
use udf_calls::types::{Column, CreateScript, TextFormat, schema_of};
use udf_calls::{CallExt, Client, Config, Error, ErrorCode, Metadata};
use udf_host::{RunnerCommand, RunnerProcess};

pub(crate) struct Db {
    pub client: Client,
    pub runner: RunnerProcess,
}

impl Db {
    pub(crate) async fn start() -> Self {
        Self::start_with("", Config::default(), Callbacks::new()).await
    }

    pub(crate) async fn granting(callbacks: Callbacks) -> Self {
        Self::start_with("", Config::default(), callbacks).await
    }

    pub(crate) async fn start_with(variant: &str, config: Config, callbacks: Callbacks) -> Self {
        let command =
            RunnerCommand::new(env!("CARGO_BIN_EXE_udf-test-runner")).env("VARIANT", variant);
        let runner = command.spawn().await.unwrap();
        Self { client: runner.connect_with(config, callbacks).await.unwrap(), runner }
    }

    pub(crate) fn stream<I>(&self, script: &Metadata, input: I) -> RunStream
    where
        I: IntoIterator<Item: Into<Input> + 'static, IntoIter: Send + 'static>,
    {
        self.client.run(script, stream::iter(input.into_iter().map(Ok)))
    }

    /// The output as [`lines`].
    pub(crate) async fn collect<I>(&self, script: &Metadata, input: I) -> Result<Vec<String>, Error>
    where
        I: IntoIterator<Item: Into<Input> + 'static, IntoIter: Send + 'static>,
    {
        let output: Vec<_> = self.stream(script, input).try_collect().await?;
        Ok(output.iter().flat_map(|output| lines(script, output)).collect())
    }

    /// Runs a script over one batch, with `|` between the cells of a row.
    pub(crate) async fn run(&self, declaration: &str, rows: &[&str]) -> Result<Vec<String>, Error> {
        let script = declare(declaration);
        self.collect(&script, [table(script.input(), rows)]).await
    }

    pub(crate) async fn rows(&self, declaration: &str, rows: &[&str]) -> Vec<String> {
        self.run(declaration, rows).await.unwrap()
    }

    /// The most memory that the runner has had, in MiB.
    pub(crate) fn peak_memory(&self) -> u64 {
        crate::memory::peak_bytes(self.runner.id()) >> 20
    }
}

/// From text such as `SCALAR add(a DOUBLE, b DOUBLE) RETURNS DOUBLE`.
pub(crate) fn declare(declaration: &str) -> Metadata {
    let (input, rest) = declaration.split_once(' ').unwrap();
    let statement: CreateScript =
        format!("CREATE RUST {input} SCRIPT {rest} AS\n").parse().unwrap();
    let signature = statement.signature().unwrap();
    Metadata::builder(rest.split_once('(').unwrap().0, signature.shape)
        .input(signature.input.fixed().unwrap().to_vec())
        .output(signature.output.fixed().unwrap().to_vec())
        .build()
}

pub(crate) fn table(columns: &[Column], rows: &[&str]) -> RecordBatch {
    let array = |(index, column): (usize, &Column)| {
        let cells = rows.iter().map(|row| row.split('|').nth(index).filter(|cell| *cell != "NULL"));
        column
            .convert(&(Arc::new(cells.collect::<StringArray>()) as _), &TextFormat::default())
            .unwrap()
    };
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    RecordBatch::try_new_with_options(
        schema_of(columns),
        columns.iter().enumerate().map(array).collect(),
        &options,
    )
    .unwrap()
}

pub(crate) fn batch(array: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(array) as ArrayRef)]).unwrap()
}

pub(crate) fn integers(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    batch(Int64Array::from_iter_values(values))
}

/// Each row's keys or pass-through cells, and then its results.
pub(crate) fn lines(script: &Metadata, output: &Output) -> Vec<String> {
    let beside = output.group_keys.iter().chain(&output.pass_through);
    let fields = beside.clone().flat_map(|batch| batch.schema_ref().fields().iter());
    let columns = fields
        .map(|field| Column::for_field(field).unwrap())
        .chain(script.output().iter().cloned());
    let arrays = beside.chain([&output.columns]).flat_map(RecordBatch::columns);
    let texts: Vec<_> = columns
        .zip(arrays)
        .map(|(column, array)| column.to_text(array, &TextFormat::default()).unwrap())
        .collect();
    let mut cells: Vec<_> = texts.iter().map(|text| text.as_string::<i32>().iter()).collect();
    let mut line = || {
        cells
            .iter_mut()
            .map(|cell| cell.next().unwrap().unwrap_or("NULL"))
            .collect::<Vec<_>>()
            .join("|")
    };
    (0..output.columns.num_rows()).map(|_| line()).collect()
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, Error>,
    code: ErrorCode,
    words: &str,
) {
    let error = outcome.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    assert!(error.message().contains(words), "{error}");
}

/// Where scripts stop until the test lets them on.
pub(crate) struct Gate {
    listener: UnixListener,
    pub path: String,
    _folder: tempfile::TempDir,
}

impl Gate {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("gate").to_str().unwrap().to_owned();
        Self { listener: UnixListener::bind(&path).unwrap(), path, _folder: folder }
    }

    /// Drives `call` until its script has arrived. Dropping the stream lets the script on.
    pub(crate) async fn arrival<F: Future<Output: std::fmt::Debug> + Unpin>(
        &self,
        call: &mut F,
    ) -> UnixStream {
        tokio::select! {
            accepted = self.listener.accept() => accepted.unwrap().0,
            outcome = call => panic!("the call ended before the gate: {outcome:?}"),
        }
    }
}

pub(crate) const ADD: &str = "SCALAR add(a DOUBLE, b DOUBLE) RETURNS DOUBLE";
pub(crate) const BLOCKED: &str = "SCALAR blocked(gate VARCHAR(999)) RETURNS INT";
pub(crate) const TOTAL: &str = "SET total(x INT) RETURNS BIGINT";

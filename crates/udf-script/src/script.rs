//! The traits that a script implements.

use arrow_array::RecordBatch;
use udf_payloads::{ExportSpecification, ImportSpecification, ScriptArguments};
use udf_types::{Column, Signature};

use crate::{Context, Error, ErrorKind, Exchange, Result};

/// A user-defined function. One value serves every call, each on a thread that it may block.
#[allow(unused_variables)]
pub trait Script: Send + Sync + 'static {
    /// The name, which matches as a SQL identifier does.
    fn name(&self) -> &str;

    /// What the script does, for people who list it.
    fn description(&self) -> &str {
        ""
    }

    /// The shape, and the columns to declare it with. `None` for a script that takes no rows.
    fn signature(&self) -> Option<&Signature>;

    /// Which of the signature's columns hold a [`LargeValue`](crate::LargeValue).
    fn large_columns(&self) -> LargeColumns<'_> {
        LargeColumns::default()
    }

    /// Whether [`Self::run`] may [rewind](Exchange::rewind), so that the host has to keep each group.
    fn rewinds(&self) -> bool {
        false
    }

    /// Reads all input and emits all output. The call has the signature's shape, but its columns are the DB's.
    ///
    /// It refuses columns that it cannot take before it asks for input, so a run without input checks a call.
    /// A host calls it through [`run_to_end`](crate::run_to_end).
    fn run(&self, cx: &Context<'_>, exchange: &mut dyn Exchange) -> Result<()> {
        Err(unsupported(RUN))
    }

    /// For a `SET ... RETURNS` script whose partial results can be merged, an accumulator without groups.
    fn accumulator(&self) -> Option<Box<dyn Accumulator>> {
        None
    }

    /// The output columns for a query that names none.
    fn default_output_columns(&self, cx: &Context<'_>) -> Result<Vec<Column>> {
        declared_output(self.signature())
    }

    /// Answers a virtual schema's request.
    fn adapter_call(&self, cx: &Context<'_>, request: &str) -> Result<String> {
        Err(unsupported(ADAPT))
    }

    /// The query that carries out `IMPORT FROM SCRIPT`.
    fn import_sql(&self, cx: &Context<'_>, import: &ImportSpecification) -> Result<String> {
        Err(unsupported(IMPORT))
    }

    /// The query that carries out `EXPORT INTO SCRIPT`.
    fn export_sql(&self, cx: &Context<'_>, export: &ExportSpecification) -> Result<String> {
        Err(unsupported(EXPORT))
    }

    /// Runs once, for `EXECUTE SCRIPT`. What it sends to `table`, if anything, is the result.
    fn execute(
        &self,
        cx: &Context<'_>,
        arguments: &ScriptArguments,
        table: &mut dyn Table,
    ) -> Result<()> {
        Err(unsupported(EXECUTE))
    }

    /// Releases what the script keeps between calls.
    ///
    /// No code of the asking connection's calls is running, but that of other connections may be.
    fn cleanup(&self) -> Result<()> {
        Ok(())
    }
}

/// Positions of columns whose cells are handles of large values.
#[derive(Clone, Copy, Debug, Default)]
pub struct LargeColumns<'a> {
    /// Among the arguments.
    pub input: &'a [usize],
    /// Among the results.
    pub output: &'a [usize],
}

/// The result of [`Script::execute`].
pub trait Table {
    /// Adds rows, with the schema of the first. It blocks while the DB takes no more.
    fn send(&mut self, rows: RecordBatch) -> Result<()>;
}

pub(crate) fn declared_output(signature: Option<&Signature>) -> Result<Vec<Column>> {
    let columns = signature.and_then(|signature| signature.output.fixed());
    columns.map(<[_]>::to_vec).ok_or_else(|| unsupported("have default output columns"))
}

pub(crate) const RUN: &str = "take rows";
pub(crate) const ADAPT: &str = "serve as a virtual schema's adapter";
pub(crate) const IMPORT: &str = "generate SQL for IMPORT";
pub(crate) const EXPORT: &str = "generate SQL for EXPORT";
pub(crate) const EXECUTE: &str = "run with EXECUTE SCRIPT";

pub(crate) fn unsupported(action: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the script does not {action}"))
}

/// The states of an aggregate, for engines that spread a group's rows over threads or processes.
///
/// The engine chooses each group's number. A group that has seen nothing has the empty state.
pub trait Accumulator: Send {
    /// Adds each row of `batch` to the group at its position in `groups`.
    fn update(&mut self, cx: &Context<'_>, batch: &RecordBatch, groups: &[u64]) -> Result<()>;

    /// A group's state, as bytes that any process of the same program can merge.
    fn save(&self, group: u64) -> Result<Vec<u8>>;

    /// Adds a saved state to a group, as if its rows came after the group's own.
    fn merge(&mut self, group: u64, saved: &[u8]) -> Result<()>;

    /// A result row for each of `groups`. Their states stay.
    fn finish(&mut self, cx: &Context<'_>, groups: &[u64]) -> Result<Vec<RecordBatch>>;

    /// Frees a group's state.
    fn discard(&mut self, group: u64);
}

/// A [`Script`], or a function that makes one, as the macros write it. `Via` only tells the two apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a script",
    note = "put `#[scalar]`, `#[set]` or `#[batch]` on the function, or implement `Script`"
)]
pub trait IntoScript<Via> {
    /// The script.
    fn into_script(self) -> impl Script;
}

impl<S: Script> IntoScript<()> for S {
    fn into_script(self) -> impl Script {
        self
    }
}

impl<F: FnOnce() -> S, S: Script> IntoScript<fn() -> S> for F {
    fn into_script(self) -> impl Script {
        self()
    }
}

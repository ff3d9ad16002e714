//! A script put together from functions.

use udf_payloads::{ExportSpecification, ImportSpecification, ScriptArguments};
use udf_types::{Column, Signature};

use crate::script::{ADAPT, EXECUTE, EXPORT, IMPORT, RUN, declared_output, unsupported};
use crate::{Accumulator, Context, Exchange, LargeColumns, Result, Script, Table};

type Run = dyn Fn(&Context<'_>, &mut dyn Exchange) -> Result<()> + Send + Sync;
type DefaultColumns = dyn Fn(&Context<'_>) -> Result<Vec<Column>> + Send + Sync;
type Answer<Request> = dyn Fn(&Context<'_>, &Request) -> Result<String> + Send + Sync;
type Execute = dyn Fn(&Context<'_>, &ScriptArguments, &mut dyn Table) -> Result<()> + Send + Sync;
type Cleanup = dyn Fn() -> Result<()> + Send + Sync;

/// A [`Script`] with a function for each operation that it offers. The macros make these.
#[derive(Default)]
#[must_use]
pub struct Definition {
    name: String,
    description: String,
    run: Option<(Signature, Box<Run>)>,
    large_input: Vec<usize>,
    large_output: Vec<usize>,
    rewinds: bool,
    accumulator: Option<fn() -> Box<dyn Accumulator>>,
    default_output_columns: Option<Box<DefaultColumns>>,
    adapter_call: Option<Box<Answer<str>>>,
    import_sql: Option<Box<Answer<ImportSpecification>>>,
    export_sql: Option<Box<Answer<ExportSpecification>>>,
    execute: Option<Box<Execute>>,
    cleanup: Option<Box<Cleanup>>,
}

impl Definition {
    /// A script that offers nothing yet.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), ..Self::default() }
    }

    /// Offers [`Script::run`].
    pub fn on_run(
        self,
        signature: Signature,
        run: impl Fn(&Context<'_>, &mut dyn Exchange) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { run: Some((signature, Box::new(run))), ..self }
    }

    /// Declares the positions of the [large columns](Script::large_columns).
    pub fn with_large_columns(self, input: Vec<usize>, output: Vec<usize>) -> Self {
        Self { large_input: input, large_output: output, ..self }
    }

    /// Declares that the script [rewinds](Script::rewinds).
    pub fn rewinding(self) -> Self {
        Self { rewinds: true, ..self }
    }

    /// Offers [`Script::accumulator`].
    pub fn with_accumulator(self, new: fn() -> Box<dyn Accumulator>) -> Self {
        Self { accumulator: Some(new), ..self }
    }

    /// Offers [`Script::default_output_columns`].
    pub fn on_default_output_columns(
        self,
        hook: impl Fn(&Context<'_>) -> Result<Vec<Column>> + Send + Sync + 'static,
    ) -> Self {
        Self { default_output_columns: Some(Box::new(hook)), ..self }
    }

    /// Offers [`Script::adapter_call`].
    pub fn on_adapter_call(
        self,
        hook: impl Fn(&Context<'_>, &str) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        Self { adapter_call: Some(Box::new(hook)), ..self }
    }

    /// Offers [`Script::import_sql`].
    pub fn on_import_sql(
        self,
        hook: impl Fn(&Context<'_>, &ImportSpecification) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        Self { import_sql: Some(Box::new(hook)), ..self }
    }

    /// Offers [`Script::export_sql`].
    pub fn on_export_sql(
        self,
        hook: impl Fn(&Context<'_>, &ExportSpecification) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        Self { export_sql: Some(Box::new(hook)), ..self }
    }

    /// Offers [`Script::execute`].
    pub fn on_execute(
        self,
        hook: impl Fn(&Context<'_>, &ScriptArguments, &mut dyn Table) -> Result<()>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { execute: Some(Box::new(hook)), ..self }
    }

    /// Offers [`Script::cleanup`].
    pub fn on_cleanup(self, hook: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self { cleanup: Some(Box::new(hook)), ..self }
    }
}

impl Script for Definition {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn signature(&self) -> Option<&Signature> {
        self.run.as_ref().map(|(signature, _)| signature)
    }

    fn large_columns(&self) -> LargeColumns<'_> {
        LargeColumns { input: &self.large_input, output: &self.large_output }
    }

    fn rewinds(&self) -> bool {
        self.rewinds
    }

    fn run(&self, cx: &Context<'_>, exchange: &mut dyn Exchange) -> Result<()> {
        let (_, run) = self.run.as_ref().ok_or_else(|| unsupported(RUN))?;
        run(cx, exchange)
    }

    fn accumulator(&self) -> Option<Box<dyn Accumulator>> {
        self.accumulator.map(|new| new())
    }

    fn default_output_columns(&self, cx: &Context<'_>) -> Result<Vec<Column>> {
        let hook = self.default_output_columns.as_ref();
        hook.map_or_else(|| declared_output(self.signature()), |hook| hook(cx))
    }

    fn adapter_call(&self, cx: &Context<'_>, request: &str) -> Result<String> {
        self.adapter_call.as_ref().ok_or_else(|| unsupported(ADAPT))?(cx, request)
    }

    fn import_sql(&self, cx: &Context<'_>, import: &ImportSpecification) -> Result<String> {
        self.import_sql.as_ref().ok_or_else(|| unsupported(IMPORT))?(cx, import)
    }

    fn export_sql(&self, cx: &Context<'_>, export: &ExportSpecification) -> Result<String> {
        self.export_sql.as_ref().ok_or_else(|| unsupported(EXPORT))?(cx, export)
    }

    fn execute(
        &self,
        cx: &Context<'_>,
        arguments: &ScriptArguments,
        table: &mut dyn Table,
    ) -> Result<()> {
        self.execute.as_ref().ok_or_else(|| unsupported(EXECUTE))?(cx, arguments, table)
    }

    fn cleanup(&self) -> Result<()> {
        self.cleanup.as_ref().map_or(Ok(()), |hook| hook())
    }
}

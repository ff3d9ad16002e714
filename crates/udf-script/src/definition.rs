//! A script put together from functions.

use udf_types::{Column, Signature};

use crate::script::{declared_output, unsupported};
use crate::{Accumulator, Context, Exchange, Result, Script};

type Run = dyn Fn(&Context<'_>, &mut dyn Exchange) -> Result<()> + Send + Sync;
type DefaultColumns = dyn Fn(&Context<'_>) -> Result<Vec<Column>> + Send + Sync;

/// A [`Script`] with a function for each operation that it offers. The macros make these.
#[derive(Default)]
#[must_use]
pub struct Definition {
    name: String,
    description: String,
    run: Option<(Signature, Box<Run>)>,
    rewinds: bool,
    accumulator: Option<fn() -> Box<dyn Accumulator>>,
    default_output_columns: Option<Box<DefaultColumns>>,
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

    fn rewinds(&self) -> bool {
        self.rewinds
    }

    fn run(&self, cx: &Context<'_>, exchange: &mut dyn Exchange) -> Result<()> {
        let (_, run) = self.run.as_ref().ok_or_else(|| unsupported("take rows"))?;
        run(cx, exchange)
    }

    fn accumulator(&self) -> Option<Box<dyn Accumulator>> {
        self.accumulator.map(|new| new())
    }

    fn default_output_columns(&self, cx: &Context<'_>) -> Result<Vec<Column>> {
        let hook = self.default_output_columns.as_ref();
        hook.map_or_else(|| declared_output(self.signature()), |hook| hook(cx))
    }
}

//! Keeps a script from giving a short result as a whole one.

use crate::{Context, Emitted, Exchange, InputBatch, Result, Script};

/// [Runs](Script::run) a script as a host must: it fails if the script has ignored an error of the
/// exchange, or has returned before the end of its input.
pub fn run_to_end(
    script: &dyn Script,
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
) -> Result<()> {
    let mut guard = Guard { exchange, failure: Ok(()) };
    script.run(cx, &mut guard)?;
    match guard.next_batch()? {
        None => Ok(()),
        Some(_) => Err("the script returned before the end of its input".into()),
    }
}

/// After an error, every step gives that error.
struct Guard<'a> {
    exchange: &'a mut dyn Exchange,
    failure: Result<()>,
}

impl Guard<'_> {
    fn step<T>(&mut self, step: impl FnOnce(&mut dyn Exchange) -> Result<T>) -> Result<T> {
        self.failure.clone()?;
        step(self.exchange).inspect_err(|error| self.failure = Err(error.clone()))
    }
}

impl Exchange for Guard<'_> {
    fn next_batch(&mut self) -> Result<Option<InputBatch>> {
        self.step(|exchange| exchange.next_batch())
    }

    fn continue_group(&mut self) -> Result<Option<InputBatch>> {
        self.step(|exchange| exchange.continue_group())
    }

    fn rewind(&mut self) -> Result<InputBatch> {
        self.step(|exchange| exchange.rewind())
    }

    fn emit(&mut self, output: Emitted<'_>) -> Result<()> {
        self.step(|exchange| exchange.emit(output))
    }
}

//! Which runner serves the scripts of each language.

use std::collections::BTreeMap;

use crate::{Error, ErrorCode, RunnerCommand, RunnerSource};

const PYTHON_ADVICE: &str = "PYTHON3 scripts need udf-python on PATH: in the Python environment \
    that holds their packages, run `pip install ./crates/udf-python` from this project's source";

/// The runner for each language of `CREATE SCRIPT`, in any letter case.
///
/// By default it knows only `PYTHON3`, whose runner is the `udf-python` on `PATH`.
#[derive(Clone, Debug)]
pub struct Languages(BTreeMap<String, RunnerSource>);

impl Default for Languages {
    fn default() -> Self {
        let python = RunnerCommand::new("udf-python").advice_if_missing(PYTHON_ADVICE);
        Self(BTreeMap::new()).with("PYTHON3", python)
    }
}

impl Languages {
    /// Adds a language, or replaces its runner.
    #[must_use]
    pub fn with(mut self, language: &str, source: impl Into<RunnerSource>) -> Self {
        self.0.insert(language.to_uppercase(), source.into());
        self
    }

    /// The runner of a language, or an error that lists the languages with one.
    pub fn get(&self, language: &str) -> Result<&RunnerSource, Error> {
        self.0.get(&language.to_uppercase()).ok_or_else(|| {
            let known = self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let message = format!("no runner serves the language {language:?}, only {known}");
            Error::new(ErrorCode::NotFound, message)
        })
    }
}

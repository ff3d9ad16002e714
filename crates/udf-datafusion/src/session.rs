//! Scripts in a `SessionContext`.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::SystemTime;

use datafusion::catalog::UrlTableFactory;
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::{DataFrame, SessionContext};
use udf_host::Languages;

use crate::error::{coded, invalid, root_cause};
use crate::large_values::Values;
use crate::runners::Runners;
use crate::scope::{Engine, Grants, Logger, Scope};
use crate::secrets::Secrets;
use crate::types::DeclaredTypes;
use crate::{calls, statements};

/// The scripts, connections and runners of one [`SessionContext`]. Clones share them.
///
/// Runners start when a query needs them, and stay for the next. They end with the context.
#[derive(Clone)]
pub struct Scripts {
    context: SessionContext,
    engine: Arc<Engine>,
    grants: Grants,
}

/// Collects the settings of [`Scripts`].
#[must_use]
pub struct ScriptsBuilder {
    languages: Languages,
    files: Option<Arc<dyn UrlTableFactory>>,
    logger: Option<Logger>,
    max_nesting: usize,
    max_runners: Option<usize>,
}

impl Scripts {
    /// Starts with the language `PYTHON3` alone.
    pub fn builder() -> ScriptsBuilder {
        ScriptsBuilder {
            languages: Languages::default(),
            files: None,
            logger: None,
            max_nesting: 8,
            max_runners: None,
        }
    }

    /// Plans one statement, which may be one of Exasol's. [`split_statements`](crate::split_statements) takes a file apart.
    ///
    /// As with [`SessionContext::sql`], a definition takes effect at once, and all else, `INSERT`,
    /// `IMPORT` and `EXPORT` too, when the frame is executed. Dropping its stream cancels the scripts.
    pub async fn sql(&self, sql: &str) -> Result<DataFrame> {
        let root = Scope::of(&self.context.copied_config())?;
        let statement_id = self.engine.statements.fetch_add(1, Ordering::Relaxed);
        let (grants, _values) = (self.grants, Some(self.engine.values.hold()));
        let scope = Arc::new(Scope { grants, statement_id, _values, ..Scope::clone(&root) });
        statements::run(&scope, Some(&self.context), sql, &[]).await.map_err(|error| {
            if !self.engine.secrets.occur_in(&error.to_string()) {
                return error;
            }
            let cause = root_cause(&error);
            coded(cause.code(), self.redact(cause.message()))
        })
    }

    /// The same session, for statements that may only read its tables. The queries of the scripts
    /// that they call may do no more. Those scripts still get the session's connections.
    #[must_use]
    pub fn read_only(&self) -> Self {
        Self { grants: Grants::READ_ONLY, ..self.clone() }
    }

    /// Masks every password that a statement of this session has held.
    pub fn redact(&self, text: &str) -> String {
        self.engine.secrets.redact(text)
    }

    /// Asks the idle runners to stop, and waits for them. Otherwise they are killed in the end.
    pub async fn stop_runners(&self) -> Result<()> {
        let stopped = self.engine.runners.stop_idle().await;
        stopped.map_err(|error| coded(error.code(), self.redact(error.message())))
    }
}

impl ScriptsBuilder {
    /// Sets the runner of each language.
    pub fn languages(self, languages: Languages) -> Self {
        Self { languages, ..self }
    }

    /// Lets statements read the table that `files` makes of a path, as in `FROM 'sales.csv'`.
    pub fn files(self, files: Arc<dyn UrlTableFactory>) -> Self {
        Self { files: Some(files), ..self }
    }

    /// Gives `logger` a script's name and what it has printed, which is otherwise dropped.
    ///
    /// The text is the script's own, so escape it for a terminal. `logger` must not block.
    pub fn on_log(self, logger: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        Self { logger: Some(Box::new(logger)), ..self }
    }

    /// Sets how deeply the queries of scripts may nest, 8 by default. With 0, scripts run none.
    pub fn max_nesting(self, max_nesting: usize) -> Self {
        Self { max_nesting, ..self }
    }

    /// Sets how many runners there may be at once. A query that needs more fails. The default is 16
    /// for each target partition, and at least 64.
    pub fn max_runners(self, max_runners: usize) -> Self {
        Self { max_runners: Some(max_runners), ..self }
    }

    /// Adds scripts to a context and its clones, which keep their tables, functions and planners.
    pub fn install(self, context: &SessionContext) -> Result<Scripts> {
        let (shared, weak) = (context.state_ref(), context.state_weak_ref());
        let mut state = shared.write();
        if Scope::of(state.config()).is_ok() {
            return Err(invalid("scripts are already installed in this session"));
        }
        let max_runners =
            self.max_runners.unwrap_or(16 * state.config().target_partitions().max(4));
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let engine = Arc::new(Engine {
            catalog: Default::default(),
            declarations: Default::default(),
            runners: Arc::new(Runners::new(self.languages, max_runners)),
            secrets: Secrets::default(),
            values: Values::new(),
            files: self.files,
            logger: self.logger,
            max_nesting: self.max_nesting,
            state: Box::new(move || Some(weak.upgrade()?.read().clone())),
            session_id: started.as_nanos() as u64,
            statements: AtomicU32::new(1),
            instances: AtomicU64::new(1),
        });
        // The context's own statements come with grants that we cannot see, so they get the least.
        let root = Scope {
            engine: Arc::clone(&engine),
            grants: Grants::READ_ONLY,
            depth: 0,
            statement_id: 0,
            current_schema: String::new(),
            _values: None,
            pushdowns: None,
        };
        let mut builder = calls::install(&state).with_session_id(context.session_id());
        let types = DeclaredTypes(builder.type_planner().take());
        *state = builder.with_type_planner(Arc::new(types)).build();
        for function in engine.values.functions() {
            state.register_udf(Arc::new(function))?;
        }
        state.config_mut().set_extension(Arc::new(root));
        Ok(Scripts { context: context.clone(), engine, grants: Grants::ALL })
    }
}

impl fmt::Debug for Scripts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scripts").field("grants", &self.grants).finish_non_exhaustive()
    }
}

impl fmt::Debug for ScriptsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptsBuilder").field("languages", &self.languages).finish_non_exhaustive()
    }
}

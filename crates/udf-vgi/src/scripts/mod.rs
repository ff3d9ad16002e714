//! Scripts as DuckDB functions.

mod aggregate;
mod binding;
mod buffering;
mod checked;
mod connections;
mod groups;
mod held;
mod host;
mod listing;
mod release;
mod replica;
mod scalar;
mod types;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use udf_script::{IntoScript, Script};
use udf_types::{Identifier, InputKind, OutputKind, Shape};

use self::binding::Binding;
pub(crate) use self::connections::connection_secret_type;
pub(crate) use self::listing::connections_option;
use self::replica::Replicas;
use crate::records::{BindRequest, BindResponse, FunctionInfo, InitRequest};
use crate::{Method, Reply, Request, Result, Service, scratch};

/// The schema that holds the functions.
const SCHEMA: &str = "main";
/// How users know [`Scripts::max_state_bytes`].
const MAX_STATE: &str = "--max-state";

type Scope = dyn Fn(&mut dyn FnMut()) + Send + Sync;

/// A catalog whose schema `main` has a function for each script that takes rows.
///
/// | Script | Function |
/// | --- | --- |
/// | `SCALAR ... RETURNS` | scalar |
/// | `SCALAR ... EMITS` | table-in-out |
/// | `SET ... RETURNS` | aggregate |
/// | `SET ... EMITS` | buffering table function |
///
/// Dropping it [cleans up](Script::cleanup) the scripts.
#[must_use]
pub struct Scripts {
    library: Arc<Library>,
    replicas: Replicas,
}

/// What outlives a request, in the streams that it opens.
#[derive(Clone)]
struct Library {
    catalog: String,
    scripts: Vec<Arc<dyn Script>>,
    sources: BTreeMap<String, String>,
    max_state_bytes: u64,
    scope: Arc<Scope>,
}

impl Scripts {
    /// The default for [`Self::max_state_bytes`].
    pub const MAX_STATE_BYTES: u64 = 2 << 30;

    /// A catalog without scripts, for `ATTACH 'catalog'`.
    pub fn new(catalog: impl Into<String>) -> Self {
        let library = Library {
            catalog: catalog.into(),
            scripts: Vec::new(),
            sources: BTreeMap::new(),
            max_state_bytes: Self::MAX_STATE_BYTES,
            scope: Arc::new(|code| code()),
        };
        Self { library: Arc::new(library), replicas: Replicas::default() }
    }

    /// Adds a script: a function under one of the SDK's macros, or any [`Script`].
    ///
    /// # Panics
    /// If another script has the same name in any letter case.
    #[track_caller]
    pub fn script<Via>(self, script: impl IntoScript<Via>) -> Self {
        self.shared_script(Arc::new(script.into_script()))
    }

    /// Adds a script that is also served elsewhere. It panics as [`Self::script`] does.
    #[track_caller]
    pub fn shared_script(self, script: Arc<dyn Script>) -> Self {
        let name = script.name();
        assert!(self.library.find(name).is_err(), "two scripts have the name {name:?}");
        self.change(|library| library.scripts.push(script))
    }

    /// Gives the text that scripts get when they ask for the source of `name`.
    pub fn source(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.change(|library| _ = library.sources.insert(name.into(), text.into()))
    }

    /// Limits what one call of a `SET` script may keep in the temporary folder.
    pub fn max_state_bytes(self, bytes: u64) -> Self {
        self.change(|library| library.max_state_bytes = bytes)
    }

    /// Runs the scripts' code within `scope`, which calls its argument once: to enter an async runtime, for example.
    pub fn within(self, scope: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static) -> Self {
        self.change(|library| library.scope = Arc::new(scope))
    }

    /// The functions, for a catalog that lists them among its own.
    pub(crate) fn infos(&self, connections: &str) -> Result<Vec<FunctionInfo>> {
        listing::functions(&self.library, connections)
    }

    fn change(mut self, change: impl FnOnce(&mut Library)) -> Self {
        change(Arc::make_mut(&mut self.library));
        self
    }

    fn bind(&self, request: &Request) -> Result<Reply> {
        let binding = Binding::of_call(&self.library, request, &request.record::<BindRequest>()?)?;
        binding.check()?;
        request.reply(&BindResponse { output_schema: binding.results(), ..Default::default() })
    }

    fn init(&self, request: &Request) -> Result<Reply> {
        let init: InitRequest = request.record()?;
        let binding = Binding::of_call(&self.library, request, &init.bind_call)?;
        match binding.shape() {
            Shape { input: InputKind::Scalar, .. } => scalar::init(request, &init, binding),
            Shape { output: OutputKind::Emits, .. } => buffering::init(request, &init, binding),
            _ => Err(format!("{} is an aggregate", init.bind_call.function_name).into()),
        }
    }
}

impl Service for Scripts {
    fn call(&self, request: &Request) -> Result<Reply> {
        let Self { library, replicas } = self;
        replicas.drop_freed();
        match request.method() {
            Method::Bind => self.bind(request),
            Method::Init => self.init(request),
            Method::AggregateBind => aggregate::bind(library, request),
            Method::AggregateUpdate => aggregate::update(library, replicas, request),
            Method::AggregateCombine => aggregate::combine(library, replicas, request),
            Method::AggregateFinalize => aggregate::finalize(library, replicas, request),
            Method::AggregateDestructor => aggregate::destroy(replicas, request),
            Method::TableBufferingProcess => buffering::process(library, request),
            Method::TableBufferingCombine => buffering::combine(request),
            Method::TableBufferingDestructor => buffering::destroy(request),
            _ => listing::answer(library, request),
        }
    }
}

impl Library {
    fn find(&self, name: &str) -> Result<&Arc<dyn Script>> {
        let wanted = Identifier::new(name);
        let found = self.scripts.iter().find(|script| wanted.matches(script.name()));
        found.ok_or_else(|| format!("this worker has no function \"{name:.128}\"").into())
    }

    /// Runs a script's code, and puts its name before any error.
    fn run<T>(&self, script: &dyn Script, code: impl FnOnce() -> Result<T>) -> Result<T> {
        let (mut code, mut outcome) = (Some(code), None);
        (self.scope)(&mut || outcome = code.take().map(|code| code()));
        let outcome =
            outcome.unwrap_or_else(|| Err("the scope did not run the script once".into()));
        outcome.map_err(|error| blame(script, &error))
    }
}

fn blame(script: &dyn Script, error: &crate::Error) -> crate::Error {
    crate::Error::new(error.kind(), format!("{}: {error}", script.name()))
}

impl Drop for Scripts {
    fn drop(&mut self) {
        scratch::sweep().for_each(|client| release::trim(&client, self.library.max_state_bytes));
        for script in &self.library.scripts {
            if let Err(error) = self.library.run(&**script, || script.cleanup()) {
                eprintln!("error: {error}");
            }
        }
    }
}

impl fmt::Debug for Scripts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.library.scripts.iter().map(|script| script.name())).finish()
    }
}

//! Answers the protocol's calls with scripts.

mod host;
mod language;
mod rows;
mod scripts;

use std::mem::DropGuard;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::RecordBatch;
pub use language::Language;
pub(crate) use scripts::Scripts;
use tokio::sync::RwLock;
use udf_calls::calls::{
    Cleanup, DefaultOutputColumns, Describe, ExecuteScript, GenerateSqlForExportSpec,
    GenerateSqlForImportSpec, VirtualSchemaAdapter,
};
use udf_calls::runner::RunCall;
use udf_calls::types::Columns;
use udf_calls::{
    BatchWriter, CallContext, Cancellation, Client, Error, ErrorCode, Metadata, Router, TypedCall,
};
use udf_script::{Call, Context, ErrorKind, Script, Table};

use self::host::DbHost;
use self::rows::RunExchange;
use crate::serve::Workers;

/// What the calls of one connection share.
struct Connection {
    scripts: Arc<Scripts>,
    workers: Workers,
    /// Read by each job until its user code has returned, and written by `cleanup`.
    activity: Arc<RwLock<()>>,
}

pub(crate) fn router(scripts: Arc<Scripts>, workers: Workers) -> Router {
    let connection = Arc::new(Connection { scripts, workers, activity: Arc::default() });
    let [describing, running, executing, cleaning] = std::array::from_fn(|_| connection.clone());
    Router::new()
        .route(move |Describe, _| std::future::ready(Ok(describing.scripts.describe())))
        .on_run(move |call| running.clone().run(call))
        .route(move |call, context| executing.clone().execute(call, context))
        .route(move |Cleanup, context| cleaning.clone().clean_up(context))
        .merge(connection.function(
            |call: &DefaultOutputColumns| &call.metadata,
            |_, script, cx| Ok(Columns::Fixed(script.default_output_columns(cx)?).to_string()),
        ))
        .merge(connection.function(
            |call: &VirtualSchemaAdapter| &call.metadata,
            |call, script, cx| script.adapter_call(cx, &call.virtual_schema_request),
        ))
        .merge(connection.function(
            |call: &GenerateSqlForImportSpec| &call.metadata,
            |call, script, cx| script.import_sql(cx, &call.import_specification),
        ))
        .merge(connection.function(
            |call: &GenerateSqlForExportSpec| &call.metadata,
            |call, script, cx| script.export_sql(cx, &call.export_specification),
        ))
}

impl Connection {
    /// Runs `job` on a worker, with the script that `metadata` names.
    async fn with_script<T: Send + 'static>(
        &self,
        metadata: Metadata,
        db: Client,
        cancellation: Cancellation,
        job: impl FnOnce(&dyn Script, &Context<'_>, &Metadata) -> udf_script::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let script = self.scripts.resolve(&metadata)?;
        let activity = self.activity.clone().read_owned().await;
        let cancelled = Arc::new(AtomicBool::new(false));
        let _cancel = DropGuard::new(cancelled.clone(), |it| it.store(true, Ordering::Relaxed));
        let outcome = self.workers.run(move |waiter| {
            let _activity = activity;
            let call = Call {
                script_name: metadata.script_name(),
                script_source: metadata.script_source(),
                input: metadata.input(),
                output: metadata.output(),
                output_schema: metadata.output_schema(),
                metadata: metadata.call_metadata(),
            };
            let host = DbHost { db, cancellation, waiter };
            // Within a wait, all of the script's code can use tokio.
            let outcome = waiter
                .wait(async { job(&*script, &Context::new(&call, &cancelled, &host), &metadata) });
            outcome.map_err(|error| call_error(&*script, &error))
        });
        outcome.await?
    }

    /// The route of a call that gives one answer.
    fn function<C: TypedCall>(
        self: &Arc<Self>,
        metadata: fn(&C) -> &Metadata,
        answer: fn(&C, &dyn Script, &Context<'_>) -> udf_script::Result<C::Reply>,
    ) -> Router {
        let connection = self.clone();
        Router::new().route(move |call: C, CallContext { caller, cancellation, .. }| {
            let (connection, metadata) = (connection.clone(), metadata(&call).clone());
            async move {
                connection
                    .with_script(metadata, caller, cancellation, move |script, cx, _| {
                        answer(&call, script, cx)
                    })
                    .await
            }
        })
    }

    async fn run(self: Arc<Self>, call: RunCall) -> Result<(), Error> {
        let RunCall { metadata, input, output, db, cancellation, .. } = call;
        let running = self.with_script(metadata, db, cancellation, |script, cx, metadata| {
            scripts::check_declaration(script, metadata)
                .map_err(|fault| udf_script::Error::new(ErrorKind::Mismatch, fault))?;
            let mut exchange =
                RunExchange::new(cx, input, output, metadata.shape().input, script.rewinds());
            udf_script::run_to_end(script, cx, &mut exchange)
        });
        running.await
    }

    async fn execute(
        self: Arc<Self>,
        call: ExecuteScript,
        context: CallContext,
    ) -> Result<(), Error> {
        let CallContext { caller, output, cancellation, .. } = context;
        let executing =
            self.with_script(call.metadata, caller, cancellation, move |script, cx, _| {
                let mut table = ResultTable { cx, output, failure: Ok(()) };
                script.execute(cx, &call.script_arguments, &mut table)?;
                table.failure
            });
        executing.await
    }

    /// Every script gets its turn, whatever the others do. The first failure is the call's.
    async fn clean_up(self: Arc<Self>, context: CallContext) -> Result<(), Error> {
        let quiet = Arc::new((self.activity.clone().write_owned().await, context.cancellation));
        let mut outcome = Ok(());
        for script in self.scripts.iter().cloned() {
            let quiet = quiet.clone();
            let cleaned = self.workers.run(move |waiter| {
                let _quiet = quiet;
                waiter
                    .wait(async { script.cleanup() })
                    .map_err(|error| call_error(&*script, &error))
            });
            outcome = outcome.and(cleaned.await.flatten());
        }
        if let Some(language) = self.scripts.language.clone() {
            let cleaned = self.workers.run(move |waiter| {
                let host = DbHost { db: context.caller, cancellation: quiet.1.clone(), waiter };
                let outcome = waiter.wait(async { language.cleanup(&host) });
                outcome.map_err(|error| Error::new(ErrorCode::ScriptError, error))
            });
            outcome = outcome.and(cleaned.await.flatten());
        }
        outcome
    }
}

struct ResultTable<'a> {
    cx: &'a Context<'a>,
    output: BatchWriter,
    /// Kept, since a script that ignored it would leave a short table.
    failure: udf_script::Result<()>,
}

impl Table for ResultTable<'_> {
    fn send(&mut self, rows: RecordBatch) -> udf_script::Result<()> {
        if self.failure.is_ok() {
            self.failure = self.cx.wait(self.output.send(rows)).and_then(|sent| Ok(sent?));
        }
        self.failure.clone()
    }
}

fn call_error(script: &dyn Script, error: &udf_script::Error) -> Error {
    let code = match error.kind() {
        ErrorKind::Mismatch => ErrorCode::InvalidPayload,
        ErrorKind::Value => ErrorCode::InvalidData,
        ErrorKind::Cancelled => ErrorCode::Cancelled,
        // A denied callback or a failed seek keeps its code, unless that would say that this call never ran.
        _ => match error.find::<Error>().map(Error::code) {
            None
            | Some(ErrorCode::UnknownCall | ErrorCode::UnknownScript | ErrorCode::Unavailable) => {
                ErrorCode::ScriptError
            }
            Some(code) => code,
        },
    };
    let message = error.to_string();
    // A protocol error ends in its code, which the DB will print again.
    let message = message.trim_suffix(&format!(" ({code})"));
    Error::new(code, format_args!("{}: {message}", script.name()))
}

//! EXECUTE SCRIPT.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures_util::{TryStreamExt, stream};
use parking_lot::Mutex;
use udf_calls::calls::ExecuteScript;
use udf_calls::payloads::{Parameter, ScriptArguments};
use udf_calls::{CallExt, CallStream};

use super::with_parameters;
use crate::catalog::Script;
use crate::error::invalid;
use crate::runners::Lease;
use crate::scope::Scope;
use crate::syntax::Reader;

/// What follows `EXECUTE SCRIPT`: `name [(value, ...)] [WITH key = value ...]`
///
/// The script runs until it ends or begins its table, since only that tells the table's columns.
pub(super) async fn execute_script(
    scope: &Arc<Scope>,
    mut reader: Reader<'_>,
) -> Result<LogicalPlan> {
    let script = scope.required_script(&reader.name()?)?;
    let mut parameters = match reader.parenthesized()? {
        Some(values) => by_position(&script, Reader::new(values))?,
        None => Vec::new(),
    };
    parameters.extend(with_parameters(scope, &mut reader)?);
    reader.end()?;

    let script_arguments = ScriptArguments { parameters, ..ScriptArguments::new() };
    let lease = scope.lease(&script).await?;
    let metadata = scope.single_call_metadata(&script);
    let mut call = lease.client().fetch(ExecuteScript { metadata, script_arguments });
    let schema = match call.schema().await {
        Ok(Some(schema)) => schema,
        Ok(None) => return lease.finish().await.and(LogicalPlanBuilder::empty(false).build()),
        Err(error) => return Err(lease.explain(error).await),
    };
    let rows = ScriptTable { schema: Arc::clone(&schema), call: Mutex::new(Some((call, lease))) };
    let table =
        provider_as_source(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(rows)])?));
    LogicalPlanBuilder::scan(TableReference::bare(&*script.name), table, None)?.build()
}

/// Names the values as the script's parameters are declared, or from 0 if they are dynamic.
fn by_position(script: &Script, mut reader: Reader<'_>) -> Result<Vec<Parameter>> {
    let values =
        if reader.rest().is_empty() { Vec::new() } else { reader.list(",", Reader::literal)? };
    reader.end()?;
    let keys: Vec<String> = match script.signature().and_then(|signature| signature.input.fixed()) {
        Some(declared) if declared.len() != values.len() => {
            let (declared, given) = (declared.len(), values.len());
            return Err(invalid(format_args!("{script} takes {declared} values, not {given}")));
        }
        Some(declared) => declared.iter().map(|column| column.name.clone()).collect(),
        None => (0..values.len()).map(|position| position.to_string()).collect(),
    };
    let given = keys.into_iter().zip(values);
    Ok(given.filter_map(|(key, value)| Some(Parameter::new(key, value?))).collect())
}

/// The rest of a call that has begun its table.
struct ScriptTable {
    schema: SchemaRef,
    call: Mutex<Option<(CallStream<ExecuteScript>, Lease)>>,
}

impl fmt::Debug for ScriptTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptTable").finish_non_exhaustive()
    }
}

impl PartitionStream for ScriptTable {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::try_unfold(self.call.lock().take(), |call| async {
            let (mut call, lease) =
                call.ok_or_else(|| invalid("the result of EXECUTE SCRIPT can be read only once"))?;
            match call.try_next().await {
                Ok(Some(batch)) => Ok(Some((batch, Some((call, lease))))),
                Ok(None) => lease.finish().await.map(|()| None),
                Err(error) => Err(lease.explain(error).await),
            }
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

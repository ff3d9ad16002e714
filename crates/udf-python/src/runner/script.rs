//! The operations of a script, each as a job for a lane.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::{RecordBatch, RecordBatchOptions};
use udf_calls::Metadata;
use udf_calls::payloads::{
    CallMetadata, ExportSpecification, ImportSpecification, PayloadBody, ScriptArguments,
};
use udf_script::{
    Call, Context, Emitted, Exchange, Host, InputBatch, LargeColumns, Result, Script, Standalone,
    Table,
};
use udf_sdk::Language;
use udf_types::{Column, CreateScript, InputKind, Shape, Signature, schema_of};

use super::ctx::Layout;
use super::instance::{Instance, describe};
use super::lanes::Lane;
use super::link::Link;

/// Runs the source that each call brings.
pub(crate) struct Python3;

impl Language for Python3 {
    fn script(&self, call: &Metadata) -> Arc<dyn Script> {
        let (inputs, outputs) = (0..call.input().len(), 0..call.output().len());
        Arc::new(PythonScript {
            name: call.script_name().to_owned(),
            source: call.script_source().to_owned(),
            signature: None,
            shape: call.shape(),
            large_input: inputs.filter(|&at| call.is_large_input(at)).collect(),
            large_output: outputs.filter(|&at| call.is_large_output(at)).collect(),
        })
    }

    /// Every instance gets its turn, whatever the others do. The first failure is the call's.
    fn cleanup(&self, host: &dyn Host) -> Result<()> {
        let (metadata, schema) = (CallMetadata::default(), schema_of(&[]));
        let nameless = Call::new(&schema, &metadata);
        let (cancelled, mut outcome) = (AtomicBool::new(false), Ok(()));
        for lane in Lane::take_all_idle() {
            let cx = Context::new(&nameless, &cancelled, host);
            let all = Link::attend(&lane, &cx, &mut Once::alone(), |py, _| Instance::take_all(py));
            for (name, instance) in all? {
                let call = Call { script_name: &name, ..nameless };
                let cx = Context::new(&call, &cancelled, host);
                let cleaned = Link::attend(&lane, &cx, &mut Once::alone(), |py, link| {
                    Instance::serve(instance.into_bound(py), link, |instance| {
                        instance.call("clean_up", ()).map(drop)
                    })
                });
                outcome = outcome.and(cleaned.map_err(|error| format!("{name}: {error}").into()));
            }
        }
        outcome
    }
}

/// A script's source. Its state lives on the lanes, in an [`Instance`] for each kind of call.
pub(crate) struct PythonScript {
    name: String,
    source: String,
    signature: Option<Signature>,
    shape: Shape,
    large_input: Vec<usize>,
    large_output: Vec<usize>,
}

impl From<&CreateScript> for PythonScript {
    fn from(statement: &CreateScript) -> Self {
        let signature = statement.signature().cloned();
        Self {
            name: statement.name.as_str().to_owned(),
            source: statement.body().to_owned(),
            shape: signature.as_ref().map_or(Shape::SCALAR_RETURNS, |signature| signature.shape),
            signature,
            large_input: Vec::new(),
            large_output: Vec::new(),
        }
    }
}

impl PythonScript {
    /// Exasol names dynamic columns by their positions.
    fn input_of(&self, call: &Call<'_>) -> Vec<Column> {
        if self.signature.as_ref().is_none_or(|signature| signature.input.fixed().is_some()) {
            return call.input.to_vec();
        }
        let numbered =
            |(at, column): (usize, &Column)| Column::new(at.to_string(), column.sql_type);
        call.input.iter().enumerate().map(numbered).collect()
    }

    fn attend<T: Send + 'static>(
        &self,
        cx: &Context<'_>,
        exchange: &mut dyn Exchange,
        work: impl FnOnce(&Instance<'_, '_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let input = self.input_of(cx.call());
        let description = describe(&Call { input: &input, ..*cx.call() }, &self.source);
        Link::attend(&Lane::take()?, cx, exchange, move |py, link| {
            Instance::with(py, link, &description, work)
        })
    }

    fn answer(&self, cx: &Context<'_>, hook: &'static str, request: String) -> Result<String> {
        self.attend(cx, &mut Once::alone(), move |instance| instance.answer(hook, Some(&request)))
    }
}

impl Script for PythonScript {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> Option<&Signature> {
        self.signature.as_ref()
    }

    fn large_columns(&self) -> LargeColumns<'_> {
        LargeColumns { input: &self.large_input, output: &self.large_output }
    }

    /// No reading of the source can tell that a script will not call `reset` or `size`.
    fn rewinds(&self) -> bool {
        self.shape.input == InputKind::Set
    }

    fn run(&self, cx: &Context<'_>, exchange: &mut dyn Exchange) -> Result<()> {
        let layout = Layout {
            shape: self.shape,
            input: self.input_of(cx.call()),
            output: cx.call().output.to_vec(),
            large_input: self.large_input.clone(),
            large_output: self.large_output.clone(),
        };
        self.attend(cx, exchange, |instance| instance.drive("run", layout, None))
    }

    fn default_output_columns(&self, cx: &Context<'_>) -> Result<Vec<Column>> {
        match self.signature.as_ref().and_then(|signature| signature.output.fixed()) {
            Some(declared) => Ok(declared.to_vec()),
            None => self.attend(cx, &mut Once::alone(), |it| it.default_output_columns()),
        }
    }

    fn adapter_call(&self, cx: &Context<'_>, request: &str) -> Result<String> {
        self.answer(cx, "adapter_call", request.to_owned())
    }

    fn import_sql(&self, cx: &Context<'_>, import: &ImportSpecification) -> Result<String> {
        self.answer(cx, "generate_sql_for_import_spec", import.to_text())
    }

    fn export_sql(&self, cx: &Context<'_>, export: &ExportSpecification) -> Result<String> {
        self.answer(cx, "generate_sql_for_export_spec", export.to_text())
    }

    /// Calls `execute(ctx)` as an `EMITS` script, on one row without columns.
    fn execute(
        &self,
        cx: &Context<'_>,
        arguments: &ScriptArguments,
        table: &mut dyn Table,
    ) -> Result<()> {
        let (mut output, arguments) = (cx.call().output.to_vec(), arguments.to_text());
        let mut once = Once { table: Some(table), has_begun: false, has_sent: false };
        let output = self.attend(cx, &mut once, move |instance| {
            if output.is_empty() && instance.defines("default_output_columns")? {
                output = instance.default_output_columns()?;
            }
            let (input, large_input, large_output) = Default::default();
            let shape = Shape::SCALAR_EMITS;
            let layout = Layout { shape, input, output: output.clone(), large_input, large_output };
            let parameters = instance.call("parameters_of", (arguments,))?;
            instance.drive("execute", layout, Some(parameters)).map(|()| output)
        })?;
        if once.has_sent || output.is_empty() {
            return Ok(());
        }
        table.send(RecordBatch::new_empty(schema_of(&output)))
    }

    fn cleanup(&self) -> Result<()> {
        Python3.cleanup(&Standalone)
    }
}

/// The exchange of a call that is no `Run`: one row without columns comes in.
struct Once<'a> {
    table: Option<&'a mut dyn Table>,
    has_begun: bool,
    has_sent: bool,
}

impl Once<'_> {
    /// For a hook, which has no `ctx`.
    fn alone() -> Self {
        Self { table: None, has_begun: true, has_sent: false }
    }
}

impl Exchange for Once<'_> {
    fn next_batch(&mut self) -> Result<Option<InputBatch>> {
        if std::mem::replace(&mut self.has_begun, true) {
            return Ok(None);
        }
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let columns = RecordBatch::try_new_with_options(schema_of(&[]), Vec::new(), &one_row)?;
        Ok(Some(InputBatch { columns, group_starts: Vec::new(), ends_group: true }))
    }

    fn continue_group(&mut self) -> Result<Option<InputBatch>> {
        Ok(None)
    }

    fn rewind(&mut self) -> Result<InputBatch> {
        Err("the call has no group".into())
    }

    fn emit(&mut self, output: Emitted<'_>) -> Result<()> {
        self.has_sent = true;
        self.table.as_mut().ok_or("the call takes no rows")?.send(output.columns)
    }
}

//! Feeds one partition's rows to its `Run`, and makes output batches of the results.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array,
};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr_common::utils::scatter;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures_util::TryStreamExt;
use futures_util::future::try_join;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use udf_calls::db::{GroupFinder, Input};
use udf_types::{Shape, schema_of};

use super::Layout;
use super::arguments::{Conversion, cut};
use super::run::{Metrics, Run};
use crate::scope::Scope;
use crate::types::engine_array;

/// Batches that wait for the runner's credit.
const INPUT_BATCHES: usize = 2;
/// Batches that wait for the results of their guarded rows.
const GUARDED_BATCHES: usize = 16;

pub(super) struct Partition {
    layout: Arc<Layout>,
    scope: Arc<Scope>,
    conversion: Conversion,
    parameters: SchemaRef,
    metrics: Metrics,
    output: Sender<Result<RecordBatch>>,
}

impl Partition {
    pub(super) fn new(
        layout: &Arc<Layout>,
        context: &TaskContext,
        metrics: &ExecutionPlanMetricsSet,
        index: usize,
        output: Sender<Result<RecordBatch>>,
    ) -> Result<Self> {
        Ok(Self {
            layout: layout.clone(),
            scope: Scope::of(context.session_config())?,
            conversion: Conversion::new(&layout.script, context.session_config().options())?,
            parameters: schema_of(&layout.invocation.parameters),
            metrics: Metrics::new(metrics, index),
            output,
        })
    }

    pub(super) async fn run(self, rows: SendableRecordBatchStream) -> Result<()> {
        let (to_script, input) = channel(INPUT_BATCHES);
        let run = Run::new(&self.scope, &self.layout, &self.metrics, input);
        let rows = Rows { stream: rows, pieces: Vec::new().into_iter() };
        match (self.layout.invocation.call.shape, self.layout.guard) {
            (Shape::SET_RETURNS | Shape::SET_EMITS, _) => {
                try_join(self.feed_groups(rows, to_script), self.collect(run)).await
            }
            (_, None) => try_join(self.feed_rows(rows, to_script), self.collect(run)).await,
            (_, Some(guard)) => {
                let (to_waiting, waiting) = channel(GUARDED_BATCHES);
                let feed = self.feed_guarded(rows, to_script, to_waiting);
                try_join(feed, self.collect_guarded(run, waiting, guard)).await
            }
        }
        .map(drop)
    }

    async fn feed_rows(&self, mut rows: Rows, script: Sender<Input>) -> Result<()> {
        while let Some(batch) = rows.next(self).await? {
            let mut input = self.arguments(&batch)?;
            if !self.layout.carried.is_empty() {
                input = input.pass_through(batch.project(&self.layout.carried)?);
            }
            send(&script, input).await;
        }
        Ok(())
    }

    async fn feed_guarded(
        &self,
        mut rows: Rows,
        script: Sender<Input>,
        waiting: Sender<RecordBatch>,
    ) -> Result<()> {
        while let Some(batch) = rows.next(self).await? {
            let selected = self.select(&batch)?;
            send(&waiting, batch).await;
            if selected.num_rows() > 0 {
                send(&script, self.arguments(&selected)?).await;
            }
        }
        Ok(())
    }

    async fn feed_groups(&self, mut rows: Rows, script: Sender<Input>) -> Result<()> {
        let Layout { keys, carried, invocation, .. } = self.layout.as_ref();
        let forwards_input = invocation.groups.forwards_input;
        let (mut groups, mut is_empty) = (GroupFinder::default(), true);
        while let Some(batch) = rows.next(self).await? {
            if forwards_input {
                let columns = carried.iter().map(|&column| Some(batch.column(column).clone()));
                self.emit(columns.collect(), batch.num_rows()).await?;
            }
            let batch = self.select(&batch)?;
            if batch.num_rows() == 0 {
                continue;
            }
            let mut input = self.arguments(&batch)?;
            if !keys.is_empty() {
                let (starts, firsts) = groups.find(&batch.project(keys)?)?;
                input = input.group_starts(starts).group_keys(firsts);
            }
            is_empty = false;
            send(&script, input).await;
        }
        if is_empty && keys.is_empty() && !forwards_input {
            // Exasol's rule for empty input without GROUP BY.
            self.emit(Vec::new(), 1).await?;
        }
        Ok(())
    }

    async fn collect(&self, mut run: Run<'_>) -> Result<()> {
        let Layout { keys, carried, .. } = self.layout.as_ref();
        while let Some(output) = run.next().await? {
            let key = |column| keys.iter().position(|key| key == column);
            let carried = carried.iter().enumerate().map(|(position, column)| {
                match (&output.pass_through, &output.group_keys) {
                    (Some(pass_through), _) => Some(pass_through.column(position).clone()),
                    (_, keys) => Some(keys.as_ref()?.column(key(column)?).clone()),
                }
            });
            let results = output.columns.columns().iter().cloned().map(Some);
            let columns: Vec<_> = carried.chain(results).collect();
            self.emit(columns, output.columns.num_rows()).await?;
        }
        Ok(())
    }

    /// Spreads the results over the rows that were selected, in the order of the input.
    async fn collect_guarded(
        &self,
        mut run: Run<'_>,
        mut waiting: Receiver<RecordBatch>,
        guard: usize,
    ) -> Result<()> {
        let mut results =
            new_null_array(&self.layout.invocation.call.output[0].sql_type.data_type(), 0);
        while let Some(mut batch) = waiting.recv().await {
            while batch.num_rows() > 0 {
                let is_selected = batch.column(guard).as_boolean();
                if results.is_empty() && is_selected.true_count() > 0 {
                    let Some(output) = run.next().await? else {
                        return internal_err!("a Run ended before it had answered its input");
                    };
                    results = output.columns.column(0).clone();
                }
                let unanswered = is_selected.values().set_indices().nth(results.len());
                let rows = unanswered.unwrap_or(batch.num_rows());
                let is_selected: BooleanArray = is_selected.slice(0, rows);
                let used = is_selected.true_count();
                let spread = scatter(&is_selected, &results.slice(0, used))?;
                let carried =
                    self.layout.carried.iter().map(|&column| batch.column(column).slice(0, rows));
                let columns: Vec<_> = carried.chain([spread]).map(Some).collect();
                self.emit(columns, rows).await?;
                results = results.slice(used, results.len() - used);
                batch = batch.slice(rows, batch.num_rows() - rows);
            }
        }
        run.next().await.map(drop)
    }

    fn select(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let Some(guard) = self.layout.guard else { return Ok(batch.clone()) };
        Ok(filter_record_batch(batch, batch.column(guard).as_boolean())?)
    }

    fn arguments(&self, batch: &RecordBatch) -> Result<Input> {
        let Layout { arguments, invocation, .. } = self.layout.as_ref();
        let columns = arguments.iter().zip(&invocation.parameters).map(|(&column, parameter)| {
            match batch.column(column) {
                // The `Run` checks the values.
                values if *values.data_type() == parameter.sql_type.data_type() => {
                    Ok(values.clone())
                }
                values => self.conversion.apply(parameter, values),
            }
        });
        batch_of(&self.parameters, columns.collect::<Result<_>>()?, batch.num_rows())
            .map(Input::from)
    }

    /// Passes a batch on. A column that is `None`, or past the last one given, is NULL.
    async fn emit(&self, columns: Vec<Option<ArrayRef>>, rows: usize) -> Result<()> {
        let mut columns = columns.into_iter();
        let columns =
            self.layout.schema.fields().iter().map(|field| match columns.next().flatten() {
                Some(values) => engine_array(&values, field.data_type()),
                None => Ok(new_null_array(field.data_type(), rows)),
            });
        let batch = batch_of(&self.layout.schema, columns.collect::<Result<_>>()?, rows)?;
        self.metrics.output_rows.add(rows);
        send(&self.output, Ok(batch)).await;
        Ok(())
    }
}

/// The input, in batches that are neither empty nor too large to convert.
struct Rows {
    stream: SendableRecordBatchStream,
    pieces: std::vec::IntoIter<RecordBatch>,
}

impl Rows {
    async fn next(&mut self, partition: &Partition) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(piece) = self.pieces.find(|piece| piece.num_rows() > 0) {
                return Ok(Some(piece));
            }
            let _waiting = partition.metrics.input_wait.timer();
            let Some(batch) = self.stream.try_next().await? else { return Ok(None) };
            let mut pieces = Vec::new();
            cut(batch, &partition.layout.arguments, &mut pieces);
            self.pieces = pieces.into_iter();
        }
    }
}

/// A receiver that is gone has failed or was dropped. Either ends this task, with the right error.
async fn send<T>(sender: &Sender<T>, value: T) {
    if sender.send(value).await.is_err() {
        std::future::pending().await
    }
}

fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

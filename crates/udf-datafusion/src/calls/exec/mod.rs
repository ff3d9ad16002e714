//! A call as a node of a physical plan.

mod arguments;
mod partition;
mod run;

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Column, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, OrderingRequirements, PhysicalExpr, PhysicalSortExpr,
    expressions,
};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties, Statistics, StatisticsArgs,
};
use udf_types::{InputKind, Shape};

pub(super) use self::arguments::Conversion;
use self::partition::Partition;
use super::node::{Invocation, ScriptNode};
use crate::catalog::Script;

/// Finished batches that may wait for the next operator.
const OUTPUT_BATCHES: usize = 2;

/// An invocation, with its columns as positions in the input.
#[derive(Debug)]
struct Layout {
    invocation: Arc<Invocation>,
    script: Arc<Script>,
    arguments: Vec<usize>,
    guard: Option<usize>,
    keys: Vec<usize>,
    order: Vec<(usize, SortOptions)>,
    carried: Vec<usize>,
    schema: SchemaRef,
}

#[derive(Debug)]
pub(super) struct ScriptExec {
    layout: Arc<Layout>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScriptExec {
    pub(super) fn new(
        node: &ScriptNode,
        script: Arc<Script>,
        input: Arc<dyn ExecutionPlan>,
    ) -> Result<Self> {
        let Invocation { arguments, guard, groups, .. } = node.invocation.as_ref();
        let position = |column: &Column| node.input.schema().index_of_column(column);
        let order = groups.order.iter().map(|(column, options)| Ok((position(column)?, *options)));
        let layout = Layout {
            invocation: node.invocation.clone(),
            script,
            arguments: arguments.iter().map(position).collect::<Result<_>>()?,
            guard: guard.as_ref().map(position).transpose()?,
            keys: groups.keys.iter().map(position).collect::<Result<_>>()?,
            order: order.collect::<Result<_>>()?,
            carried: node.carried.clone(),
            schema: node.schema.inner().clone(),
        };
        Ok(Self::over(layout.into(), input))
    }

    fn over(layout: Arc<Layout>, input: Arc<dyn ExecutionPlan>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(layout.schema.clone()),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Self { layout, input, properties: properties.into(), metrics: Default::default() }
    }

    fn column(&self, position: usize) -> Arc<dyn PhysicalExpr> {
        Arc::new(expressions::Column::new(self.input.schema().field(position).name(), position))
    }
}

impl DisplayAs for ScriptExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(f, "script={}", self.layout.script),
            _ => write!(f, "ScriptExec: {}", self.layout.invocation),
        }
    }
}

impl ExecutionPlan for ScriptExec {
    fn name(&self) -> &str {
        "ScriptExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    /// DataFusion's own repartitioning gives each group to one runner.
    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let keys = self.layout.keys.iter().map(|&key| self.column(key));
        InputDistributionRequirements::new(vec![match self.layout.invocation.call.shape.input {
            InputKind::Scalar => Distribution::UnspecifiedDistribution,
            InputKind::Set if self.layout.keys.is_empty() => Distribution::SinglePartition,
            InputKind::Set => Distribution::KeyPartitioned(keys.collect()),
        }])
    }

    /// DataFusion's own sort, which spills, brings each group's rows together and in order.
    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let keys = self.layout.keys.iter().map(|&key| (key, SortOptions::new(false, false)));
        let order = keys.chain(self.layout.order.iter().copied());
        let order = order.map(|(key, options)| PhysicalSortExpr::new(self.column(key), options));
        vec![LexOrdering::new(order).map(Into::into)]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::over(self.layout.clone(), children.swap_remove(0))))
    }

    /// The call is a task, which ends when the stream is dropped. So it moves while the operators
    /// above it compute, and nested calls do not poll each other on one stack.
    fn execute(
        &self,
        index: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let mut output = RecordBatchReceiverStreamBuilder::new(self.schema(), OUTPUT_BATCHES);
        let partition = Partition::new(&self.layout, &context, &self.metrics, index, output.tx())?;
        let input = self.input.clone();
        output.spawn(async move { partition.run(input.execute(index, context)?).await });
        Ok(output.build())
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    /// A join builds its table from the smaller side. An exact count would answer `COUNT(*)` without the call.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.layout.schema);
        if self.layout.invocation.call.shape == Shape::SCALAR_RETURNS {
            statistics.num_rows = inputs[0].num_rows.to_inexact();
        }
        Ok(statistics.into())
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

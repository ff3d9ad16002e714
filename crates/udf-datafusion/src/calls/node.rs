//! A call as a node of a logical plan.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::{Column, DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore, expr_vec_fmt,
};
use udf_types::{InputKind, Shape};

use super::function::Call;
use crate::types::engine_field;

/// What a script node does. It computes nothing itself: all that it needs are columns of its input.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Invocation {
    pub(super) call: Arc<Call>,
    /// The columns in which the script gets its arguments.
    pub(super) parameters: Vec<udf_types::Column>,
    pub(super) arguments: Vec<Column>,
    /// The script sees only the rows where this is true. A `SCALAR` script's result is NULL in the others.
    pub(super) guard: Option<Column>,
    pub(super) groups: Groups,
    /// The names of the script's output columns in the plan.
    pub(super) results: Vec<Column>,
}

/// How a `SET` script gets its rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Groups {
    pub(super) keys: Vec<Column>,
    pub(super) order: Vec<(Column, SortOptions)>,
    /// Whether the input rows go on beside the result rows, for further aggregates.
    pub(super) forwards_input: bool,
}

impl Invocation {
    /// The columns that are made for this call, and end here.
    fn consumed(&self) -> impl Iterator<Item = &Column> {
        let order = self.groups.order.iter().map(|(column, _)| column);
        self.arguments.iter().chain(&self.guard).chain(order)
    }
}

/// Gives the columns that it carries, then the script's. A result row of a `SET` script has its
/// group's keys, and NULL in the other carried columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ScriptNode {
    pub(super) invocation: Arc<Invocation>,
    pub(super) input: Arc<LogicalPlan>,
    /// Positions in the input.
    pub(super) carried: Vec<usize>,
    pub(super) schema: DFSchemaRef,
}

impl ScriptNode {
    pub(super) fn new(invocation: Arc<Invocation>, input: LogicalPlan) -> Result<Self> {
        let Invocation { call, groups, results, .. } = invocation.as_ref();
        let consumed: HashSet<_> = invocation.consumed().collect();
        let (mut carried, mut fields) = (Vec::new(), Vec::new());
        for (position, (table, field)) in input.schema().iter().enumerate() {
            let column = Column::from((table, field));
            if !consumed.contains(&column) {
                let is_blanked =
                    call.shape.input == InputKind::Set && !groups.keys.contains(&column);
                let field = field.as_ref().clone().with_nullable(field.is_nullable() || is_blanked);
                carried.push(position);
                fields.push((table.cloned(), field.into()));
            }
        }
        for (declared, result) in call.output.iter().zip(results) {
            fields.push((None, engine_field(declared).with_name(&result.name).into()));
        }
        let schema = DFSchema::new_with_metadata(fields, input.schema().metadata().clone())?.into();
        Ok(Self { invocation, input: input.into(), carried, schema })
    }

    pub(super) fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref()
    }

    /// Whether each input row gives exactly one output row.
    pub(super) fn keeps_rows(&self) -> bool {
        self.invocation.call.shape == Shape::SCALAR_RETURNS
    }
}

impl From<ScriptNode> for LogicalPlan {
    fn from(node: ScriptNode) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl PartialOrd for ScriptNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for ScriptNode {
    fn name(&self) -> &str {
        "Script"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        let used = self.invocation.consumed().chain(&self.invocation.groups.keys);
        used.cloned().map(Expr::Column).collect()
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::new(self.invocation.clone(), inputs.swap_remove(0))
    }

    /// A filter may go first if it drops whole input rows of a `SCALAR` script, or whole groups.
    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        let Invocation { call, groups, results, .. } = self.invocation.as_ref();
        let mut columns = results.clone();
        if call.shape.input == InputKind::Set {
            columns = self.schema.columns();
            columns.retain(|column| !groups.keys.contains(column));
        }
        columns.into_iter().map(|column| column.name).collect()
    }

    fn necessary_children_exprs(&self, outputs: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![outputs.iter().filter_map(|&output| self.carried.get(output).copied()).collect()])
    }

    fn supports_limit_pushdown(&self) -> bool {
        self.keeps_rows()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Script: {}", self.invocation)
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, arguments, guard, groups, results, .. } = self;
        write!(
            f,
            "{}({}) {} [{}]",
            call.script,
            expr_vec_fmt!(arguments),
            call.shape,
            expr_vec_fmt!(results)
        )?;
        if let Some(guard) = guard {
            write!(f, ", where={guard}")?;
        }
        if !groups.keys.is_empty() {
            write!(f, ", group_by=[{}]", expr_vec_fmt!(groups.keys))?;
        }
        if !groups.order.is_empty() {
            let order: Vec<_> =
                groups.order.iter().map(|(key, how)| format!("{key} {how}")).collect();
            write!(f, ", order_by=[{}]", order.join(", "))?;
        }
        Ok(())
    }
}

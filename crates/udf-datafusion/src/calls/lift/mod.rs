//! Takes calls out of expressions, and puts script nodes beneath the nodes that held them.

mod correlated;
mod expression;
mod join;
mod lifter;
mod set;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, ScalarValue, not_impl_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Case, Distinct, Expr, Filter, LogicalPlan, Projection, Values, WriteOp, lit,
};
use udf_types::InputKind;

use self::lifter::{Lifter, Names, restore};
use super::function::{ScriptFunction, calls, node_calls};

pub(super) fn lift_calls(
    plan: LogicalPlan,
    aliases: &AliasGenerator,
) -> Result<Transformed<LogicalPlan>> {
    if !any_node(&plan, |node| node_calls(node, |_| true))? {
        return Ok(Transformed::no(plan));
    }
    let names = Names::new(aliases);
    plan.transform_down_up_with_subqueries(
        |node| prepare(node).map(Transformed::yes),
        // What lies beneath may have lost its unique keys, or gained NULLs.
        |node| lift_node(node.recompute_schema()?, &names).map(Transformed::yes),
    )
}

/// Whether a node of the plan or of its subqueries passes the test.
pub(super) fn any_node(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let stop_if = |found| if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue };
    Ok(plan.apply_with_subqueries(|node| Ok(stop_if(test(node))))? == TreeNodeRecursion::Stop)
}

fn has_call(expr: &Expr) -> bool {
    calls(expr, |function| function.call.shape.input == InputKind::Scalar)
}

/// What must happen to a node while those beneath it are still as they were written.
fn prepare(node: LogicalPlan) -> Result<LogicalPlan> {
    match node {
        // These hand their expressions to the table, which would not see a node beneath them.
        LogicalPlan::Dml(dml)
            if matches!(dml.op, WriteOp::Update | WriteOp::Delete)
                && dml.input.exists(|node| Ok(node_calls(node, |_| true)))? =>
        {
            not_impl_err!(
                "UPDATE and DELETE cannot call scripts: use CREATE OR REPLACE TABLE ... AS SELECT"
            )
        }
        LogicalPlan::Filter(filter) if has_call(&filter.predicate) => join::sink_equalities(filter),
        node => Ok(node),
    }
}

fn lift_node(node: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    if !node_calls(&node, |_| true) {
        return Ok(node);
    }
    if correlated::is_correlated(&node)? {
        return correlated::postpone(node, names);
    }
    match node {
        LogicalPlan::Projection(projection) => lift_projection(projection, names),
        LogicalPlan::Filter(Filter { predicate, input, .. }) => {
            lift_filter(split_conjunction_owned(predicate), Arc::unwrap_or_clone(input), names)
        }
        LogicalPlan::Values(values) => lift_values(values, names),
        LogicalPlan::Join(join) => join::lift(join, names),
        LogicalPlan::Aggregate(aggregate) => set::lift(aggregate, names),
        LogicalPlan::Sort(_) | LogicalPlan::Window(_) | LogicalPlan::Repartition(_) => {
            let schema = node.schema().clone();
            let mut lifter = Lifter::new(node.inputs()[0].clone(), names);
            let preserver = NamePreserver::new(&node);
            let node = node.map_expressions(|expr| {
                let name = preserver.save(&expr);
                Ok(Transformed::yes(name.restore(lifter.lift(expr, &[])?)))
            })?;
            let node = node.data.map_children(|_| Ok(Transformed::yes(lifter.plan.clone())))?;
            restore(node.data.recompute_schema()?, &schema)
        }
        // The optimizer makes this an aggregate before calls are lifted again.
        LogicalPlan::Distinct(Distinct::On(_)) if !node_calls(&node, ScriptFunction::emits) => {
            Ok(node)
        }
        _ => not_impl_err!("a script cannot be called in {}", node.display()),
    }
}

/// The terms without calls go first, and each call sees only the rows that the terms before it kept.
fn lift_filter(terms: Vec<Expr>, input: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let schema = input.schema().clone();
    let mut lifter = Lifter::new(input, names);
    let (calling, plain): (Vec<_>, Vec<_>) = terms.into_iter().partition(has_call);
    for term in conjunction(plain).into_iter().chain(calling) {
        let term = lifter.lift(term, &[])?;
        lifter.filter(term)?;
    }
    restore(lifter.plan, &schema)
}

fn lift_projection(projection: Projection, names: &Names) -> Result<LogicalPlan> {
    let Projection { expr: mut items, input, schema, .. } = projection;
    let mut lifter = Lifter::new(Arc::unwrap_or_clone(input), names);
    let is_emitted = |item: &Expr| calls(item, ScriptFunction::emits);
    let has_emitted = items.iter().any(is_emitted);
    for item in items.iter_mut().filter(|item| !is_emitted(item)) {
        let expr = std::mem::take(item).unalias();
        // Pass-through columns are computed once for each input row.
        *item = if has_emitted { lifter.evaluate(expr, &[])? } else { lifter.lift(expr, &[])? };
    }
    let mut results = Vec::new();
    for item in items.iter_mut().filter(|item| is_emitted(item)) {
        let emitted = std::mem::take(item).transform_down(|expr| {
            match (ScriptFunction::of(&expr).filter(|function| function.emits()).cloned(), expr) {
                (Some(function), Expr::ScalarFunction(ScalarFunction { args, .. })) => {
                    if function.position == 0 {
                        results = lifter.call_scalar(&function.call, args, &[])?;
                    }
                    Ok(Transformed::yes(results[function.position].clone()))
                }
                (_, expr) => Ok(Transformed::no(expr)),
            }
        });
        *item = emitted?.data;
    }
    lifter.finish(items, &schema)
}

/// Numbers the rows, and moves each cell with a call into a `CASE` over that number.
fn lift_values(Values { schema, mut values }: Values, names: &Names) -> Result<LogicalPlan> {
    let number = names.column("row");
    let mut branches = vec![Vec::new(); schema.fields().len()];
    for (index, row) in (0_u64..).zip(&mut values) {
        for ((cell, field), branches) in row.iter_mut().zip(schema.fields()).zip(&mut branches) {
            if has_call(cell) {
                let null = lit(ScalarValue::try_from(field.data_type())?);
                branches.push((lit(index).into(), std::mem::replace(cell, null).into()));
            }
        }
        row.push(lit(index));
    }
    let mut fields: Vec<_> = schema.fields().iter().map(|field| field.as_ref().clone()).collect();
    fields.push(Field::new(&number.name, DataType::UInt64, false));
    let numbered =
        DFSchema::from_unqualified_fields(fields.into(), schema.metadata().clone())?.into();
    let mut lifter = Lifter::new(LogicalPlan::Values(Values { schema: numbered, values }), names);

    let mut items = Vec::new();
    for (column, branches) in lifter.plan.schema().columns().into_iter().zip(branches) {
        let (number, mut item) = (Expr::Column(number.clone()), Expr::Column(column));
        if !branches.is_empty() {
            item = Expr::Case(Case::new(Some(number.into()), branches, Some(item.into())));
        }
        items.push(lifter.lift(item, &[])?);
    }
    lifter.finish(items, &schema)
}

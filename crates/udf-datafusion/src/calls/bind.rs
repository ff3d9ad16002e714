//! Finds the scripts that a statement calls, and settles their output columns.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use datafusion::common::{DFSchema, DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawScalarExpr};
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{
    self, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArgumentList, FunctionArguments, Ident, ObjectName, Select, SelectItem, SetExpr,
    TableObject, VisitMut, VisitorMut,
};
use udf_types::{Column, InputKind, OutputKind};

use super::emits_clause;
use super::function::{Call, ScriptFunction};
use super::unique_keys::{ForgetKeys, forget_keys};
use crate::scope::Scope;
use crate::syntax::{declared_columns, identifier};
use crate::types::declared_column;

/// Plans a statement, with the scripts that it calls.
///
/// `default_output_columns` needs the types of the arguments, which only planning tells, and
/// planning cannot wait for a runner. So each such call stops one attempt, and the next has its answer.
pub(crate) async fn plan(state: SessionState, statement: Statement) -> Result<LogicalPlan> {
    let scope = Scope::of(state.config())?;
    let inserted = inserted_columns(&state, &scope, &statement).await?;
    let mut answers = HashMap::new();
    loop {
        let mut binder = Binder {
            scope: &scope,
            state: state.clone(),
            answers: &answers,
            inserted: inserted.clone(),
            functions: HashMap::new(),
            emitting_calls: 0,
        };
        let mut statement = statement.clone();
        binder.bind_statement(&mut statement)?;
        let (mut state, question) = (binder.state, Arc::new(Question::default()));
        state.register_expr_planner(question.clone())?;
        state.register_relation_planner(Arc::new(ForgetKeys::default()))?;
        let planned = state.statement_to_plan(statement).await;

        let Some((ScriptFunction { name, call, .. }, input)) = question.0.get() else {
            return forget_keys(planned?);
        };
        let output = scope.default_output_columns(&call.script, input.clone()).await?;
        answers.insert(name.clone(), output);
    }
}

/// The columns that an `INSERT` fills from an `EMITS` call in its own select list.
async fn inserted_columns(
    state: &SessionState,
    scope: &Scope,
    statement: &Statement,
) -> Result<Option<Inserted>> {
    let insert = match statement {
        Statement::Statement(statement) => match statement.as_ref() {
            ast::Statement::Insert(insert) => insert,
            _ => return Ok(None),
        },
        Statement::Explain(explain) => {
            return Box::pin(inserted_columns(state, scope, &explain.statement)).await;
        }
        _ => return Ok(None),
    };
    let (TableObject::TableName(table), Some(SetExpr::Select(select))) =
        (&insert.table, insert.source.as_ref().map(|query| query.body.as_ref()))
    else {
        return Ok(None);
    };
    let items = &select.projection;
    let is_dynamic = |item: &SelectItem| {
        let call = item_function(item).and_then(|function| find_call(scope, function).ok()?);
        call.is_some_and(|call| call.output.is_empty())
    };
    let is_wildcard = |item: &SelectItem| {
        matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
    };
    let Some(position) = items.iter().position(is_dynamic) else { return Ok(None) };
    if items.iter().any(is_wildcard) {
        return Ok(None);
    }

    // The planner reports a missing table or column.
    let table = object_name_to_table_reference(table.clone(), true)?;
    let Some(table) = state.schema_for_ref(table.clone())?.table(table.table()).await? else {
        return Ok(None);
    };
    let declared = scope.engine.declarations.of(&table);
    let named = |name: &ObjectName| declared.find(&name.0.last()?.as_ident()?.value);
    let mut fields: Vec<_> = insert.columns.iter().filter_map(named).map(|found| found.1).collect();
    if insert.columns.is_empty() {
        fields.extend(&declared);
    }
    let count = (fields.len() + 1).saturating_sub(items.len());
    let columns = fields.into_iter().skip(position).take(count).map(|field| declared_column(field));
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    Ok((!columns.is_empty()).then(|| Inserted { item: items[position].clone(), columns }))
}

#[derive(Clone)]
struct Inserted {
    item: SelectItem,
    columns: Vec<Column>,
}

struct Binder<'a> {
    scope: &'a Scope,
    /// Gets a function for each call.
    state: SessionState,
    /// What `default_output_columns` gave, by the name of the `EMITS` call.
    answers: &'a HashMap<String, Vec<Column>>,
    inserted: Option<Inserted>,
    functions: HashMap<String, Arc<Call>>,
    emitting_calls: usize,
}

impl Binder<'_> {
    fn bind_statement(&mut self, statement: &mut Statement) -> Result<()> {
        let visited = match statement {
            Statement::Statement(statement) => statement.visit(self),
            Statement::Explain(explain) => return self.bind_statement(&mut explain.statement),
            Statement::CopyTo(copy) => match &mut copy.source {
                CopyToSource::Query(query) => query.visit(self),
                CopyToSource::Relation(_) => return Ok(()),
            },
            _ => return Ok(()),
        };
        visited.break_value().map_or(Ok(()), Err)
    }

    /// The call that `function` makes, unless it is no script or has been bound already.
    fn unbound_call(&self, function: &Function) -> Result<Option<Call>> {
        let last = function.name.0.last().and_then(|part| part.as_ident());
        if last.is_some_and(|name| self.functions.contains_key(&name.value)) {
            return Ok(None);
        }
        find_call(self.scope, function)
    }

    /// Replaces an `EMITS` call in the select list with an item for each of its columns.
    fn bind_select(&mut self, select: &mut Select) -> Result<()> {
        let mut emitting = None;
        for (position, item) in select.projection.iter().enumerate() {
            let Some(function) = item_function(item) else { continue };
            if let Some(call) = self.unbound_call(function)?
                && call.shape.output == OutputKind::Emits
                && emitting.replace((position, function.clone(), call)).is_some()
            {
                return plan_err!("a select list can call only one script that EMITS");
            }
        }
        let Some((position, function, call)) = emitting else { return Ok(()) };
        let items = self.bind_emits(&select.projection[position], function, call)?;
        select.projection.splice(position..=position, items);
        Ok(())
    }

    fn bind_emits(
        &mut self,
        item: &SelectItem,
        mut function: Function,
        mut call: Call,
    ) -> Result<Vec<SelectItem>> {
        self.emitting_calls += 1;
        let script = call.script.clone();
        let name = self.free_name(format!("{script}#{}", self.emitting_calls), &call);
        let inserted = self.inserted.take_if(|inserted| inserted.item == *item);
        if let Some(columns) = emits_clause::column_list(&function) {
            if !call.output.is_empty() {
                return plan_err!(
                    "the script {script} declares its output, so a call has no EMITS"
                );
            }
            call.output = declared_columns(columns)?;
            function.within_group.clear();
        } else if let Some(inserted) = inserted {
            call.output = inserted.columns;
        } else if let Some(answer) = self.answers.get(&name) {
            call.output.clone_from(answer);
        }
        check_clauses(&mut function, &call)?;

        let call = Arc::new(call);
        if call.output.is_empty() {
            // Only a scalar function meets the `Question` together with its input's schema.
            let name = self.name_function(&mut function, name, &call);
            let unsettled = ScalarUDF::new_from_impl(ScriptFunction::new(name, call, 0));
            self.state.register_udf(unsettled.into())?;
            return Ok(vec![SelectItem::UnnamedExpr(Expr::Function(function))]);
        }
        let names = match (item, call.output.len()) {
            (SelectItem::ExprWithAlias { alias, .. }, 1) => vec![alias.clone()],
            (SelectItem::ExprWithAlias { alias, .. }, count) => {
                return plan_err!("the alias {alias} cannot name the {count} columns of {script}");
            }
            _ => call.output.iter().map(|column| Ident::with_quote('"', &column.name)).collect(),
        };
        let mut items = Vec::new();
        for (position, alias) in names.into_iter().enumerate() {
            let name = format!("{name}.{position}");
            let name = self.name_function(&mut function, name, &call);
            ScriptFunction::new(name, call.clone(), position).register(&mut self.state)?;
            let no_arguments = FunctionArgumentList {
                duplicate_treatment: None,
                args: Vec::new(),
                clauses: Vec::new(),
            };
            let expr = Expr::Function(function.clone());
            (function.args, function.filter) = (FunctionArguments::List(no_arguments), None);
            items.push(SelectItem::ExprWithAlias { expr, alias });
        }
        Ok(items)
    }

    fn bind_expr(&mut self, expr: &mut Expr) -> Result<()> {
        let Expr::Function(function) = expr else { return Ok(()) };
        let has_emits = emits_clause::column_list(function).is_some();
        let Some(call) = self.unbound_call(function)? else {
            if has_emits {
                return plan_err!("EMITS follows {}, which is not a script", function.name);
            }
            return Ok(());
        };
        let script = &call.script;
        if call.shape.output == OutputKind::Emits {
            return plan_err!(
                "the script {script} EMITS, so it must be a whole item of a select list"
            );
        }
        if has_emits {
            return plan_err!("the script {script} RETURNS a value, so a call has no EMITS");
        }
        check_clauses(function, &call)?;
        let call = Arc::new(call);
        let name = self.name_function(function, call.script.to_string(), &call);
        ScriptFunction::new(name, call, 0).register(&mut self.state)
    }

    /// Points `function` at a name that means `call` alone.
    fn name_function(&mut self, function: &mut Function, name: String, call: &Arc<Call>) -> String {
        let name = self.free_name(name, call);
        self.functions.insert(name.clone(), call.clone());
        function.name = ObjectName::from(vec![Ident::with_quote('"', &name)]);
        name
    }

    fn free_name(&self, mut name: String, call: &Call) -> String {
        while self.functions.get(&name).is_some_and(|other| **other != *call) {
            name.push('#');
        }
        name
    }
}

impl VisitorMut for Binder<'_> {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        self.bind_select(select).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        self.bind_expr(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

fn item_function(item: &SelectItem) -> Option<&Function> {
    match item {
        SelectItem::UnnamedExpr(Expr::Function(function))
        | SelectItem::ExprWithAlias { expr: Expr::Function(function), .. } => Some(function),
        _ => None,
    }
}

fn find_call(scope: &Scope, function: &Function) -> Result<Option<Call>> {
    let parts = function.name.0.iter().filter_map(|part| part.as_ident());
    let name: Vec<_> = parts.map(|part| identifier(&part.value, part.quote_style)).collect();
    let has_parentheses = function.args != FunctionArguments::None;
    let Some(script) = scope.script(&name).filter(|_| has_parentheses) else { return Ok(None) };
    let refusal =
        || plan_datafusion_err!("{script} is an adapter script, which queries cannot call");
    Call::of(&script).map(Some).ok_or_else(refusal)
}

/// Refuses the clauses that the planner would ignore or misread, and puts NULLs last by default.
fn check_clauses(function: &mut Function, call: &Call) -> Result<()> {
    let refuse =
        |what| plan_err!("the {} script {} takes no {what}", call.shape.input, call.script);
    let FunctionArguments::List(list) = &mut function.args else {
        return refuse("query as its argument list");
    };
    let is_plain = |argument| matches!(argument, &FunctionArg::Unnamed(FunctionArgExpr::Expr(_)));
    let is_scalar = call.shape.input == InputKind::Scalar;
    let clauses = [
        (!list.args.iter().all(is_plain), "named argument or *"),
        (function.over.is_some(), "OVER"),
        (!function.within_group.is_empty(), "WITHIN GROUP"),
        (function.null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
        (is_scalar && function.filter.is_some(), "FILTER"),
        (is_scalar && list.duplicate_treatment.is_some(), "DISTINCT or ALL"),
        (is_scalar && !list.clauses.is_empty(), "ORDER BY or other clause"),
    ];
    if let Some((_, clause)) = clauses.into_iter().find(|(is_present, _)| *is_present) {
        return refuse(clause);
    }
    for clause in &mut list.clauses {
        if let FunctionArgumentClause::OrderBy(keys) = clause {
            keys.iter_mut().for_each(|key| _ = key.options.nulls_first.get_or_insert(false));
        }
    }
    Ok(())
}

/// Stops the planner at the first call whose output is not settled, and notes its input columns.
#[derive(Debug, Default)]
struct Question(OnceLock<(ScriptFunction, Vec<Column>)>);

impl ExprPlanner for Question {
    fn plan_scalar(
        &self,
        expr: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        let function = expr.func.inner().downcast_ref::<ScriptFunction>();
        let Some(function) = function.filter(|function| function.call.output.is_empty()) else {
            return Ok(PlannerResult::Original(expr));
        };
        let input = function.call.input(&expr.args, schema)?;
        self.0.get_or_init(|| (function.clone(), input));
        plan_err!("the output of {} is not settled", function.call.script)
    }
}

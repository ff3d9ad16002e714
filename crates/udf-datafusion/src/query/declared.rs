//! Applies a column's declared type where a query names the column straight from its table.
//!
//! The type cannot travel in field metadata, which DataFusion also hands to `COALESCE(column, ...)`
//! and to unions, whose values need not fit it.

use std::collections::HashMap;

use datafusion::arrow::datatypes::Fields;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, FromTable, FunctionArg, FunctionArgExpr, FunctionArguments,
    ObjectName, Select, TableFactor, TableWithJoins, Value, VisitorMut,
};
use udf_types::{Column, Columns, SqlType};

use super::names::{identifier, parts};
use super::visit::{Flow, GO_ON, visit};
use crate::scope::Scope;
use crate::{syntax, types};

/// A script with dynamic input gets such a column in its declared type, and a text that is compared
/// with a CHAR column is padded as the column is. `tables` has the columns for each folded name.
pub(super) fn apply(
    statement: &mut Statement,
    tables: &HashMap<ObjectName, Fields>,
    scope: &Scope,
    state: &mut SessionState,
) -> Result<()> {
    let mut applier = Applier { tables, scope, sources: Vec::new(), casts: Vec::new() };
    visit(statement, &mut applier);
    applier.casts.into_iter().try_for_each(|cast| types::register_cast(cast, state).map(drop))
}

struct Applier<'a> {
    tables: &'a HashMap<ObjectName, Fields>,
    scope: &'a Scope,
    /// For each enclosing FROM, its declared columns with their qualifiers.
    sources: Vec<Vec<(String, Column)>>,
    casts: Vec<Column>,
}

impl Applier<'_> {
    fn enter(&mut self, from: &[TableWithJoins]) {
        let joined = from.iter().flat_map(|it| &it.joins).map(|join| &join.relation);
        let mut columns = Vec::new();
        for factor in from.iter().map(|it| &it.relation).chain(joined) {
            if let TableFactor::Table { name, alias, args: None, .. } = factor
                && let Some(fields) = self.tables.get(name)
                && let Some(qualifier) = alias.as_ref().map(|it| &it.name).or(parts(name).last())
            {
                for (position, field) in fields.iter().enumerate() {
                    let renamed = alias.as_ref().and_then(|alias| alias.columns.get(position));
                    let name = renamed.map_or(field.name(), |column| &column.name.value);
                    let column = types::declared_type(field).map(|it| Column::new(name, it));
                    columns.extend(column.map(|column| (qualifier.value.clone(), column)));
                }
            }
        }
        self.sources.push(columns);
    }

    fn type_of(&self, expr: &Expr) -> Option<SqlType> {
        let names = match expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(names) => names,
            _ => return None,
        };
        let (name, qualifiers) = names.split_last()?;
        let mut found = self.sources.last()?.iter().filter(|(qualifier, column)| {
            column.name == name.value && qualifiers.last().is_none_or(|it| it.value == *qualifier)
        });
        found.next().filter(|_| found.next().is_none()).map(|(_, column)| column.sql_type)
    }

    fn pad(&self, column: &Expr, other: &mut Expr) {
        if let Expr::Value(literal) = other
            && let Value::SingleQuotedString(text) = &mut literal.value
            && let Some(SqlType::Char { length, .. }) = self.type_of(column)
        {
            *text = format!("{:1$}", text.trim_end_matches(' '), length as usize);
        }
    }

    fn declare_arguments(&mut self, call: &mut ast::Function) {
        let script = self.scope.script(&Vec::from_iter(parts(&call.name).map(identifier)));
        let input = script.as_ref().and_then(|script| script.signature()).map(|it| &it.input);
        let (Some(Columns::Dynamic), FunctionArguments::List(list)) = (input, &mut call.args)
        else {
            return;
        };
        for argument in &mut list.args {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = argument
                && let Some(declared) = self.type_of(value)
            {
                let cast = Column::new("CAST", declared);
                *value = syntax::call(&types::cast_name(&cast), Some(value.clone()));
                self.casts.push(cast);
            }
        }
    }
}

impl VisitorMut for Applier<'_> {
    type Break = !;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> Flow {
        match statement {
            ast::Statement::Update(update) => self.enter(std::slice::from_ref(&update.table)),
            ast::Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) =
                    &delete.from;
                self.enter(from);
            }
            _ => {}
        }
        GO_ON
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        self.enter(&select.from);
        GO_ON
    }

    fn post_visit_select(&mut self, _: &mut Select) -> Flow {
        self.sources.pop();
        GO_ON
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
        match expr {
            Expr::Function(call) => self.declare_arguments(call),
            Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right } => {
                self.pad(left, right);
                self.pad(right, left);
            }
            Expr::InList { expr, list, .. } => list.iter_mut().for_each(|it| self.pad(expr, it)),
            Expr::Between { expr, low, high, .. } => {
                self.pad(expr, low);
                self.pad(expr, high);
            }
            Expr::Case { operand: Some(operand), conditions, .. } => {
                conditions.iter_mut().for_each(|it| self.pad(operand, &mut it.condition));
            }
            _ => {}
        }
        GO_ON
    }
}

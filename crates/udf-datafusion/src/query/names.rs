//! Folds names as Exasol does, and keeps those of files and of DataFusion usable without quotes.
//!
//! An unquoted name becomes upper case, unless all that the statement reads spells it in one other
//! way. Where tables disagree it is upper case, and the statement sees their columns renamed to that.

use std::collections::{HashMap, HashSet};

use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArguments, Ident, ObjectName, ObjectNamePart, Query,
    TableAlias, TableAliasColumnDef, TableFactor, TableObject, VisitorMut,
};
use udf_types::{Columns, Identifier};

use super::declared;
use super::tables::{StatementTables, Table};
use super::visit::{Flow, GO_ON, visit};
use crate::catalog::existing;
use crate::scope::Scope;
use crate::{syntax, types};

/// Puts every name except those of functions in quotes, as it is to be looked up.
pub(super) async fn fold(
    statement: &mut Statement,
    scope: &Scope,
    state: &mut SessionState,
    statement_tables: &mut StatementTables,
) -> Result<()> {
    let mut mentions = Mentions::default();
    visit(statement, &mut mentions);

    let (mut tables, mut spellings) = (HashMap::new(), Spellings::default());
    for name in &mentions.tables {
        let table = statement_tables.find(&Vec::from_iter(parts(name)), scope, state).await?;
        if !table.columns.is_empty() {
            table.name.iter().for_each(|part| spellings.offer(part));
            spellings.offer_columns(&table.columns);
        }
        if !matches!(&name.0[..], [_] if parts(name).any(|it| mentions.ctes.contains(&folded(it))))
        {
            tables.insert(name.clone(), table);
        }
    }
    statement_tables.qualifiers().for_each(|name| spellings.offer(name));
    mentions.generated.iter().for_each(|name| spellings.offer(name));
    for name in &mentions.functions {
        let script = scope.script(&Vec::from_iter(parts(name).map(identifier)));
        match script.as_ref().and_then(|it| it.signature()).map(|it| &it.output) {
            Some(Columns::Fixed(results)) => {
                results.iter().for_each(|it| spellings.offer(&it.name))
            }
            // Its results may have any name that the statement uses.
            Some(Columns::Dynamic) => mentions.unquoted.iter().for_each(|it| spellings.offer(it)),
            None => {}
        }
    }
    let mut folder = Folder { mentions, tables, spellings, function_names: Vec::new() };
    let target = insert_of(statement).and_then(|insert| folder.fold_inserted_columns(insert));
    visit(statement, &mut folder);
    let tables = folder.tables.into_values().map(|table| (exact_name(&table), table.columns));
    declared::apply(statement, &tables.collect(), scope, state)?;
    match (insert_of(statement), target) {
        (Some(insert), Some(columns)) => types::cast_listed_values(insert, &columns, state),
        _ => Ok(()),
    }
}

fn insert_of(statement: &mut Statement) -> Option<&mut ast::Insert> {
    match statement {
        Statement::Explain(explain) => insert_of(&mut explain.statement),
        Statement::Statement(inner) => match &mut **inner {
            ast::Statement::Insert(insert) => Some(insert),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn parts(name: &ObjectName) -> impl Iterator<Item = &Ident> {
    name.0.iter().filter_map(ObjectNamePart::as_ident)
}

pub(super) fn identifier(ident: &Ident) -> Identifier {
    syntax::identifier(&ident.value, ident.quote_style)
}

fn folded(ident: &Ident) -> String {
    identifier(ident).normalized().into_owned()
}

fn upper(name: &str) -> String {
    Identifier::new(name).normalized().into_owned()
}

fn exact(name: &str) -> Ident {
    Ident::with_quote('"', name)
}

fn exact_name(table: &Table) -> ObjectName {
    Vec::from_iter(table.name.iter().map(|part| exact(part))).into()
}

/// Fills in what the statement's own alias leaves open.
fn rename(alias: &mut Option<TableAlias>, qualifier: &str, columns: Vec<TableAliasColumnDef>) {
    let plain =
        TableAlias { explicit: true, name: exact(qualifier), columns: Vec::new(), at: None };
    let alias = alias.get_or_insert(plain);
    if alias.columns.is_empty() {
        alias.columns = columns;
    }
}

/// DataFusion's names for the columns of `VALUES`, and none for another query.
fn listed_columns(query: &Query) -> impl Iterator<Item = String> + use<> {
    let width = match &*query.body {
        ast::SetExpr::Values(values) => values.rows.first().map_or(0, |row| row.content.len()),
        _ => 0,
    };
    (1..=width).map(|number| format!("column{number}"))
}

/// For each name in upper case, how the statement is to spell it.
#[derive(Default)]
struct Spellings(HashMap<String, String>);

impl Spellings {
    fn offer(&mut self, name: &str) {
        let chosen = self.0.entry(upper(name)).or_insert_with(|| name.to_owned());
        if chosen != name {
            *chosen = upper(name);
        }
    }

    fn offer_columns(&mut self, columns: &Fields) {
        for column in columns {
            self.offer(column.name());
            if let DataType::Struct(members) = column.data_type() {
                self.offer_columns(members);
            }
        }
    }

    fn of(&self, ident: &Ident) -> String {
        let folded = folded(ident);
        self.0.get(&folded).filter(|_| ident.quote_style.is_none()).cloned().unwrap_or(folded)
    }
}

#[derive(Default)]
struct Mentions {
    tables: HashSet<ObjectName>,
    functions: HashSet<ObjectName>,
    ctes: HashSet<String>,
    quoted: HashSet<String>,
    /// In upper case.
    unquoted: HashSet<String>,
    /// The columns that DataFusion names by itself.
    generated: HashSet<String>,
}

impl VisitorMut for Mentions {
    type Break = !;

    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.extend(ctes.map(|cte| folded(&cte.alias.name)));
        self.generated.extend(listed_columns(query));
        GO_ON
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> Flow {
        if matches!(table, TableFactor::Table { args: Some(_), .. }) {
            self.generated.insert("value".into());
        }
        GO_ON
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> Flow {
        self.tables.insert(name.clone());
        GO_ON
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        if let Expr::Function(function) = expr {
            self.functions.insert(function.name.clone());
        }
        GO_ON
    }

    fn pre_visit_ident(&mut self, ident: &mut Ident) -> Flow {
        let names = if ident.quote_style.is_some() { &mut self.quoted } else { &mut self.unquoted };
        names.insert(folded(ident));
        GO_ON
    }
}

struct Folder {
    mentions: Mentions,
    tables: HashMap<ObjectName, Table>,
    spellings: Spellings,
    /// Set aside while their arguments are visited.
    function_names: Vec<ObjectName>,
}

impl Folder {
    /// The table's columns as the statement spells them, if that differs from their own names.
    fn renamed_columns(&self, columns: &Fields) -> Option<Vec<TableAliasColumnDef>> {
        let mut namesakes = HashMap::<String, usize>::new();
        columns.iter().for_each(|column| *namesakes.entry(upper(column.name())).or_default() += 1);
        let spell = |name: &String| {
            let upper = upper(name);
            let is_free = namesakes[&upper] == 1 && !self.mentions.quoted.contains(name);
            let is_used = is_free && self.mentions.unquoted.contains(&upper);
            self.spellings.0.get(&upper).filter(|_| is_used).unwrap_or(name).clone()
        };
        let names: Vec<_> = columns.iter().map(|column| spell(column.name())).collect();
        let define = |name: &String| TableAliasColumnDef { name: exact(name), data_type: None };
        let differ = !names.iter().eq(columns.iter().map(|column| column.name()));
        differ.then(|| names.iter().map(define).collect())
    }

    /// The same for the columns that DataFusion names by itself.
    fn rename_generated(
        &self,
        alias: &mut Option<TableAlias>,
        qualifier: &str,
        names: impl IntoIterator<Item = String>,
    ) {
        let columns = names.into_iter().map(|name| Field::new(name, DataType::Null, true));
        if let Some(renamed) = self.renamed_columns(&columns.collect()) {
            rename(alias, qualifier, renamed);
        }
    }

    /// The columns of an INSERT are those of its target, whatever it reads. Gives all of the target's.
    fn fold_inserted_columns(&self, insert: &mut ast::Insert) -> Option<Fields> {
        let TableObject::TableName(name) = &insert.table else { return None };
        let table = self.tables.get(name)?;
        for column in &mut insert.columns {
            let names = table.columns.iter().map(|column| column.name());
            let found = parts(column).last().and_then(|it| existing(&identifier(it), names));
            found.into_iter().for_each(|name| *column = exact(name).into());
        }
        Some(table.columns.clone())
    }

    fn set_aside(&mut self, name: &mut ObjectName) {
        self.function_names.push(std::mem::replace(name, ObjectName(Vec::new())));
    }

    fn put_back(&mut self, name: &mut ObjectName) {
        self.function_names.pop().into_iter().for_each(|original| *name = original);
    }
}

impl VisitorMut for Folder {
    type Break = !;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> Flow {
        match factor {
            TableFactor::Table { name, alias, args: Some(_), .. } => {
                let function = parts(name).last().map(|it| it.value.to_lowercase());
                if let Some(series @ ("range" | "generate_series")) = function.as_deref() {
                    self.rename_generated(alias, &format!("{series}()"), ["value".into()]);
                }
                self.set_aside(name);
            }
            TableFactor::Table { name, alias, .. } => {
                if let (Some(table), Some(last)) = (self.tables.get(name), parts(name).last()) {
                    let (qualifier, renamed) =
                        (self.spellings.of(last), self.renamed_columns(&table.columns));
                    if renamed.is_some() || table.name.last() != Some(&qualifier) {
                        rename(alias, &qualifier, renamed.unwrap_or_default());
                    }
                }
            }
            TableFactor::Derived { subquery, alias, .. } => {
                self.rename_generated(alias, "values", listed_columns(subquery));
            }
            _ => {}
        }
        GO_ON
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> Flow {
        if let TableFactor::Table { name, args: Some(_), .. } = factor {
            self.put_back(name);
        }
        GO_ON
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> Flow {
        if let Some(table) = self.tables.get(name) {
            *name = exact_name(table);
        }
        GO_ON
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        let Expr::Function(function) = expr else { return GO_ON };
        self.set_aside(&mut function.name);
        if let FunctionArguments::List(list) = &mut function.args {
            for argument in &mut list.args {
                if let FunctionArg::Named { name, .. } = argument
                    && name.quote_style.is_none()
                {
                    *name = exact(&name.value.to_lowercase());
                }
            }
        }
        GO_ON
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        if let Expr::Function(function) = expr {
            self.put_back(&mut function.name);
        }
        GO_ON
    }

    fn pre_visit_ident(&mut self, ident: &mut Ident) -> Flow {
        let is_variable = ident.value.starts_with('@');
        if ident.quote_style.is_none() && !is_variable {
            (ident.value, ident.quote_style) = (self.spellings.of(ident), Some('"'));
        }
        GO_ON
    }
}

//! IMPORT and EXPORT, each of which asks a script for the query that does the work.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::sum;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use udf_calls::calls::{GenerateSqlForExportSpec, GenerateSqlForImportSpec};
use udf_calls::payloads::{
    ConnectionInformation, ExportSpecification, ImportSpecification, Parameter,
};
use udf_types::{Column, Identifier};

use super::definitions::{credentials, no_connection};
use super::{blame_query, with_parameters};
use crate::catalog::Script;
use crate::error::invalid;
use crate::query::{Query, StatementTables, check_read_only, read_only};
use crate::scope::Scope;
use crate::syntax::{self, Reader};
use crate::types;

/// `SCRIPT name [AT connection] [WITH key = value ...]`
struct ScriptClause {
    script: Arc<Script>,
    connection_name: Option<String>,
    connection_information: Option<ConnectionInformation>,
    parameters: Vec<Parameter>,
}

impl ScriptClause {
    fn read(scope: &Scope, reader: &mut Reader<'_>) -> Result<Self> {
        if !reader.take("SCRIPT") {
            return Err(reader.expected("SCRIPT, the only source and target of IMPORT and EXPORT,"));
        }
        let script = scope.required_script(&reader.name()?)?;
        let (mut connection_name, mut connection_information) = (None, None);
        if reader.take("AT") {
            if let Some(address) = reader.take_string() {
                connection_information = Some(credentials(address, reader)?);
            } else {
                let name = reader.identifier()?.normalized().into_owned();
                let stored = scope.engine.catalog.read().connections.get(&name).cloned();
                let stored = stored.ok_or_else(|| no_connection(&name))?;
                if reader.is_at("USER") {
                    connection_information = Some(credentials(stored.address, reader)?);
                } else {
                    connection_name = Some(name);
                }
            }
        }
        let parameters = with_parameters(scope, reader)?;
        Ok(Self { script, connection_name, connection_information, parameters })
    }

    /// Asks for the query. `columns` are those of a subselect, which may have none.
    async fn import_sql(self, scope: &Arc<Scope>, columns: Option<&[Column]>) -> Result<String> {
        let import_specification = ImportSpecification {
            connection_name: self.connection_name,
            connection_information: self.connection_information,
            parameters: self.parameters,
            ..ImportSpecification::for_subselect(columns)
        };
        let metadata = scope.single_call_metadata(&self.script);
        scope
            .invoke(&self.script, GenerateSqlForImportSpec { metadata, import_specification })
            .await
    }
}

/// The tokens of the one query that a script has written.
fn query_tokens(scope: &Arc<Scope>, sql: &str) -> Result<Vec<TokenWithSpan>> {
    let mut statements = syntax::split_statements(sql);
    let only = statements.next().filter(|_| statements.next().is_none());
    let tokens = syntax::tokenize(scope, only.map_or("", |statement| statement.text))?;
    let reader = Reader::new(&tokens);
    if reader.is_at("IMPORT") {
        let opening = syntax::keywords("SELECT * FROM (");
        Ok(opening.chain(tokens).chain(syntax::keywords(")")).collect())
    } else if ["SELECT", "WITH", "VALUES", "("].iter().any(|start| reader.is_at(start)) {
        Ok(tokens)
    } else {
        Err(invalid("it is not one SELECT"))
    }
}

/// Plans the query that `script` has written, in a scope that is nested for it. It may only read.
pub(crate) async fn plan_script_query(
    nested: &Arc<Scope>,
    script: &Script,
    sql: &str,
    tables: StatementTables,
) -> Result<LogicalPlan> {
    let plan = async {
        let plan = Query { tables, ..query_tokens(nested, sql)?.into() }.plan(nested).await?;
        check_read_only(&plan, "it").map(|()| plan)
    };
    plan.await.map_err(|error| blame_query(script, &error))
}

/// `IMPORT [INTO (name type, ...)] FROM SCRIPT ...`
pub(crate) async fn import_as_subselect(
    scope: &Arc<Scope>,
    mut reader: Reader<'_>,
) -> Result<LogicalPlan> {
    reader.expect("IMPORT")?;
    let mut columns = Vec::new();
    if reader.take("INTO") {
        let list = reader.parenthesized()?;
        let list = list.ok_or_else(|| reader.expected("the subselect's columns in parentheses"))?;
        columns = syntax::declared_columns(&syntax::declaration(list))?;
    }
    reader.expect("FROM")?;
    let clause = ScriptClause::read(scope, &mut reader)?;
    reader.end()?;
    let script = Arc::clone(&clause.script);
    let nested = scope.nested(&script)?;
    let sql = clause.import_sql(scope, Some(&columns)).await?;
    let plan = plan_script_query(&nested, &script, &sql, StatementTables::default()).await?;
    if columns.is_empty() {
        return Ok(plan);
    }
    types::conform(plan, &columns).map_err(|error| blame_query(&script, &error))
}

/// `IMPORT INTO table [(column, ...)] FROM SCRIPT ...`, or a subselect that stands alone.
pub(super) async fn import(scope: &Arc<Scope>, mut reader: Reader<'_>) -> Result<LogicalPlan> {
    if reader.is_at("IMPORT INTO (") || !reader.take("IMPORT INTO") {
        return import_as_subselect(scope, reader).await;
    }
    if !scope.grants.writes {
        return Err(read_only("this statement"));
    }
    let start = reader;
    // A wrong target is the user's fault, and is found before the script is asked.
    table_and_columns(scope, &mut reader).await?;
    let target = reader.since(start);
    reader.expect("FROM")?;
    let clause = ScriptClause::read(scope, &mut reader)?;
    reader.end()?;
    let script = Arc::clone(&clause.script);
    let nested = scope.nested(&script)?;
    let sql = clause.import_sql(scope, None).await?;
    // As one INSERT, so that a script with dynamic output gets the table's columns.
    let plan = async {
        let opening = syntax::keywords("INSERT INTO ").chain(target.iter().cloned());
        let tokens: Vec<_> = opening.chain(query_tokens(&nested, &sql)?).collect();
        let plan = Query::from(tokens).plan(&nested).await?;
        plan.inputs().into_iter().try_for_each(|input| check_read_only(input, "it"))?;
        Ok(plan)
    };
    plan.await.map_err(|error| blame_query(&script, &error))
}

/// Reads `table [(column, ...)]`, and plans a query of those columns. The table may be a file.
async fn table_and_columns(scope: &Arc<Scope>, reader: &mut Reader<'_>) -> Result<LogicalPlan> {
    let start = *reader;
    if reader.take_string().is_none() {
        reader.name()?;
    }
    let table = reader.since(start);
    let all = [TokenWithSpan::wrap(Token::Mul)];
    let columns = reader.parenthesized()?.unwrap_or(&all);
    let select = syntax::keywords("SELECT ").chain(columns.iter().cloned());
    let tokens: Vec<_> =
        select.chain(syntax::keywords(" FROM ")).chain(table.iter().cloned()).collect();
    Query::from(tokens).plan(scope).await
}

/// What follows `EXPORT`: `{table [(column, ...)] | (query)} INTO SCRIPT ...`
pub(super) async fn export(scope: &Arc<Scope>, mut reader: Reader<'_>) -> Result<LogicalPlan> {
    let source = match reader.parenthesized()? {
        Some(query) => {
            let plan = Query::from(query.to_vec()).plan(scope).await?;
            check_read_only(&plan, "an exported query")?;
            without_qualifiers(plan)?
        }
        None => table_and_columns(scope, &mut reader).await?,
    };
    reader.expect("INTO")?;
    let ScriptClause { script, connection_name, connection_information, parameters } =
        ScriptClause::read(scope, &mut reader)?;
    let mut export_specification = ExportSpecification {
        source_column_names: source.schema().columns().iter().map(column_in_sql).collect(),
        connection_name,
        connection_information,
        parameters,
        ..ExportSpecification::default()
    };
    while !reader.rest().is_empty() {
        if reader.take("REPLACE") {
            export_specification.has_replace = true;
        } else if reader.take("TRUNCATE") {
            export_specification.has_truncate = true;
        } else if reader.take("CREATED BY") {
            export_specification.created_by = Some(reader.string()?);
        } else {
            return Err(
                reader.expected("REPLACE, TRUNCATE, CREATED BY or the end of the statement")
            );
        }
    }
    let (nested, metadata) = (scope.nested(&script)?, scope.single_call_metadata(&script));
    let sql =
        scope.invoke(&script, GenerateSqlForExportSpec { metadata, export_specification }).await?;
    let mut tables = StatementTables::default();
    tables.add(StatementTables::DUAL, source);
    summed(plan_script_query(&nested, &script, &sql, tables).await?)
}

/// Names the columns of a query as its result does. One whose name recurs keeps its qualifier.
fn without_qualifiers(plan: LogicalPlan) -> Result<LogicalPlan> {
    let schema = Arc::clone(plan.schema());
    let rename = |column: datafusion::common::Column| {
        let name = column.name.clone();
        let is_unique = schema.fields_with_unqualified_name(&name).len() == 1;
        if is_unique { Expr::Column(column).alias(name) } else { Expr::Column(column) }
    };
    LogicalPlanBuilder::from(plan).project(schema.columns().into_iter().map(rename))?.build()
}

fn column_in_sql(column: &datafusion::common::Column) -> String {
    let name = Identifier::quoted(&column.name);
    match &column.relation {
        Some(table) => format!("{}.{name}", Identifier::quoted(table.table())),
        None => name.to_string(),
    }
}

/// Export scripts report how many rows each of them has written, in a lone numeric column.
fn summed(plan: LogicalPlan) -> Result<LogicalPlan> {
    let ([count], [field]) = (&plan.schema().columns()[..], &plan.schema().fields()[..]) else {
        return Ok(plan);
    };
    if !field.data_type().is_numeric() {
        return Ok(plan);
    }
    let total = sum(Expr::Column(count.clone())).alias("ROWS_AFFECTED");
    LogicalPlanBuilder::from(plan).aggregate(Vec::<Expr>::new(), [total])?.build()
}

//! Runs one statement: Exasol's own here, and the others through DataFusion.

mod definitions;
mod execute;
mod schemas;
mod transfer;

use std::mem::DropGuard;
use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{CreateMemoryTable, DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::sqlparser::tokenizer::Token;
use futures_util::future::BoxFuture;
use udf_calls::ErrorCode;
use udf_calls::payloads::{BoundParameter, Parameter};

pub(crate) use self::transfer::{import_as_subselect, plan_script_query};
use crate::catalog::Script;
use crate::error::{coded, invalid, root_cause};
use crate::query::{Query, check_read_only, read_only};
use crate::scope::Scope;
use crate::syntax::{self, Reader};
use crate::{types, virtual_schema};

/// The user's statements come with the session's `context`, and those of scripts without.
///
/// It is boxed because a script's query may call a script.
pub(crate) fn run<'a>(
    scope: &'a Arc<Scope>,
    context: Option<&'a SessionContext>,
    sql: &'a str,
    parameters: &'a [BoundParameter],
) -> BoxFuture<'a, Result<DataFrame>> {
    Box::pin(async move {
        let mut statements = syntax::split_statements(sql);
        let (Some(statement), None) = (statements.next(), statements.next()) else {
            return Err(invalid("expected exactly one statement"));
        };
        let nothing =
            || Ok(DataFrame::new(scope.state()?, LogicalPlanBuilder::empty(false).build()?));
        if syntax::creates_script(statement.text) {
            definitions::create_script(scope, owner(scope, context)?, statement.text)?;
            return nothing();
        }
        let tokens = syntax::tokenize(scope, statement.text)?;
        let mut reader = Reader::new(&tokens);
        if context.is_some() {
            note_passwords(scope, reader);
        }
        // Every statement commits by itself.
        if reader.take("COMMIT") {
            reader.take("WORK");
            return reader.end().and_then(|()| nothing());
        }
        if let Some(definition) = Definition::read(&mut reader) {
            definition.apply(scope, owner(scope, context)?, reader).await?;
            return nothing();
        }
        let plan = plan(scope, reader, parameters).await?;
        if !scope.grants.writes {
            check_read_only(&plan, "this statement")?;
        }
        execute_plan(scope, context, plan).await
    })
}

/// Comes before parsing, whose errors may quote any part of a statement.
fn note_passwords(scope: &Scope, mut reader: Reader<'_>) {
    loop {
        let is_password = reader.take("IDENTIFIED BY");
        match reader.next() {
            None => return,
            Some(Token::SingleQuotedString(text)) if is_password => scope.engine.secrets.add(text),
            Some(Token::Word(word)) if is_password => scope.engine.secrets.add(&word.value),
            Some(_) => {}
        }
    }
}

/// The context, if this statement may change the session itself.
fn owner<'a>(scope: &Scope, context: Option<&'a SessionContext>) -> Result<&'a SessionContext> {
    if !scope.grants.writes {
        return Err(read_only("this statement"));
    }
    let message = "a script's query cannot change scripts, connections, schemas or settings";
    context.ok_or_else(|| coded(ErrorCode::PermissionDenied, message))
}

#[derive(Clone, Copy)]
enum Definition {
    DropScript,
    CreateConnection { or_replace: bool },
    AlterConnection,
    DropConnection,
    CreateSchema,
    OpenSchema,
    DropSchema { is_virtual: bool, is_forced: bool },
    CreateVirtualSchema,
    AlterVirtualSchema,
}

impl Definition {
    const OPENINGS: [(&str, Self); 13] = [
        ("DROP SCRIPT", Self::DropScript),
        ("DROP ADAPTER SCRIPT", Self::DropScript),
        ("CREATE CONNECTION", Self::CreateConnection { or_replace: false }),
        ("CREATE OR REPLACE CONNECTION", Self::CreateConnection { or_replace: true }),
        ("ALTER CONNECTION", Self::AlterConnection),
        ("DROP CONNECTION", Self::DropConnection),
        ("CREATE SCHEMA", Self::CreateSchema),
        ("OPEN SCHEMA", Self::OpenSchema),
        ("DROP SCHEMA", Self::DropSchema { is_virtual: false, is_forced: false }),
        ("DROP VIRTUAL SCHEMA", Self::DropSchema { is_virtual: true, is_forced: false }),
        ("DROP FORCE VIRTUAL SCHEMA", Self::DropSchema { is_virtual: true, is_forced: true }),
        ("CREATE VIRTUAL SCHEMA", Self::CreateVirtualSchema),
        ("ALTER VIRTUAL SCHEMA", Self::AlterVirtualSchema),
    ];

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        Self::OPENINGS.into_iter().find(|(opening, _)| reader.take(opening)).map(|(_, it)| it)
    }

    async fn apply(
        self,
        scope: &Arc<Scope>,
        context: &SessionContext,
        reader: Reader<'_>,
    ) -> Result<()> {
        match self {
            Self::DropScript => definitions::drop_script(scope, context, reader),
            Self::CreateConnection { or_replace } => {
                definitions::set_connection(scope, reader, (!or_replace).then_some(false))
            }
            Self::AlterConnection => definitions::set_connection(scope, reader, Some(true)),
            Self::DropConnection => definitions::drop_connection(scope, reader),
            Self::CreateSchema => schemas::create(scope, context, reader),
            Self::OpenSchema => schemas::open(scope, context, reader),
            Self::DropSchema { is_virtual, is_forced } => {
                schemas::drop(scope, context, reader, is_virtual, is_forced).await
            }
            Self::CreateVirtualSchema => schemas::create_virtual(scope, reader).await,
            Self::AlterVirtualSchema => schemas::alter_virtual(scope, reader).await,
        }
    }
}

async fn plan(
    scope: &Arc<Scope>,
    mut reader: Reader<'_>,
    parameters: &[BoundParameter],
) -> Result<LogicalPlan> {
    let query = |reader: Reader<'_>| Query { parameters, ..reader.rest().to_vec().into() };
    let whole = reader;
    if reader.take("EXECUTE SCRIPT") {
        return execute::execute_script(scope, reader).await;
    }
    if reader.take("EXPLAIN VIRTUAL") {
        return virtual_schema::explain(scope, query(reader)).await;
    }
    let explains = reader.take("EXPLAIN");
    let analyzes = explains && reader.take("ANALYZE");
    let plan = if reader.is_at("IMPORT") {
        transfer::import(scope, reader).await?
    } else if reader.take("EXPORT") {
        transfer::export(scope, reader).await?
    } else {
        return query(whole).plan(scope).await;
    };
    if explains {
        LogicalPlanBuilder::from(plan).explain(false, analyzes)?.build()
    } else {
        Ok(plan)
    }
}

async fn execute_plan(
    scope: &Arc<Scope>,
    context: Option<&SessionContext>,
    plan: LogicalPlan,
) -> Result<DataFrame> {
    use DdlStatement::{CreateFunction, DropFunction};
    // It shares the session's tables, and runs `CREATE TABLE AS` in this scope.
    let scoped = SessionContext::new_with_state(scope.state()?);
    match plan {
        LogicalPlan::Statement(_) | LogicalPlan::Ddl(CreateFunction(_) | DropFunction(_)) => {
            owner(scope, context)?.execute_logical_plan(plan).await
        }
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create)) => {
            create_table(scope, scoped, create).await
        }
        _ => scoped.execute_logical_plan(plan).await,
    }
}

async fn create_table(
    scope: &Scope,
    context: SessionContext,
    mut create: CreateMemoryTable,
) -> Result<DataFrame> {
    let (name, declared) = (create.name.clone(), types::take_declarations(&mut create)?);
    let existing = context.table_provider(name.clone()).await.ok();
    let is_kept = existing.is_some() && create.if_not_exists;
    // DataFusion drops a table before it runs the query that replaces it, which may fail or be cancelled.
    let _restore = DropGuard::new((existing, name.clone()), |(existing, name)| {
        if let (Some(table), Ok(false)) = (existing, context.table_exist(name.clone())) {
            // There is nobody left to tell of a failure.
            let _ = context.register_table(name, table);
        }
    });
    let plan = LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create));
    let done = context.execute_logical_plan(plan).await?;
    if let Some(declared) = declared.filter(|_| !is_kept) {
        scope.engine.declarations.add(&context.table_provider(name).await?, declared);
    }
    Ok(done)
}

/// Reads `key = value ...`, with or without commas. The keys are folded, and NULL is `None`.
fn properties(scope: &Scope, reader: &mut Reader<'_>) -> Result<Vec<(String, Option<String>)>> {
    let mut properties: Vec<(String, Option<String>)> = Vec::new();
    loop {
        let key = reader.identifier()?.normalized().into_owned();
        reader.expect("=")?;
        let value = reader.literal()?;
        // Only the user names passwords, so that no script can fill the list.
        if scope.depth == 0
            && ["PASSWORD", "SECRET", "TOKEN"].iter().any(|word| key.to_uppercase().contains(word))
        {
            value.iter().for_each(|value| scope.engine.secrets.add(value));
        }
        if properties.iter().any(|(known, _)| *known == key) {
            return Err(invalid(format_args!("{key} is given twice")));
        }
        properties.push((key, value));
        let mut ahead = *reader;
        let has_more = reader.take(",") || (ahead.identifier().is_ok() && ahead.take("="));
        if !has_more {
            return Ok(properties);
        }
    }
}

/// Reads `WITH key = value ...` if it comes next. A key whose value is NULL is left out.
fn with_parameters(scope: &Scope, reader: &mut Reader<'_>) -> Result<Vec<Parameter>> {
    let given = if reader.take("WITH") { properties(scope, reader)? } else { Vec::new() };
    Ok(given.into_iter().filter_map(|(key, value)| Some(Parameter::new(key, value?))).collect())
}

/// Says whose SQL an error is about, since the user has not written it.
pub(crate) fn blame_query(script: &Script, error: &DataFusionError) -> DataFusionError {
    let cause = root_cause(error);
    coded(cause.code(), format_args!("the query from {script}: {}", cause.message()))
}

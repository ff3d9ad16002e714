//! Plans the statements that DataFusion knows, with Exasol's names, types and subselects.

mod constants;
mod declared;
mod names;
mod tables;
mod visit;

use std::sync::Arc;

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SQLOptions;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use futures_util::future::BoxFuture;
use udf_calls::ErrorCode;
use udf_calls::payloads::BoundParameter;

pub(crate) use self::tables::StatementTables;
use crate::error::{coded, invalid};
use crate::scope::Scope;
use crate::syntax::{self, Reader};
use crate::{calls, statements, types};

/// A statement that is yet to be planned.
#[derive(Default)]
pub(crate) struct Query<'a> {
    pub tokens: Vec<TokenWithSpan>,
    pub parameters: &'a [BoundParameter],
    pub tables: StatementTables,
}

impl From<Vec<TokenWithSpan>> for Query<'_> {
    fn from(tokens: Vec<TokenWithSpan>) -> Self {
        Self { tokens, ..Self::default() }
    }
}

impl<'a> Query<'a> {
    /// It is boxed because a script's query may hold another IMPORT.
    pub(crate) fn plan(self, scope: &'a Arc<Scope>) -> BoxFuture<'a, Result<LogicalPlan>> {
        Box::pin(async move {
            let Self { tokens, parameters, mut tables } = self;
            let mut state = scope.state()?;
            let tokens = plan_imports(scope, &query_for_path(tokens), &mut tables).await?;
            let tokens = constants::bind(tokens, parameters, &mut state)?;
            let tokens = types::rewrite_casts(types::rewrite_column_types(tokens), &mut state)?;
            let mut statement = parse(&state, calls::rewrite_tokens(tokens)?)?;
            if scope.depth > 0 {
                constants::hide_secrets(&mut statement, &scope.engine.secrets, &mut state)?;
            }
            names::fold(&mut statement, scope, &mut state, &mut tables).await?;
            state.register_expr_planner(Arc::new(types::Division::new()))?;
            state.register_relation_planner(Arc::new(tables))?;
            types::check_stored_values(
                calls::plan(state, statement).await?,
                &scope.engine.declarations,
            )
        })
    }
}

fn parse(state: &SessionState, tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let dialect = syntax::dialect(state);
    let limit = state.config_options().sql_parser.recursion_limit.get();
    let parser = DFParserBuilder::new(tokens).with_dialect(&*dialect).with_recursion_limit(limit);
    let mut statements = parser.build()?.parse_statements()?;
    let only = statements.pop_front().filter(|_| statements.is_empty());
    only.ok_or_else(|| invalid("expected exactly one statement"))
}

/// `DESCRIBE` and `COPY` look a name up in the catalog, so they get a path as a query.
fn query_for_path(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut reader = Reader::new(&tokens);
    let (opening, closing) = if reader.take("DESCRIBE") || reader.take("DESC") {
        ("DESCRIBE SELECT * FROM ", "")
    } else if reader.take("COPY") {
        ("COPY (SELECT * FROM ", ") ")
    } else {
        return tokens;
    };
    let Some(path) = reader.take_string() else { return tokens };
    let query =
        syntax::keywords(opening).chain([TokenWithSpan::wrap(Token::SingleQuotedString(path))]);
    query.chain(syntax::keywords(closing)).chain(reader.rest().iter().cloned()).collect()
}

/// Plans each `(IMPORT ...)`, and puts a query of the result in its place.
async fn plan_imports(
    scope: &Arc<Scope>,
    tokens: &[TokenWithSpan],
    tables: &mut StatementTables,
) -> Result<Vec<TokenWithSpan>> {
    let (mut rewritten, mut reader, mut count) = (Vec::new(), Reader::new(tokens), 0);
    let mut uncopied = reader;
    while !reader.rest().is_empty() {
        if !reader.is_at("( IMPORT INTO") && !reader.is_at("( IMPORT FROM") {
            reader.next();
            continue;
        }
        rewritten.extend_from_slice(reader.since(uncopied));
        let import = reader.parenthesized()?.unwrap_or_default();
        count += 1;
        let name = format!("import {count}");
        tables.add(&name, statements::import_as_subselect(scope, Reader::new(import)).await?);
        rewritten.extend(syntax::keywords("( SELECT * FROM "));
        rewritten.push(syntax::quoted(&name));
        rewritten.extend(syntax::keywords(")"));
        uncopied = reader;
    }
    rewritten.extend_from_slice(uncopied.rest());
    Ok(rewritten)
}

/// Fails if the plan changes anything. `whose` says who may only read.
pub(crate) fn check_read_only(plan: &LogicalPlan, whose: &str) -> Result<()> {
    let options = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
    options.with_allow_statements(false).verify_plan(plan).map_err(|_| read_only(whose))
}

pub(crate) fn read_only(whose: &str) -> DataFusionError {
    coded(ErrorCode::PermissionDenied, format_args!("{whose} may only read"))
}

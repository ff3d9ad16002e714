//! The text and tokens of statements.

mod reader;
mod split;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use udf_types::{Column, Identifier, SqlType, parse_columns};

pub(crate) use self::reader::Reader;
pub use self::split::{Statement, split_statements};
pub(crate) use self::split::{body_start, creates_script};
use crate::error::invalid;
use crate::scope::Scope;

pub(crate) fn dialect(state: &SessionState) -> Box<dyn Dialect> {
    let configured = dialect_from_str(state.config_options().sql_parser.dialect);
    configured.unwrap_or_else(|| Box::new(GenericDialect))
}

pub(crate) fn tokenize(scope: &Arc<Scope>, text: &str) -> Result<Vec<TokenWithSpan>> {
    let dialect = dialect(&scope.state()?);
    Tokenizer::new(&*dialect, text).tokenize_with_location().map_err(invalid)
}

/// The tokens of keywords and symbols with spaces between them.
pub(crate) fn keywords(phrase: &'static str) -> impl Iterator<Item = TokenWithSpan> {
    let tokens = Tokenizer::new(&GenericDialect, phrase).tokenize().expect("our own SQL is valid");
    tokens.into_iter().map(TokenWithSpan::wrap)
}

pub(crate) fn quoted(name: &str) -> TokenWithSpan {
    TokenWithSpan::wrap(Token::make_word(name, Some('"')))
}

/// A call of the function with exactly this name.
pub(crate) fn call(name: &str, argument: Option<ast::Expr>) -> ast::Expr {
    let args = Vec::from_iter(argument.map(|it| ast::FunctionArg::Unnamed(it.into())));
    let list = ast::FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    ast::Expr::Function(ast::Function {
        name: ast::Ident::with_quote('"', name).into(),
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

pub(crate) fn identifier(name: &str, quote: Option<char>) -> Identifier {
    if quote.is_some() { Identifier::quoted(name) } else { Identifier::new(name) }
}

/// Writes the tokens of a declaration back as text.
pub(crate) fn declaration(tokens: &[TokenWithSpan]) -> String {
    let spell = |token: &TokenWithSpan| match &token.token {
        Token::Word(word) if word.quote_style.is_some() => {
            Identifier::quoted(&word.value).to_string()
        }
        Token::Whitespace(_) => " ".into(),
        other => other.to_string(),
    };
    tokens.iter().map(spell).collect()
}

/// A `CREATE SCRIPT` with `sql_type` in the place of each `LARGE VALUE` before its body.
pub(crate) fn with_large_values_as(sql: &str, sql_type: SqlType) -> String {
    let header: Vec<_> = split::lexemes(&sql[..body_start(sql).unwrap_or_default()]).collect();
    let (mut replaced, mut copied) = (String::new(), 0);
    for ((start, first), (next, second)) in header.iter().zip(header.iter().skip(1)) {
        if first.eq_ignore_ascii_case("LARGE") && second.eq_ignore_ascii_case("VALUE") {
            replaced.extend([&sql[copied..*start], &sql_type.to_string()]);
            copied = next + second.len();
        }
    }
    replaced + &sql[copied..]
}

/// Parses a list of columns, and folds their names.
pub(crate) fn declared_columns(text: &str) -> Result<Vec<Column>> {
    let mut columns = parse_columns(text).map_err(invalid)?;
    fold_names(&mut columns, text);
    Ok(columns)
}

/// Puts the names in upper case, except those that `declaration` quotes after its last `EMITS`.
pub(crate) fn fold_names(columns: &mut [Column], declaration: &str) {
    let mut quoted = HashSet::new();
    for (_, lexeme) in split::lexemes(declaration) {
        if lexeme.eq_ignore_ascii_case("EMITS") {
            quoted.clear();
        } else if lexeme.starts_with('"') {
            quoted.extend(lexeme.parse().map(|name: Identifier| name.as_str().to_owned()));
        }
    }
    for column in columns.iter_mut().filter(|column| !quoted.contains(&column.name)) {
        column.name = Identifier::new(&column.name).normalized().into_owned();
    }
}

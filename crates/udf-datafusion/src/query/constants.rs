//! Values that enter a statement as functions without arguments, so that they are never SQL text.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use udf_calls::payloads::BoundParameter;
use udf_types::{Column, SqlType, TextFormat};

use super::visit::{Flow, GO_ON, visit};
use crate::error::invalid;
use crate::secrets::Secrets;
use crate::{syntax, types};

#[derive(PartialEq, Eq, Hash)]
struct Constant {
    field: FieldRef,
    value: ScalarValue,
    signature: Signature,
}

impl Constant {
    fn register(
        state: &mut SessionState,
        column: &Column,
        text: Option<&str>,
        volatility: Volatility,
    ) -> Result<()> {
        let field = Arc::new(types::engine_field(column));
        let text: ArrayRef = Arc::new(StringArray::from(vec![text]));
        let value = column.convert(&text, &TextFormat::default()).map_err(invalid)?;
        let value = ScalarValue::try_from_array(&cast(&value, field.data_type())?, 0)?;
        let constant = Self { field, value, signature: Signature::nullary(volatility) };
        state.register_udf(Arc::new(constant.into())).map(drop)
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ScalarUDFImpl for Constant {
    fn name(&self) -> &str {
        self.field.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.value.data_type())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&self.field))
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(self.value.clone().into())
    }
}

/// Gives each `?` its value.
pub(super) fn bind(
    tokens: Vec<TokenWithSpan>,
    parameters: &[BoundParameter],
    state: &mut SessionState,
) -> Result<Vec<TokenWithSpan>> {
    let is_marker = |it: &TokenWithSpan| matches!(&it.token, Token::Placeholder(it) if it == "?");
    let (markers, given) = (tokens.iter().filter(|it| is_marker(it)).count(), parameters.len());
    if markers != given {
        return Err(invalid(format_args!(
            "the statement has {markers} `?`, but {given} parameters"
        )));
    }
    let (mut bound, mut parameters) = (Vec::new(), parameters.iter().zip(1..));
    for token in tokens {
        let Some((parameter, number)) = is_marker(&token).then(|| parameters.next()).flatten()
        else {
            bound.push(token);
            continue;
        };
        let name = format!("parameter {number}");
        let sql_type = parameter.type_name.parse();
        let sql_type = sql_type.map_err(|error| invalid(format_args!("{name}: {error}")))?;
        let column = Column::new(name, sql_type);
        Constant::register(state, &column, parameter.value.as_deref(), Volatility::Immutable)?;
        bound.push(syntax::quoted(&column.name));
        bound.extend(syntax::keywords("()"));
    }
    Ok(bound)
}

/// Keeps the texts that hold a password out of the plan, which `EXPLAIN` and column names would show.
pub(super) fn hide_secrets(
    statement: &mut Statement,
    secrets: &Secrets,
    state: &mut SessionState,
) -> Result<()> {
    let mut hider = Hider { secrets, hidden: Vec::new() };
    visit(statement, &mut hider);
    // The optimizer would turn any but a volatile function back into its value.
    hider.hidden.iter().enumerate().try_for_each(|(position, text)| {
        let column = Column::new(hidden_name(position), SqlType::TEXT);
        Constant::register(state, &column, Some(text), Volatility::Volatile)
    })
}

fn hidden_name(position: usize) -> String {
    format!("hidden text {}", position + 1)
}

struct Hider<'a> {
    secrets: &'a Secrets,
    hidden: Vec<String>,
}

impl VisitorMut for Hider<'_> {
    type Break = !;

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> Flow {
        if let ast::Expr::Value(literal) = expr
            && let ast::Value::SingleQuotedString(text) = &mut literal.value
            && self.secrets.occur_in(text)
        {
            let name = hidden_name(self.hidden.len());
            self.hidden.push(std::mem::take(text));
            *expr = syntax::call(&name, None);
        }
        GO_ON
    }
}

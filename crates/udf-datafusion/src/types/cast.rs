//! `CAST` to Exasol's types: it rounds numbers, cuts off times, and refuses what still does not fit.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal32Type, Decimal64Type, Decimal128Type, Field, FieldRef,
    Int64Type,
};
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use udf_types::{Column, SqlType, TextFormat, ValueErrorKind};

use super::{declared_column, engine_field, engine_type, text_format};
use crate::error::invalid;
use crate::syntax;

#[derive(Debug, PartialEq, Eq, Hash)]
struct Cast {
    name: String,
    /// Its name is what errors call the value.
    target: Column,
    signature: Signature,
}

impl Cast {
    fn function(target: Column) -> ScalarUDF {
        let name = cast_name(&target);
        Self { name, target, signature: Signature::any(1, Volatility::Immutable) }.into()
    }

    fn convert(&self, values: &ArrayRef, source: &Field, format: &TextFormat) -> Result<ArrayRef> {
        let convert = |values: &ArrayRef| self.target.convert(values, format);
        // Only its field tells a geometry from bytes, or an interval from a number.
        let is_spelled =
            source.extension_type_name().is_some() && self.target.sql_type.data_type().is_string();
        let converted = match is_spelled.then(|| declared_column(source)).transpose()? {
            Some(source) => source.to_text(values, format).and_then(|texts| convert(&texts)),
            None => convert(values),
        };
        let converted = converted.or_else(|error| match error.kind() {
            ValueErrorKind::Inexact => {
                convert(&rounded(values, self.target.sql_type).ok_or(error)?)
            }
            _ => Err(error),
        });
        let converted = converted.map_err(|error| exec_datafusion_err!("{error}"))?;
        engine_array(&converted, &engine_type(self.target.sql_type))
    }
}

/// A column's values in the Arrow type of its [`engine_field`].
pub fn engine_array(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::{Decimal32, Decimal64, Decimal128, Int64};
    // Arrow's casts of decimals divide and check each value, though these only widen.
    Ok(match (values.data_type(), to) {
        (from, _) if from == to => Arc::clone(values),
        (Decimal64(_, 0), Int64) => {
            Arc::new(values.as_primitive::<Decimal64Type>().reinterpret_cast::<Int64Type>())
        }
        (Decimal32(_, 0), Int64) => widened::<Decimal32Type, Int64Type>(values, to),
        (Decimal32(p, s), _) if *to == Decimal128(*p, *s) => {
            widened::<Decimal32Type, Decimal128Type>(values, to)
        }
        (Decimal64(p, s), _) if *to == Decimal128(*p, *s) => {
            widened::<Decimal64Type, Decimal128Type>(values, to)
        }
        _ => strict_cast(values, to)?,
    })
}

fn widened<S, T>(values: &ArrayRef, to: &DataType) -> ArrayRef
where
    S: ArrowPrimitiveType,
    T: ArrowPrimitiveType<Native: From<S::Native>>,
{
    Arc::new(values.as_primitive::<S>().unary::<_, T>(Into::into).with_data_type(to.clone()))
}

fn strict_cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn rounded(values: &ArrayRef, sql_type: SqlType) -> Option<ArrayRef> {
    let target = sql_type.data_type();
    match sql_type {
        SqlType::Decimal { scale, .. } => {
            let wide = DataType::Decimal128(38, scale.cast_signed());
            // By its digits, since 1.005 is a little less than that as a double.
            let is_double = values.data_type().is_floating();
            let digits =
                is_double.then(|| strict_cast(&strict_cast(values, &DataType::Utf8)?, &wide));
            digits.and_then(Result::ok).or_else(|| strict_cast(values, &wide).ok())
        }
        SqlType::Double | SqlType::Date => strict_cast(values, &target).ok(),
        SqlType::Timestamp { precision, .. } | SqlType::LocalTimestamp { precision, .. } => {
            let ticks = strict_cast(&strict_cast(values, &target).ok()?, &DataType::Int64).ok()?;
            let step = 10_i64.pow(u32::from(precision.next_multiple_of(3) - precision));
            let ticks = ticks.as_primitive::<Int64Type>();
            let cut =
                ticks.unary::<_, Int64Type>(|tick| tick.saturating_sub(tick.rem_euclid(step)));
            strict_cast(&(Arc::new(cut) as ArrayRef), &target).ok()
        }
        _ => None,
    }
}

impl ScalarUDFImpl for Cast {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let value: String = args.iter().map(|value| value.schema_name().to_string()).collect();
        Ok(format!("CAST({value} AS {})", self.target.sql_type))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(engine_type(self.target.sql_type))
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(engine_field(&self.target)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let format = text_format(&call.config_options)?;
        let convert = |values: &ArrayRef| self.convert(values, &call.arg_fields[0], &format);
        Ok(match &call.args[0] {
            ColumnarValue::Array(values) => convert(values)?.into(),
            ColumnarValue::Scalar(value) => {
                ScalarValue::try_from_array(&convert(&value.to_array()?)?, 0)?.into()
            }
        })
    }
}

pub(crate) fn cast(value: Expr, target: Column) -> Expr {
    Cast::function(target).call(vec![value])
}

pub(crate) fn cast_name(target: &Column) -> String {
    format!("cast to {} {}", target.name, target.sql_type)
}

/// Adds the cast to the functions of one statement, and gives its name.
pub(crate) fn register_cast(target: Column, state: &mut SessionState) -> Result<String> {
    let function = Arc::new(Cast::function(target));
    state.register_udf(Arc::clone(&function))?;
    Ok(function.name().to_owned())
}

/// The type that an expression is cast to, if it is such a cast.
pub(crate) fn type_of_cast(expr: &Expr) -> Option<SqlType> {
    let Expr::ScalarFunction(call) = expr else { return None };
    call.func.inner().downcast_ref::<Cast>().map(|cast| cast.target.sql_type)
}

/// Gives the result of a script's query the names and types that were declared for it.
pub(crate) fn conform(plan: LogicalPlan, columns: &[Column]) -> Result<LogicalPlan> {
    let found = plan.schema().columns();
    if found.len() != columns.len() {
        let (found, wanted) = (found.len(), columns.len());
        return Err(invalid(format_args!("the script's query has {found} columns, not {wanted}")));
    }
    let casts = found.into_iter().zip(columns);
    let casts = casts.map(|(found, column)| cast(found.into(), column.clone()).alias(&column.name));
    LogicalPlanBuilder::from(plan).project(casts)?.build()
}

/// The DECIMAL for a literal whose digits DataFusion would lose, by reading it as a double.
fn type_of_long_number(digits: &str) -> Option<SqlType> {
    let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let significant = |number: &str| number.replace('.', "").trim_matches('0').to_owned();
    let as_double =
        digits.parse::<f64>().ok().filter(|_| is_plain && digits.parse::<u64>().is_err())?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = whole.trim_start_matches('0').len() + fraction.len();
    let is_lost = fraction.is_empty() || significant(&as_double.to_string()) != significant(digits);
    SqlType::decimal(precision.try_into().ok()?, fraction.len().try_into().ok()?)
        .ok()
        .filter(|_| is_lost)
}

/// Turns each `CAST(value AS type)` with a type of Exasol's into a function, which it adds to `state`.
pub(crate) fn rewrite_casts(
    tokens: Vec<TokenWithSpan>,
    state: &mut SessionState,
) -> Result<Vec<TokenWithSpan>> {
    /// The positions of the `CAST` before an open parenthesis, and of the last `AS` within it.
    struct Open(Option<usize>, Option<usize>);

    let (mut rewritten, mut open, mut cast_at) = (Vec::new(), Vec::new(), None);
    for token in tokens {
        let previous_cast = cast_at.take();
        match &token.token {
            Token::Whitespace(_) => cast_at = previous_cast,
            Token::Word(word) if word.keyword == Keyword::CAST => cast_at = Some(rewritten.len()),
            Token::Word(word) if word.keyword == Keyword::AS => {
                open.last_mut().into_iter().for_each(|Open(_, at)| *at = Some(rewritten.len()));
            }
            Token::Number(digits, _) => {
                if let Some(sql_type) = type_of_long_number(digits) {
                    let function = register_cast(Column::new("CAST", sql_type), state)?;
                    let text =
                        [Token::LParen, Token::SingleQuotedString(digits.clone()), Token::RParen];
                    rewritten.push(syntax::quoted(&function));
                    rewritten.extend(text.map(TokenWithSpan::wrap));
                    continue;
                }
            }
            Token::LParen => open.push(Open(previous_cast, None)),
            Token::RParen => {
                if let Some(Open(Some(cast_at), Some(as_at))) = open.pop()
                    && let Ok(sql_type) = syntax::declaration(&rewritten[as_at + 1..]).parse()
                {
                    let function = register_cast(Column::new("CAST", sql_type), state)?;
                    rewritten.truncate(as_at);
                    rewritten[cast_at] = syntax::quoted(&function);
                }
            }
            _ => {}
        }
        rewritten.push(token);
    }
    Ok(rewritten)
}

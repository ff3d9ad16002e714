//! `/` as in Exasol: `7 / 2` is 3.5, and a division by zero is an error whatever the types.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Float64Array};
use datafusion::arrow::compute::{cast, try_binary};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use datafusion::sql::sqlparser::ast::BinaryOperator;

/// Plans the division of two numbers, which DataFusion would cut off.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Division(Signature);

impl Division {
    pub(crate) fn new() -> Self {
        Self(Signature::any(2, Volatility::Immutable))
    }
}

impl ExprPlanner for Division {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        // The type of a prepared statement's parameter, or of a select list's alias, is not known yet.
        let is_number =
            |side: &Expr| side.get_type(schema).map_or(true, |it| it.is_numeric() || it.is_null());
        if raw.op != BinaryOperator::Divide || !is_number(&raw.left) || !is_number(&raw.right) {
            return Ok(PlannerResult::Original(raw));
        }
        Ok(PlannerResult::Planned(ScalarUDF::from(Self::new()).call(vec![raw.left, raw.right])))
    }
}

impl ScalarUDFImpl for Division {
    fn name(&self) -> &str {
        "divide"
    }

    fn schema_name(&self, sides: &[Expr]) -> Result<String> {
        let name = |side: &Expr| match side {
            Expr::BinaryExpr(_) => format!("({})", side.schema_name()),
            _ => side.schema_name().to_string(),
        };
        let divisor = match &sides[1] {
            Expr::ScalarFunction(call) if call.func.inner().is::<Self>() => {
                format!("({})", sides[1].schema_name())
            }
            other => name(other),
        };
        Ok(format!("{} / {divisor}", name(&sides[0])))
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, sides: &[DataType]) -> Result<DataType> {
        match sides.iter().find(|side| !side.is_numeric() && !side.is_null()) {
            Some(side) => plan_err!("`/` takes numbers here, and not {side}"),
            None => Ok(DataType::Float64),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let sides = ColumnarValue::values_to_arrays(&call.args)?;
        let [dividends, divisors] = [0, 1].map(|side| cast(&sides[side], &DataType::Float64));
        let quotients: Float64Array = try_binary(
            dividends?.as_primitive::<Float64Type>(),
            divisors?.as_primitive::<Float64Type>(),
            |a, b| if b == 0.0 { Err(ArrowError::DivideByZero) } else { Ok(a / b) },
        )?;
        Ok(ColumnarValue::Array(Arc::new(quotients)))
    }
}

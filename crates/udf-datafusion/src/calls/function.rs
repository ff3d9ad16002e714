//! Scripts as DataFusion functions, which give a call its name and type but are never invoked.

use std::sync::Arc;

use datafusion::arrow::array::new_null_array;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, internal_err, not_impl_err, plan_err};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Expr, ExprSchemable, LogicalPlan,
    ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};
use datafusion::prelude::SessionContext;
use udf_types::{Column, Columns, InputKind, OrderKey, OutputKind, Shape};

use crate::catalog::Script;
use crate::types::{declared_column, engine_field, type_of_cast};

/// Makes a `RETURNS` script the function `SCHEMA.NAME`, for DataFrames.
pub(crate) fn register(context: &SessionContext, script: &Arc<Script>) {
    deregister(context, script);
    let Some(function) = Call::of(script).and_then(ScriptFunction::returning) else { return };
    match function.call.shape.input {
        InputKind::Scalar => context.register_udf(ScalarUDF::new_from_impl(function)),
        InputKind::Set => context.register_udaf(AggregateUDF::new_from_impl(function)),
    }
}

pub(crate) fn deregister(context: &SessionContext, script: &Script) {
    context.deregister_udf(&script.to_string());
    context.deregister_udaf(&script.to_string());
}

/// A script that queries can call, and the columns that it gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Call {
    pub(super) script: Arc<Script>,
    pub(super) shape: Shape,
    /// `None` for dynamic input.
    parameters: Option<Vec<Column>>,
    /// Empty while dynamic output is not settled.
    pub(super) output: Vec<Column>,
}

impl Call {
    /// `None` for an adapter script.
    pub(super) fn of(script: &Arc<Script>) -> Option<Self> {
        let signature = script.signature()?;
        let fixed = |columns: &Columns| columns.fixed().map(<[_]>::to_vec);
        Some(Self {
            script: script.clone(),
            shape: signature.shape,
            parameters: fixed(&signature.input),
            output: fixed(&signature.output).unwrap_or_default(),
        })
    }

    /// The `ORDER BY` of the script's declaration.
    pub(super) fn declared_order(&self) -> &[OrderKey] {
        self.script.signature().map_or(&[], |signature| &signature.order_by)
    }

    /// The columns in which the script gets these arguments.
    pub(super) fn input(&self, arguments: &[Expr], schema: &DFSchema) -> Result<Vec<Column>> {
        let numbered = |(position, argument): (usize, &Expr)| {
            let sql_type = match type_of_cast(argument) {
                Some(sql_type) => sql_type,
                None => declared_column(&argument.to_field(schema)?.1)?.sql_type,
            };
            Ok(Column::new(position.to_string(), sql_type))
        };
        self.parameters
            .clone()
            .map_or_else(|| arguments.iter().enumerate().map(numbered).collect(), Ok)
    }

    fn check_count(&self, count: usize) -> Result<()> {
        let Some(parameters) = self.parameters.as_ref().filter(|all| all.len() != count) else {
            return Ok(());
        };
        let (script, parameters) = (&self.script, Columns::Fixed(parameters.clone()));
        let plural = if count == 1 { "" } else { "s" };
        plan_err!(
            "the script {script} takes ({parameters}), but the call has {count} argument{plural}"
        )
    }
}

/// One output column of a call. The function for the first column has the arguments, and those for
/// the others have none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ScriptFunction {
    pub(super) name: String,
    pub(super) call: Arc<Call>,
    pub(super) position: usize,
    /// Marks the copies that the optimizer makes of one written call, so that they run once.
    pub(super) original: Option<String>,
    /// Whether the optimizer may try the call out, which gives NULL and decides nothing.
    pub(super) may_be_tried: bool,
    signature: Signature,
}

impl ScriptFunction {
    pub(super) fn new(name: String, call: Arc<Call>, position: usize) -> Self {
        Self {
            name,
            call,
            position,
            original: None,
            may_be_tried: false,
            signature: any_arguments(),
        }
    }

    fn returning(call: Call) -> Option<Self> {
        let returns = call.shape.output == OutputKind::Returns;
        returns.then(|| Self::new(call.script.to_string(), call.into(), 0))
    }

    /// The script function that `expr` applies, if it does.
    pub(super) fn of(expr: &Expr) -> Option<&Self> {
        match expr {
            Expr::ScalarFunction(scalar) => scalar.func.inner().downcast_ref(),
            Expr::AggregateFunction(aggregate) => aggregate.func.inner().downcast_ref(),
            _ => None,
        }
    }

    pub(super) fn emits(&self) -> bool {
        self.call.shape.output == OutputKind::Emits
    }

    pub(super) fn register(self, registry: &mut dyn FunctionRegistry) -> Result<()> {
        match self.call.shape.input {
            InputKind::Scalar => {
                registry.register_udf(ScalarUDF::new_from_impl(self).into()).map(drop)
            }
            InputKind::Set => {
                registry.register_udaf(AggregateUDF::new_from_impl(self).into()).map(drop)
            }
        }
    }

    fn field(&self, arguments: &[FieldRef]) -> Result<FieldRef> {
        if self.position == 0 {
            self.call.check_count(arguments.len())?;
        }
        Ok(engine_field(&self.call.output[self.position]).into())
    }

    fn misplaced<T>(&self) -> Result<T> {
        not_impl_err!("the script {} cannot be called in this place", self.call.script)
    }
}

/// DataFusion must neither cast the arguments, nor take the result for a constant.
fn any_arguments() -> Signature {
    Signature::one_of(
        vec![TypeSignature::Nullary, TypeSignature::VariadicAny],
        Volatility::Volatile,
    )
}

/// Whether `expr` calls a script that passes the test. Subqueries do not count.
pub(super) fn calls(expr: &Expr, test: impl Fn(&ScriptFunction) -> bool) -> bool {
    matches!(expr.exists(|part| Ok(ScriptFunction::of(part).is_some_and(&test))), Ok(true))
}

/// The same for the expressions of one plan node.
pub(super) fn node_calls(node: &LogicalPlan, test: impl Fn(&ScriptFunction) -> bool) -> bool {
    node.expressions().iter().any(|expr| calls(expr, &test))
}

impl ScalarUDFImpl for ScriptFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("a script's type comes with its field")
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.field(arguments.arg_fields)
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if self.may_be_tried {
            return Ok(new_null_array(arguments.return_type(), arguments.number_rows).into());
        }
        self.misplaced()
    }
}

impl AggregateUDFImpl for ScriptFunction {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("a script's type comes with its field")
    }

    fn return_field(&self, arguments: &[FieldRef]) -> Result<FieldRef> {
        self.field(arguments)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.misplaced()
    }
}

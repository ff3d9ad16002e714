//! The methods of a script's `ctx` that take or give many rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_cast::CastOptions;
use arrow_schema::{DataType, Schema};
use arrow_select::take::take_arrays;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyTuple};
use udf_types::InputKind;

use super::Batch;
use super::chunks::{detached, keep_freed_memory, owned};
use super::column::Target;
use super::kinds::check_kind;
use super::table::{Batches, Table, common_length};
use crate::arrow::arrow_error;
use crate::runner::{Ctx, Source};
use crate::values::refused;

const ROW_BY_ROW: &str = "large values go row by row, not in a batch or a frame";

type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// `ctx.get_dataframe(num_rows=1, start_col=0)`.
pub(crate) fn get_dataframe<'py>(
    ctx: &Ctx,
    py: Python<'py>,
    num_rows: Argument<'_, 'py>,
    start_col: Argument<'_, 'py>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let rows = row_count("get_dataframe", num_rows)?.unwrap_or(1);
    let start = first_column("get_dataframe", ctx, start_col)?;
    let chunks = if is_scalar(ctx) { vec![ctx.current_row(py)?] } else { take(ctx, py, rows)? };
    if chunks.is_empty() && ctx.note_end(py) {
        return Err(PyRuntimeError::new_err("Iteration finished"));
    }
    batch_from(ctx, start, chunks)?.map(|batch| batch.to_pandas(py)).transpose()
}

/// `ctx.get_batch(num_rows=None, start_col=0)`.
pub(crate) fn get_batch(
    ctx: &Ctx,
    py: Python<'_>,
    num_rows: Argument<'_, '_>,
    start_col: Argument<'_, '_>,
) -> PyResult<Option<Batch>> {
    let rows = row_count("get_batch", num_rows)?;
    let start = first_column("get_batch", ctx, start_col)?;
    let chunks = match rows {
        // One batch for each `run`, so that `rows=` and the result can refer to nothing else.
        _ if is_scalar(ctx) && ctx.taken(py) > 0 => Vec::new(),
        Some(rows) => take(ctx, py, rows)?,
        None => Vec::from_iter(ctx.take_rows(py, usize::MAX)?),
    };
    batch_from(ctx, start, chunks)
}

fn is_scalar(ctx: &Ctx) -> bool {
    ctx.shape().input == InputKind::Scalar
}

fn whole_number(argument: &Bound<'_, PyAny>) -> Option<usize> {
    argument.extract().ok().filter(|_| !argument.is_instance_of::<PyBool>())
}

fn row_count(method: &str, num_rows: Argument<'_, '_>) -> PyResult<Option<usize>> {
    let Some(num_rows) = num_rows else { return Ok(None) };
    if num_rows.extract::<&str>().is_ok_and(|word| word == "all") {
        return Ok(Some(usize::MAX));
    }
    whole_number(num_rows).filter(|&rows| rows > 0).map(Some).ok_or_else(|| {
        PyRuntimeError::new_err(format!("{method}(): num_rows must be 'all' or an integer > 0"))
    })
}

fn first_column(method: &str, ctx: &Ctx, start_col: Argument<'_, '_>) -> PyResult<usize> {
    let count = ctx.input().len();
    let rule = match start_col.map_or(Some(0), whole_number) {
        Some(start) if start <= count => {
            let large = ctx.large_columns().0.iter().find(|&&at| at >= start);
            return large.map_or(Ok(start), |&at| Err(refused(&ctx.input()[at], ROW_BY_ROW)));
        }
        Some(start) => format!("is {start}, but there are only {count} input columns"),
        None => "must be an integer >= 0".into(),
    };
    Err(PyRuntimeError::new_err(format!("{method}(): start_col {rule}")))
}

fn take(ctx: &Ctx, py: Python<'_>, mut rows: usize) -> PyResult<Vec<RecordBatch>> {
    let mut chunks = Vec::new();
    while rows > 0
        && let Some(chunk) = ctx.take_rows(py, rows)?
    {
        rows -= chunk.num_rows();
        chunks.push(chunk);
    }
    Ok(chunks)
}

fn batch_from(ctx: &Ctx, start: usize, mut chunks: Vec<RecordBatch>) -> PyResult<Option<Batch>> {
    keep_freed_memory();
    if start > 0 {
        let positions = Vec::from_iter(start..ctx.input().len());
        for chunk in &mut chunks {
            *chunk = chunk.project(&positions).map_err(arrow_error)?;
        }
    }
    Ok((!chunks.is_empty()).then(|| Batch::new(ctx.input()[start..].to_vec(), chunks)))
}

/// `ctx.emit(value)`. Returns false, and does nothing, if the value is no table.
pub(crate) fn emit(ctx: &Ctx, value: &Bound<'_, PyAny>) -> PyResult<bool> {
    match Table::of(value)? {
        Some(Table::Single(_)) | None => Ok(false),
        Some(table) => emit_table(ctx, value.py(), table, None).map(|()| true),
    }
}

/// `ctx.emit_batch(*columns, rows=None)`, where one table may stand for the columns.
pub(crate) fn emit_batch(
    ctx: &Ctx,
    columns: &Bound<'_, PyTuple>,
    rows: Argument<'_, '_>,
) -> PyResult<()> {
    ctx.check_emits()?;
    let table = if columns.len() == 1 { Table::of(&columns.get_item(0)?)? } else { None };
    let unlabelled = || columns.iter().map(|values| (String::new(), values)).collect();
    emit_table(ctx, columns.py(), table.unwrap_or_else(|| Table::Columns(None, unlabelled())), rows)
}

/// Takes what a `SCALAR ... RETURNS` script gave for its batch. Returns false if that is no column.
pub(crate) fn returned(ctx: &Ctx, value: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (py, column) = (value.py(), &ctx.output()[0]);
    check_columns(ctx, 1)?;
    let arrays = match Table::of(value)? {
        Some(table) => arrays_of(ctx, py, table)?,
        None => match Target::Declared(column).import(value)? {
            Some(array) => vec![check_kind(column, array)?],
            None => return Ok(false),
        },
    };
    let (given, due) = (arrays[0].len(), ctx.taken(py));
    if given != due {
        let message = format!("run() returned {given} values for a batch of {due} rows");
        return Err(PyValueError::new_err(message));
    }
    ctx.emit_arrays(py, &arrays, Source::RowForRow).map(|()| true)
}

fn emit_table(ctx: &Ctx, py: Python<'_>, table: Table<'_>, rows: Argument<'_, '_>) -> PyResult<()> {
    let has_batch = is_scalar(ctx) && ctx.taken(py) > 0;
    match (table, rows) {
        (_, Some(_)) if !has_batch => {
            Err(PyRuntimeError::new_err("rows= needs a SCALAR script that has called get_batch()"))
        }
        // What `pandas.DataFrame()` makes.
        (Table::Columns(Some(0), columns), None) if columns.is_empty() => Ok(()),
        (table, Some(rows)) => emit_for_rows(ctx, arrays_of(ctx, py, table)?, rows),
        (table, None) if has_batch => {
            let arrays = arrays_of(ctx, py, table)?;
            let (given, due) = (arrays[0].len(), ctx.taken(py));
            if given != due {
                return Err(PyValueError::new_err(format!(
                    "{given} rows were emitted for a batch of {due}: \
                     tell each one's input row with emit_batch(..., rows=)"
                )));
            }
            ctx.emit_arrays(py, &arrays, Source::RowForRow)
        }
        (Table::Stream(batches), None) => emit_stream(ctx, py, batches),
        (table, None) => ctx.emit_arrays(py, &arrays_of(ctx, py, table)?, Source::Current),
    }
}

/// Holds one chunk at a time, so the stream may be longer than memory.
fn emit_stream(ctx: &Ctx, py: Python<'_>, mut batches: Batches) -> PyResult<()> {
    check_fields(ctx, &batches.schema())?;
    while let Some(batch) = py.detach(|| batches.next()) {
        let columns = ctx.output().iter().zip(batch.map_err(arrow_error)?.into_parts().1);
        let arrays = columns.map(|(column, array)| check_kind(column, detached(array)?));
        ctx.emit_arrays(py, &arrays.collect::<PyResult<Vec<_>>>()?, Source::Current)?;
    }
    Ok(())
}

fn emit_for_rows(ctx: &Ctx, mut arrays: Vec<ArrayRef>, rows: &Bound<'_, PyAny>) -> PyResult<()> {
    let mut origins = positions(rows, ctx.taken(rows.py()))?.values().to_vec();
    if origins.len() != arrays[0].len() {
        let (named, given) = (origins.len(), arrays[0].len());
        return Err(PyValueError::new_err(format!("rows= has {named} items for {given} rows")));
    }
    // Joins and hash aggregations shuffle rows, but output follows the order of the input.
    if !origins.is_sorted() {
        let mut order = Vec::from_iter(0..u32::try_from(origins.len())?);
        order.sort_by_key(|&row| origins[row as usize]);
        arrays = take_arrays(&arrays, &UInt32Array::from(order), None).map_err(arrow_error)?;
        origins.sort_unstable();
    }
    ctx.emit_arrays(rows.py(), &arrays, Source::Rows(&origins))
}

fn positions(rows: &Bound<'_, PyAny>, batch_rows: usize) -> PyResult<UInt32Array> {
    let given = Target::Named("rows=").require(rows)?;
    let is_whole =
        matches!(given.data_type(), DataType::Decimal64(_, 0) | DataType::Decimal128(_, 0));
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    Some(given)
        .filter(|given| given.is_empty() || is_whole || given.data_type().is_integer())
        .and_then(|given| arrow_cast::cast_with_options(&given, &DataType::UInt32, &strict).ok())
        .map(|positions| positions.as_primitive::<UInt32Type>().clone())
        .filter(|positions| positions.null_count() == 0)
        .filter(|positions| positions.values().iter().all(|&row| (row as usize) < batch_rows))
        .ok_or_else(|| {
            PyValueError::new_err(format!("rows= must hold integers from 0 to {}", batch_rows - 1))
        })
}

/// An array for each output column, all of one length, which share nothing with Python.
fn arrays_of(ctx: &Ctx, py: Python<'_>, table: Table<'_>) -> PyResult<Vec<ArrayRef>> {
    let arrays: Vec<_> = match table {
        Table::Columns(_, columns) => {
            check_columns(ctx, columns.len())?;
            let columns = ctx.output().iter().zip(&columns);
            columns.map(|(column, (_, values))| Target::Declared(column).require(values)).collect()
        }
        Table::Single(chunks) => {
            check_columns(ctx, 1)?;
            vec![Target::Declared(&ctx.output()[0]).arrow(py, chunks)]
        }
        Table::Stream(batches) => {
            let schema = batches.schema();
            check_fields(ctx, &schema)?;
            let batches =
                py.detach(|| batches.collect::<Result<Vec<_>, _>>()).map_err(arrow_error)?;
            let chunks = |at| batches.iter().map(|batch| Arc::clone(batch.column(at))).collect();
            let fields = schema.fields().iter().enumerate();
            fields.map(|(at, field)| owned(field.data_type(), chunks(at))).collect()
        }
    };
    let columns = ctx.output().iter().zip(arrays);
    let arrays = columns.map(|(column, array)| check_kind(column, array?));
    let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
    common_length(ctx.output().iter().map(|column| &column.name).zip(&arrays))?;
    Ok(arrays)
}

fn check_fields(ctx: &Ctx, schema: &Schema) -> PyResult<()> {
    check_columns(ctx, schema.fields().len())?;
    let mut columns = ctx.output().iter().zip(schema.fields());
    columns.try_for_each(|(column, field)| Target::Declared(column).check_extension(field))
}

fn check_columns(ctx: &Ctx, given: usize) -> PyResult<()> {
    let due = ctx.output().len();
    if given == due {
        let large = ctx.large_columns().1.first();
        return large.map_or(Ok(()), |&at| Err(refused(&ctx.output()[at], ROW_BY_ROW)));
    }
    Err(PyTypeError::new_err(format!("the script gave {given} columns, but its output has {due}")))
}

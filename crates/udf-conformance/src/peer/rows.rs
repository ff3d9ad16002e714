//! Making rows, and comparing them however they were cut.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use arrow_array::{
    ArrayRef, Decimal32Array, Decimal64Array, Decimal128Array, Float64Array, RecordBatch,
    StringArray,
};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use udf_wire::{Batch, Ids};

/// A DOUBLE column.
pub fn doubles(values: impl IntoIterator<Item = impl Into<Option<f64>>>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Float64Array>())
}

/// A text column, in which the empty string is NULL as it is in Exasol.
pub fn texts(values: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    let values = values.into_iter().map(|text| (!text.as_ref().is_empty()).then_some(text));
    Arc::new(values.collect::<StringArray>())
}

/// A DECIMAL column of unscaled values, which need not fit the precision.
pub fn decimals(
    precision: u8,
    scale: i8,
    values: impl IntoIterator<Item = impl Into<Option<i128>>>,
) -> ArrayRef {
    let values = values.into_iter().map(Into::into);
    let data_type = decimal_type(precision, scale);
    match data_type {
        DataType::Decimal32(..) => {
            let narrow = values.map(|value| value.map(|value| value as i32));
            Arc::new(narrow.collect::<Decimal32Array>().with_data_type(data_type))
        }
        DataType::Decimal64(..) => {
            let narrow = values.map(|value| value.map(|value| value as i64));
            Arc::new(narrow.collect::<Decimal64Array>().with_data_type(data_type))
        }
        _ => Arc::new(values.collect::<Decimal128Array>().with_data_type(data_type)),
    }
}

pub(super) fn decimal_type(precision: u8, scale: i8) -> DataType {
    match precision {
        ..=9 => DataType::Decimal32(precision, scale),
        10..=18 => DataType::Decimal64(precision, scale),
        _ => DataType::Decimal128(precision, scale),
    }
}

/// Rows without ids, in nullable columns named `c0`, `c1` and so on.
///
/// # Panics
/// If there is no column, or their lengths differ.
pub fn batch(columns: impl IntoIterator<Item = ArrayRef>) -> Batch {
    let named =
        columns.into_iter().zip(0..).map(|(array, index)| (format!("c{index}"), array, true));
    RecordBatch::try_from_iter_with_nullable(named).expect("columns of one length").into()
}

/// Gives each row a group id and a row id, and ends the last group.
pub fn with_ids(
    rows: Batch,
    group_ids: impl IntoIterator<Item = u64>,
    row_ids: impl IntoIterator<Item = u64>,
) -> Batch {
    let len = rows.rows();
    let group_ids = Some(Ids::plain(group_ids.into_iter().take(len).collect()));
    let row_ids = Some(Ids::plain(row_ids.into_iter().take(len).collect()));
    Batch { group_ids, row_ids, ends_group: true, ..rows }
}

/// Checks that `batches` hold just the rows of `expected`: their types, their values, and those ids
/// that `expected` has. Names, cuts and the encoding of ids do not matter.
pub fn check_rows(batches: &[Batch], expected: &Batch) -> Result<()> {
    let rows: usize = batches.iter().map(Batch::rows).sum();
    ensure!(rows == expected.rows(), "expected {} rows, but got {rows}", expected.rows());
    let mut start = 0;
    for batch in batches {
        let wanted = expected.slice(start, batch.rows());
        let (got, needed) = (batch.columns.columns(), wanted.columns.columns());
        ensure!(
            got.len() == needed.len(),
            "expected {} columns, but got {}",
            needed.len(),
            got.len()
        );
        for (column, (got, needed)) in got.iter().zip(needed).enumerate() {
            check_column(got, needed, column, start)?;
        }
        check_ids("group", batch.group_ids.as_ref(), wanted.group_ids.as_ref(), start)?;
        check_ids("row", batch.row_ids.as_ref(), wanted.row_ids.as_ref(), start)?;
        start += batch.rows();
    }
    Ok(())
}

fn check_column(got: &ArrayRef, needed: &ArrayRef, column: usize, start: usize) -> Result<()> {
    let (has, needs) = (got.data_type(), needed.data_type());
    ensure!(has == needs, "expected {needs} in column {column}, but got {has}");
    if got == needed {
        return Ok(());
    }
    let row = (0..got.len()).find(|row| *got.slice(*row, 1) != *needed.slice(*row, 1)).unwrap_or(0);
    let show = |array: &ArrayRef| {
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL"));
        formatter.and_then(|it| it.value(row).try_to_string()).unwrap_or_else(|_| "a value".into())
    };
    let (needed, got) = (show(needed), show(got));
    bail!("expected {needed:.60} in row {} of column {column}, but got {got:.60}", start + row)
}

fn check_ids(kind: &str, got: Option<&Ids>, needed: Option<&Ids>, start: usize) -> Result<()> {
    let Some(needed) = needed else { return Ok(()) };
    let Some(got) = got else { bail!("expected {kind} ids, but got none") };
    for (row, (got, needed)) in (start..).zip(got.iter().zip(needed.iter())) {
        ensure!(got == needed, "expected the {kind} id {needed} in row {row}, but got {got}");
    }
    Ok(())
}

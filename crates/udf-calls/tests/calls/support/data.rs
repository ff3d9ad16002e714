use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use futures_util::{Stream, TryStreamExt, stream};
use udf_calls::db::{Input, Output};
use udf_calls::types::{Shape, parse_columns};
use udf_calls::{CallExt, Error, Metadata};

pub(crate) fn declare(name: &str, shape: Shape, input: &str, output: &str) -> Metadata {
    let (input, output) = (parse_columns(input).unwrap(), parse_columns(output).unwrap());
    Metadata::builder(name, shape).input(input).output(output).build()
}

/// A script from one DOUBLE to one DOUBLE.
pub(crate) fn numeric(name: &str, shape: Shape) -> Metadata {
    declare(name, shape, "x DOUBLE", "y DOUBLE")
}

pub(crate) fn column(array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("x", array, true)]).unwrap()
}

pub(crate) fn numbers(values: impl IntoIterator<Item = u32>) -> RecordBatch {
    column(Arc::new(Float64Array::from_iter_values(values.into_iter().map(f64::from))))
}

pub(crate) fn texts(values: impl IntoIterator<Item = impl AsRef<str>>) -> RecordBatch {
    column(Arc::new(StringArray::from_iter_values(values)))
}

pub(crate) fn numbers_in(batch: &RecordBatch) -> Vec<u32> {
    batch.column(0).as_primitive::<Float64Type>().values().iter().map(|&x| x as u32).collect()
}

pub(crate) fn texts_in(batch: &RecordBatch) -> Vec<&str> {
    batch.column(0).as_string::<i32>().iter().map(Option::unwrap).collect()
}

pub(crate) fn feed<T>(items: impl IntoIterator<Item = T>) -> impl Stream<Item = Result<T, Error>> {
    stream::iter(items.into_iter().map(Ok).collect::<Vec<_>>())
}

pub(crate) async fn run(
    service: &impl CallExt,
    metadata: &Metadata,
    input: impl IntoIterator<Item = impl Into<Input>>,
) -> Result<Vec<Output>, Error> {
    let input: Vec<Input> = input.into_iter().map(Into::into).collect();
    service.run(metadata, feed(input)).try_collect().await
}

pub(crate) fn results(output: &[Output]) -> Vec<u32> {
    output.iter().flat_map(|output| numbers_in(&output.columns)).collect()
}

/// Each result beside its pass-through value or group key.
pub(crate) fn labelled(output: &[Output]) -> Vec<(u32, u32)> {
    let labels = output.iter().flat_map(|output| {
        numbers_in(output.pass_through.as_ref().xor(output.group_keys.as_ref()).unwrap())
    });
    let (labels, results) = (labels.collect::<Vec<_>>(), results(output));
    assert_eq!(labels.len(), results.len());
    labels.into_iter().zip(results).collect()
}

/// `(key, value)` rows as SET input, in batches that know nothing of the groups.
pub(crate) fn grouped(rows: &[(u32, u32)], batch_rows: usize) -> Vec<Input> {
    let mut last_key = None;
    let to_input = |rows: &[(u32, u32)]| {
        let is_start = |&row: &usize| last_key.replace(rows[row].0) != Some(rows[row].0);
        let starts: Vec<usize> = (0..rows.len()).filter(is_start).collect();
        Input::from(numbers(rows.iter().map(|row| row.1)))
            .group_keys(numbers(starts.iter().map(|&start| rows[start].0)))
            .group_starts(starts)
    };
    rows.chunks(batch_rows).map(to_input).collect()
}

/// `(label, value)` rows as SCALAR input, with the labels passing through.
pub(crate) fn passing_through(rows: &[(u32, u32)], batch_rows: usize) -> Vec<Input> {
    let to_input = |rows: &[(u32, u32)]| {
        Input::from(numbers(rows.iter().map(|row| row.1)))
            .pass_through(numbers(rows.iter().map(|row| row.0)))
    };
    rows.chunks(batch_rows).map(to_input).collect()
}

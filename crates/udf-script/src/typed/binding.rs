//! Matches Rust types with columns, by position.

use arrow_array::RecordBatch;
use udf_types::{Column, Columns};

use super::Slot;
use crate::{Arguments, Result};

/// A column's name, and its SQL type if the author gave one.
pub type Named = (&'static str, Option<&'static str>);

/// The slots that `add` adds.
pub fn slots(add: fn(&mut Vec<Slot>)) -> Vec<Slot> {
    let mut slots = Vec::new();
    add(&mut slots);
    slots
}

/// The columns that a script declares for its slots.
///
/// # Panics
/// If a SQL type does not parse, or does not suit its Rust type.
pub fn declare(script: &str, add: fn(&mut Vec<Slot>), names: &[Named]) -> Columns {
    let slots = slots(add);
    let column = |(slot, &(name, sql)): (&Slot, &Named)| match sql.map(str::parse) {
        None => Column::new(name, slot.default),
        Some(Ok(sql_type)) => Column::new(name, sql_type),
        Some(Err(error)) => panic!("script {script}: the SQL type of column {name:?}: {error}"),
    };
    let columns: Vec<_> = slots.iter().zip(names).map(column).collect();
    if let Err(error) = Slot::check_all(&slots, "has a Rust type for", &columns) {
        panic!("script {script}: {error}");
    }
    Columns::Fixed(columns)
}

/// The positions of the slots for large values.
pub fn large_positions(add: fn(&mut Vec<Slot>)) -> Vec<usize> {
    slots(add)
        .iter()
        .zip(0..)
        .filter_map(|(slot, position)| slot.is_large.then_some(position))
        .collect()
}

pub(crate) fn check_arguments<A: Arguments>(columns: &[Column]) -> Result<()> {
    Slot::check_all(&slots(A::slots), "takes", columns)
}

pub(crate) fn check_results(add: fn(&mut Vec<Slot>), columns: &[Column]) -> Result<()> {
    Slot::check_all(&slots(add), "gives", columns)
}

/// Converts a batch whose columns have been checked.
pub(crate) fn reader<A: Arguments>(columns: &[Column], batch: &RecordBatch) -> Result<A::Reader> {
    A::reader(&mut columns.iter().zip(batch.columns()))
}

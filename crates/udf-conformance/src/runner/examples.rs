//! The example scripts, and rows for them.

use std::iter::repeat;

use arrow_array::ArrayRef;
use udf_wire::Batch;

use crate::peer::{Column, Script, Shape, batch, decimals, doubles, with_ids};

/// Neither is 0, which a runner might give by accident.
pub(super) const GROUP: u64 = 7;
pub(super) const FIRST_ROW: u64 = 100;

fn double(name: &str) -> Column {
    Column::double().named(name)
}

pub(super) fn echo(columns: impl Into<Vec<Column>>) -> Script {
    let mut columns: Vec<_> = columns.into();
    for (index, column) in columns.iter_mut().enumerate() {
        *column = column.clone().named(&format!("C{index}"));
    }
    Script::new("echo", Shape::ScalarEmits, columns.clone(), columns)
}

pub(super) fn echo_doubles() -> Script {
    echo([Column::double()])
}

pub(super) fn add() -> Script {
    Script::new("add", Shape::ScalarReturns, [double("A"), double("B")], [double("ADD")])
}

/// `checked_sqrt`, `sleep` or `panic`.
pub(super) fn of_double(name: &str) -> Script {
    Script::new(name, Shape::ScalarReturns, [double("X")], [double("RESULT")])
}

/// `connection_user` or `script_source`.
pub(super) fn of_text(name: &str) -> Script {
    let (input, output) = (Column::text().named("NAME"), Column::text().named("RESULT"));
    Script::new(name, Shape::ScalarReturns, [input], [output])
}

pub(super) fn split_words() -> Script {
    let (input, output) = (Column::text().named("TEXT"), Column::text().named("WORD"));
    Script::new("split_words", Shape::ScalarEmits, [input], [output])
}

pub(super) fn total() -> Script {
    let output = Column::decimal(36, 0).named("TOTAL");
    Script::new("total", Shape::SetReturns, [Column::decimal(18, 0)], [output])
}

pub(super) fn share() -> Script {
    Script::new("share", Shape::SetEmits, [double("X")], [double("X"), double("SHARE")])
}

/// SCALAR input, or the output that answers it row by row.
pub(super) fn scalar(columns: impl IntoIterator<Item = ArrayRef>) -> Batch {
    with_ids(batch(columns), repeat(GROUP), FIRST_ROW..)
}

/// One DOUBLE column of SCALAR rows.
pub(super) fn values<const N: usize>(values: [f64; N]) -> Batch {
    scalar([doubles(values)])
}

/// So many distinct values.
pub(super) fn numbers(count: u32) -> Batch {
    scalar([doubles((0..count).map(f64::from))])
}

/// Rows for `add`, and its answer to them.
pub(super) fn sums() -> (Batch, Batch) {
    (scalar([doubles([1.5, -2.0, 1e9]), doubles([2.25, 2.5, 1.0])]), values([3.75, 0.5, 1e9 + 1.0]))
}

/// Rows for `total`, each as its group and value.
pub(super) fn addends(rows: impl IntoIterator<Item = (u64, i128)>) -> Batch {
    let (groups, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    with_ids(batch([decimals(18, 0, values)]), groups, FIRST_ROW..)
}

/// The answer of `total`, each row as its group and sum. Any row ids will do.
pub(super) fn totals(rows: impl IntoIterator<Item = (u64, i128)>) -> Batch {
    let (groups, sums): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    Batch { row_ids: None, ..with_ids(batch([decimals(36, 0, sums)]), groups, 0..) }
}

/// Groups of `len` rows for `share`, and its answer to them. With a power of two, all is exact.
pub(super) fn shares(groups: u32, len: u32) -> (Batch, Batch) {
    let group_ids = || (0..groups * len).map(|row| GROUP + u64::from(row / len));
    let weight = |row: u32| if row.is_multiple_of(2) { 1.0 } else { 3.0 };
    let x = doubles((0..groups * len).map(|row| weight(row) * f64::from(1 + row / len)));
    let share = doubles((0..groups * len).map(|row| weight(row) / f64::from(2 * len)));
    (
        with_ids(batch([x.clone()]), group_ids(), FIRST_ROW..),
        with_ids(batch([x, share]), group_ids(), FIRST_ROW..),
    )
}

/// Cuts rows into batches of `len`.
pub(super) fn pieces(rows: &Batch, len: usize) -> Vec<Batch> {
    let starts = (0..rows.rows()).step_by(len);
    starts.map(|start| rows.slice(start, len.min(rows.rows() - start))).collect()
}

//! What a DB is asked to do: a script of one whole number, and rows for it.

use udf_wire::Batch;

use crate::peer::{Column, Script, Shape, batch, decimals, with_ids};

pub(super) const GROUP_COLUMN: &str = "G";

#[derive(Clone)]
pub(super) struct Job {
    /// It is always named `echo`, whatever its signature.
    pub script: Script,
    /// The input counts from 1 to this.
    pub rows: u32,
    /// What the kit offers. A command without `{sql}` needs `describe`.
    pub extensions: Vec<&'static str>,
}

/// A row of input, or of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Row {
    pub group: u64,
    pub id: u64,
    pub value: i64,
}

impl Job {
    /// Twelve rows. A SET script gets them in three groups of four.
    pub(super) fn new(shape: Shape) -> Self {
        let number = |name| [Column::decimal(18, 0).named(name)];
        let script = Script::new("echo", shape, number("N"), number("R"));
        Self { script, rows: 12, extensions: vec!["describe", "end_of_data", "release"] }
    }

    pub(super) fn emits() -> Self {
        Self::new(Shape::ScalarEmits)
    }

    pub(super) fn returns() -> Self {
        Self::new(Shape::ScalarReturns)
    }

    pub(super) fn rows(self, rows: u32) -> Self {
        Self { rows, ..self }
    }

    pub(super) fn giving(mut self, column: Column) -> Self {
        self.script.output = vec![column.named("R")];
        self
    }

    pub(super) fn with(mut self, extension: &'static str) -> Self {
        self.extensions.push(extension);
        self
    }

    pub(super) fn without(mut self, extension: &str) -> Self {
        self.extensions.retain(|name| *name != extension);
        self
    }

    pub(super) fn is_grouped(&self) -> bool {
        self.script.shape.is_set()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = i64> + use<> {
        1..=i64::from(self.rows)
    }

    /// The groups alternate in the file, so that the DB has to bring them together.
    pub(super) fn key_of(value: i64) -> i64 {
        value % 3
    }

    pub(super) fn csv(&self) -> String {
        if self.is_grouped() {
            let lines = self.values().map(|value| format!("k{},{value}\n", Self::key_of(value)));
            format!("{GROUP_COLUMN},N\n{}", lines.collect::<String>())
        } else {
            format!("N\n{}", self.values().map(|value| format!("{value}\n")).collect::<String>())
        }
    }
}

/// Output with these ids and values, which does not say that its last group has ended.
pub(super) fn output(rows: &[Row]) -> Batch {
    let values = batch([decimals(18, 0, rows.iter().map(|row| i128::from(row.value)))]);
    let (groups, ids) = (rows.iter().map(|row| row.group), rows.iter().map(|row| row.id));
    Batch { ends_group: false, ..with_ids(values, groups, ids) }
}

pub(super) fn groups(rows: &[Row]) -> Vec<&[Row]> {
    rows.chunk_by(|left, right| left.group == right.group).collect()
}

/// A row for each group, with its sum and the ids of its last row.
pub(super) fn sums(rows: &[Row]) -> Vec<Row> {
    let sum = |group: &[Row]| Row {
        value: group.iter().map(|row| row.value).sum(),
        ..group[group.len() - 1]
    };
    groups(rows).into_iter().map(sum).collect()
}

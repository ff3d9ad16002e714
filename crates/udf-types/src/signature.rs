//! What a script takes and gives.

use std::fmt::{self, Display};

use crate::Column;
use crate::sql::Quoted;

/// How a script takes its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputKind {
    /// One row at a time.
    Scalar,
    /// One group at a time.
    Set,
}

/// How a script gives its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutputKind {
    /// One value for each row or group.
    Returns,
    /// Any number of rows.
    Emits,
}

/// One of the four kinds of script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// `SCALAR` or `SET`.
    pub input: InputKind,
    /// `RETURNS` or `EMITS`.
    pub output: OutputKind,
}

impl Shape {
    /// `SCALAR ... RETURNS`.
    pub const SCALAR_RETURNS: Self = Self { input: InputKind::Scalar, output: OutputKind::Returns };
    /// `SCALAR ... EMITS`.
    pub const SCALAR_EMITS: Self = Self { input: InputKind::Scalar, output: OutputKind::Emits };
    /// `SET ... RETURNS`.
    pub const SET_RETURNS: Self = Self { input: InputKind::Set, output: OutputKind::Returns };
    /// `SET ... EMITS`.
    pub const SET_EMITS: Self = Self { input: InputKind::Set, output: OutputKind::Emits };
}

/// A script's input or output columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Columns {
    /// Declared with the script.
    Fixed(Vec<Column>),
    /// Left to each call: `(...)`.
    Dynamic,
}

impl Columns {
    /// The columns, unless they are dynamic.
    pub fn fixed(&self) -> Option<&[Column]> {
        match self {
            Self::Fixed(columns) => Some(columns),
            Self::Dynamic => None,
        }
    }
}

/// One key of the `ORDER BY` that sorts a `SET` script's groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OrderKey {
    /// The input column's name, spelled as the column spells it.
    pub column: String,
    /// Whether `DESC` was given.
    pub descending: bool,
    /// Whether `NULLS FIRST` or `NULLS LAST` was given, if either was.
    pub nulls_first: Option<bool>,
}

/// A script's shape and columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// The kind of script.
    pub shape: Shape,
    /// The parameters.
    pub input: Columns,
    /// The results. A `RETURNS` script has one.
    pub output: Columns,
    /// The order of the rows in each group; empty for any order.
    pub order_by: Vec<OrderKey>,
}

impl Signature {
    /// A signature without `ORDER BY`.
    pub fn new(shape: Shape, input: Columns, output: Columns) -> Self {
        Self { shape, input, output, order_by: Vec::new() }
    }

    /// Writes what follows the script's name in `CREATE SCRIPT`.
    pub(crate) fn write_columns(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}", self.input)?;
        if !self.order_by.is_empty() {
            f.write_str(" ORDER BY ")?;
            write_list(f, &self.order_by)?;
        }
        match (self.shape.output, self.output.fixed()) {
            (OutputKind::Returns, Some([result])) => write!(f, ") RETURNS {}", result.sql_type),
            (output, _) => write!(f, ") {output} ({})", self.output),
        }
    }
}

fn write_list(f: &mut fmt::Formatter<'_>, items: &[impl Display]) -> fmt::Result {
    items.iter().enumerate().try_for_each(|(index, item)| {
        let separator = if index == 0 { "" } else { ", " };
        write!(f, "{separator}{item}")
    })
}

impl Display for InputKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Scalar { "SCALAR" } else { "SET" })
    }
}

impl Display for OutputKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Returns { "RETURNS" } else { "EMITS" })
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.input, self.output)
    }
}

/// The list without its parentheses, as [`parse_columns`](crate::parse_columns) reads it, or `...`.
impl Display for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(columns) => write_list(f, columns),
            Self::Dynamic => f.write_str("..."),
        }
    }
}

impl Display for OrderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { " DESC" } else { "" };
        let nulls = match self.nulls_first {
            Some(true) => " NULLS FIRST",
            Some(false) => " NULLS LAST",
            None => "",
        };
        write!(f, "{}{direction}{nulls}", Quoted(&self.column))
    }
}

/// For example `SCALAR ("x" DATE) RETURNS BOOLEAN`.
impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.shape.input)?;
        self.write_columns(f)
    }
}

//! The `WHERE` conditions that a client pushes into a scan, as one tree for every protocol version.
//!
//! The worker applies them to whatever a [`Source`](crate::table::Source) returns. A source looks at them only to read
//! less.

mod cast;
mod compare;
mod decode;
mod evaluate;
mod normal;
mod prune;
mod search;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Schema};

pub use compare::ValueSet;
pub(crate) use decode::{SEMANTICS, damaged, filter as decode_and_count};
pub(crate) use normal::{is_ordered, normalize};

use crate::Result;
use crate::table::ColumnStatistics;

/// Conditions that a row must all meet. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The client relies on these, and does not check them again.
    pub required: Vec<Expression>,
    /// The client checks these itself, so they only save work.
    pub advisory: Vec<Expression>,
}

/// A value for each row, with DuckDB's meaning: logic has three values, NaN equals itself and exceeds every number,
/// the two zeros are equal, and text compares by its bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Expression {
    /// The column of this name.
    Column(String),
    /// The struct's field at this position.
    Field(Box<Expression>, usize),
    /// An array of one value.
    Literal(ArrayRef),
    /// A number as another type of number.
    Cast(Box<Expression>, DataType),
    /// The left value against the right one.
    Compare(Box<Expression>, Comparison, Box<Expression>),
    /// `value IN (...)`.
    In(Box<Expression>, ValueSet),
    /// `function(left, right)`.
    Call(Function, Box<Expression>, Box<Expression>),
    /// `value IS NULL`.
    IsNull(Box<Expression>),
    /// `NOT condition`.
    Not(Box<Expression>),
    /// All of the conditions.
    And(Vec<Expression>),
    /// Any of the conditions.
    Or(Vec<Expression>),
}

/// An operator of [`Expression::Compare`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `IS DISTINCT FROM`
    Distinct,
    /// `IS NOT DISTINCT FROM`
    NotDistinct,
}

/// A function of [`Expression::Call`], under DuckDB's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Function {
    /// `starts_with(text, prefix)`
    StartsWith,
    /// `ends_with(text, suffix)`
    EndsWith,
    /// `contains(text, part)`
    Contains,
    /// `list_contains(list, element)`
    ListContains,
}

impl Filter {
    /// Reads a request's `pushdown_filters`, in either encoding, for a scan with these columns.
    ///
    /// A required condition that cannot be evaluated exactly is an error. An advisory one is left out.
    pub fn decode(
        filters: &RecordBatch,
        join_keys: &[RecordBatch],
        columns: &Schema,
    ) -> Result<Self> {
        Ok(decode::filter(filters, join_keys, columns)?.0)
    }

    /// Whether each row meets the conditions. The batch needs their columns, in any order.
    pub fn matches(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let mut matches = BooleanBuffer::new_set(rows.num_rows());
        if !self.required.is_empty() {
            matches = evaluate::is_true(&evaluate::all(&self.required, rows)?);
        }
        // Advice that fails on these rows is left to the client, which may never evaluate it on them.
        for advice in self.advisory.iter().filter_map(|advice| advice.evaluate(rows).ok()) {
            matches &= &evaluate::is_true(&advice);
        }
        Ok(matches.into())
    }

    /// False only if no row with these statistics can meet the conditions, so that a file or block may be skipped.
    pub fn may_match(&self, statistics: &[ColumnStatistics]) -> bool {
        self.conditions().all(|condition| prune::may_match(condition, statistics))
    }

    /// The required conditions, then the advisory ones.
    pub fn conditions(&self) -> impl Iterator<Item = &Expression> {
        self.required.iter().chain(&self.advisory)
    }
}

impl Expression {
    /// This condition for each row: true, false or NULL.
    pub fn evaluate(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        evaluate::condition(self, rows)
    }

    /// Calls `visit` with the name of each column that this reads.
    pub fn for_each_column<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::Column(name) => visit(name),
            Self::Literal(_) => {}
            Self::Field(of, _)
            | Self::Cast(of, _)
            | Self::In(of, _)
            | Self::IsNull(of)
            | Self::Not(of) => {
                of.for_each_column(visit);
            }
            Self::Compare(left, _, right) | Self::Call(_, left, right) => {
                left.for_each_column(visit);
                right.for_each_column(visit);
            }
            Self::And(all) | Self::Or(all) => {
                all.iter().for_each(|child| child.for_each_column(visit))
            }
        }
    }
}

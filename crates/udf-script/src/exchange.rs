//! The batches that go into a script and come out of it.

use arrow_array::RecordBatch;

use crate::Result;

/// Input rows, at least one, whose values have been [admitted](udf_types::Column::admit) by their columns.
#[derive(Clone, Debug)]
pub struct InputBatch {
    /// An array for each input column.
    pub columns: RecordBatch,
    /// For a `SET` script, each row after the first at which another group begins.
    pub group_starts: Vec<usize>,
    /// Whether the batch's last group is known to end with it.
    pub ends_group: bool,
}

impl InputBatch {
    /// The row after the batch's part of a group, counting its groups from 0.
    #[inline]
    pub fn group_end(&self, group: usize) -> usize {
        self.group_starts.get(group).copied().unwrap_or(self.columns.num_rows())
    }
}

/// For each output row, the row of the current input batch that it came from.
#[derive(Clone, Copy, Debug)]
pub enum Origins<'a> {
    /// One output row for each input row, from this one on.
    From(usize),
    /// An input row for each output row.
    Rows(&'a [u32]),
}

impl Origins<'_> {
    /// The highest origin. It fails unless there is one for each of `rows`, within `input_rows`.
    pub fn highest(self, rows: usize, input_rows: usize) -> Result<usize> {
        let highest = match self {
            Self::From(first) => rows.checked_sub(1).and_then(|last| first.checked_add(last)),
            Self::Rows(origins) if origins.len() == rows => {
                origins.iter().copied().max().map(|highest| highest as usize)
            }
            Self::Rows(_) => None,
        };
        Ok(highest.filter(|&row| row < input_rows).ok_or("the origins do not fit the rows")?)
    }
}

/// Output rows.
#[derive(Clone, Debug)]
pub struct Emitted<'a> {
    /// An array of the declared Arrow type for each output column.
    pub columns: RecordBatch,
    /// Where the rows came from.
    pub origins: Origins<'a>,
    /// Whether this is known to be the last output for the current batch (`SCALAR`) or for its last row's group (`SET`).
    pub is_last: bool,
}

/// A running script's input and output. Every method may block.
///
/// Output refers to the batch that was returned last, so a script emits what it holds before it asks for another.
pub trait Exchange {
    /// The next batch, or `None` at the end. For a `SET` script it begins a group, so
    /// [`Self::continue_group`] must have found the end of the one before.
    fn next_batch(&mut self) -> Result<Option<InputBatch>>;

    /// The next batch if it begins with more of the current batch's last group. `None` keeps the current batch.
    fn continue_group(&mut self) -> Result<Option<InputBatch>>;

    /// Goes back to the first row of the group that [`Self::continue_group`] continued last.
    ///
    /// Only a script that [rewinds](crate::Script::rewinds) may ask, and only before it has finished that group.
    fn rewind(&mut self) -> Result<InputBatch>;

    /// Hands output over.
    fn emit(&mut self, output: Emitted<'_>) -> Result<()>;
}

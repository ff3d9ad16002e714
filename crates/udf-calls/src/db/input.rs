//! What a DB feeds into a `Run`.

use arrow_array::RecordBatch;

use crate::{Error, ErrorCode};

/// A batch of a script's arguments, and what should come back beside its results.
///
/// Columns bind by position. Their values are checked against the declarations, and converted if
/// they have another Arrow type.
#[derive(Clone, Debug)]
#[must_use]
pub struct Input {
    pub(super) arguments: RecordBatch,
    pub(super) pass_through: Option<RecordBatch>,
    pub(super) group_starts: Vec<usize>,
    pub(super) group_keys: Option<RecordBatch>,
    pub(super) ends_group: bool,
    pub(super) is_last: bool,
}

impl From<RecordBatch> for Input {
    fn from(arguments: RecordBatch) -> Self {
        Self {
            arguments,
            pass_through: None,
            group_starts: Vec::new(),
            group_keys: None,
            ends_group: false,
            is_last: false,
        }
    }
}

impl Input {
    /// For SCALAR: a row for each row, which stays in the DB and comes back beside every result of
    /// that row.
    pub fn pass_through(self, columns: RecordBatch) -> Self {
        Self { pass_through: Some(columns), ..self }
    }

    /// For SET: the rows at which a new group begins, in rising order. Rows before the first of
    /// them continue the last group, or begin one if there is none.
    pub fn group_starts(self, rows: Vec<usize>) -> Self {
        Self { group_starts: rows, ..self }
    }

    /// For SET: a row for each group that begins here, which stays in the DB and comes back beside
    /// every result of that group.
    pub fn group_keys(self, keys: RecordBatch) -> Self {
        Self { group_keys: Some(keys), ..self }
    }

    /// For SET: the last row ends its group, so the runner can finish it without waiting for more.
    pub fn ending_group(self) -> Self {
        Self { ends_group: true, ..self }
    }

    /// Nothing follows, so the end can travel with these rows. The stream is not polled again.
    pub fn last(self) -> Self {
        Self { is_last: true, ..self }
    }

    pub(super) fn rows(&self) -> usize {
        self.arguments.num_rows()
    }

    pub(super) fn starts_with_new_group(&self) -> bool {
        self.group_starts.first() == Some(&0)
    }

    pub(super) fn check_scalar(&self) -> Result<(), Error> {
        if !self.group_starts.is_empty() || self.group_keys.is_some() {
            return Err(misuse("a SCALAR script has no groups"));
        }
        if self.pass_through.as_ref().is_some_and(|columns| columns.num_rows() != self.rows()) {
            return Err(misuse("the pass-through columns need one row for each row"));
        }
        Ok(())
    }

    pub(super) fn check_set(&self) -> Result<(), Error> {
        let starts = &self.group_starts;
        if self.pass_through.is_some() {
            return Err(misuse("a SET script has group keys, and no pass-through columns"));
        }
        if !starts.is_sorted_by(|a, b| a < b)
            || starts.last().is_some_and(|&last| last >= self.rows())
        {
            return Err(misuse("group starts must rise, and lie within the batch"));
        }
        if self.group_keys.as_ref().is_some_and(|keys| keys.num_rows() != starts.len()) {
            return Err(misuse(
                "the group keys need one row for each group that begins in the batch",
            ));
        }
        Ok(())
    }
}

pub(super) fn misuse(rule: &str) -> Error {
    Error::new(ErrorCode::Internal, format_args!("wrong input for a Run: {rule}"))
}

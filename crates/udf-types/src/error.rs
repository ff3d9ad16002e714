//! What goes wrong with declarations and with values.

use std::fmt::{self, Display, Write};

use crate::{Column, SqlType};

/// A declaration, name or Arrow field that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TypeError {
    /// SQL text that does not parse.
    #[error("{message} (line {line}, position {position})")]
    Syntax {
        /// What is wrong there.
        message: String,
        /// The line, from 1.
        line: usize,
        /// The character within the line, from 1.
        position: usize,
    },
    /// A declaration that Exasol does not allow, such as `DECIMAL(40,0)`.
    #[error("{0}")]
    Invalid(String),
    /// An Arrow field that no Exasol type can hold.
    #[error("{0}")]
    Unsupported(String),
    /// An Arrow field that is not the one its column maps to.
    #[error("{0}")]
    Mismatch(String),
    /// A name that matches none of the candidates, or several.
    #[error("{0}")]
    Unresolved(String),
}

/// Why a column refused a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueErrorKind {
    /// The array's Arrow type does not suit the column.
    WrongType,
    /// The value lies outside the type's range.
    OutOfRange,
    /// The value would have to be rounded or cut.
    Inexact,
    /// The value has too many characters, or a hash has the wrong number of bytes.
    WrongLength,
    /// The value has a character outside the column's character set.
    WrongCharset,
    /// The text or bytes are not a value of the type.
    Malformed,
    /// The text can be read in more than one way.
    Ambiguous,
    /// Geometry nests too deeply, or the result outgrows one Arrow array.
    LimitExceeded,
}

/// A value, or a whole array, that a column cannot hold.
///
/// The message leaves out the row, because only the caller knows where the array lies in its file or stream.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("column {} ({sql_type}): {reason}", Excerpt(.column))]
pub struct ValueError {
    column: String,
    sql_type: SqlType,
    row: Option<usize>,
    kind: ValueErrorKind,
    reason: String,
}

impl ValueError {
    /// The column's name.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// The index of a refused value in its array, or `None` if the array as a whole is refused.
    pub fn row(&self) -> Option<usize> {
        self.row
    }

    /// The kind of fault.
    pub fn kind(&self) -> ValueErrorKind {
        self.kind
    }

    /// The message without the column's name and type.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

/// What is wrong with one value, worded to follow it. It costs nothing to make, as values under NULLs make them too.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flaw(pub ValueErrorKind, pub &'static str);

impl Flaw {
    pub(crate) const OUT_OF_RANGE: Self = Self(ValueErrorKind::OutOfRange, "is out of range");
    pub(crate) const TOO_FINE: Self =
        Self(ValueErrorKind::Inexact, "has more fractional digits than the type keeps");

    pub(crate) const ARRAY_FULL: Self = Self(
        ValueErrorKind::LimitExceeded,
        "would outgrow the 2 GiB of one array; use smaller batches",
    );

    pub(crate) const fn malformed(predicate: &'static str) -> Self {
        Self(ValueErrorKind::Malformed, predicate)
    }

    pub(crate) const fn ambiguous(predicate: &'static str) -> Self {
        Self(ValueErrorKind::Ambiguous, predicate)
    }

    pub(crate) fn at(self, row: usize, value: impl Display) -> Fault {
        Fault::at(row, self.0, value, self.1)
    }
}

/// A [`ValueError`] that does not know its column yet.
#[derive(Debug)]
pub(crate) struct Fault {
    /// The row, and its value as the message shows it.
    value: Option<(usize, String)>,
    kind: ValueErrorKind,
    predicate: String,
}

impl Fault {
    pub(crate) fn at(
        row: usize,
        kind: ValueErrorKind,
        value: impl Display,
        predicate: impl Into<String>,
    ) -> Self {
        Self { value: Some((row, value.to_string())), kind, predicate: predicate.into() }
    }

    pub(crate) fn of_array(kind: ValueErrorKind, reason: String) -> Self {
        Self { value: None, kind, predicate: reason }
    }

    pub(crate) fn array_full() -> Self {
        let Flaw(kind, predicate) = Flaw::ARRAY_FULL;
        Self::of_array(kind, format!("the values {predicate}"))
    }

    /// Refuses a text or binary array of `bytes` that 32-bit offsets cannot address.
    pub(crate) fn check_array_size(bytes: usize) -> Result<i32, Self> {
        i32::try_from(bytes).map_err(|_| Self::array_full())
    }

    pub(crate) fn row(&self) -> Option<usize> {
        self.value.as_ref().map(|&(row, _)| row)
    }

    /// Shows the value as its user gave it, not as it was converted.
    pub(crate) fn about(self, show: impl FnOnce(usize) -> String) -> Self {
        Self { value: self.row().map(|row| (row, show(row))), ..self }
    }

    pub(crate) fn in_column(self, column: &Column) -> ValueError {
        let (row, kind) = (self.row(), self.kind);
        let reason = match self.value {
            Some((_, value)) => format!("{value} {}", self.predicate),
            None => self.predicate,
        };
        ValueError { column: column.name.clone(), sql_type: column.sql_type, row, kind, reason }
    }
}

/// Shows the start of untrusted text in double quotes, with control characters escaped.
pub(crate) struct Excerpt<'a>(pub &'a str);

impl Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Shortened(self.0))
    }
}

/// An [`Excerpt`] without the quotes.
pub(crate) struct Shortened<'a>(pub &'a str);

impl Display for Shortened<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_CHARS: usize = 48;
        let mut chars = self.0.chars();
        for char in chars.by_ref().take(MAX_CHARS) {
            match char {
                '\'' => f.write_char(char)?,
                _ => write!(f, "{}", char.escape_debug())?,
            }
        }
        chars.next().map_or(Ok(()), |_| f.write_str("..."))
    }
}

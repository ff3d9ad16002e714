//! A named, typed column, and the three things that it does with arrays.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{Field, Schema, SchemaRef};

use crate::sql::Quoted;
use crate::{SqlType, TextFormat, TypeError, ValueError, admit, convert, text};

/// A column's declaration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// The name as it was spelled, without quotes.
    pub name: String,
    /// The declared type.
    pub sql_type: SqlType,
}

impl Column {
    /// A column of this name and type.
    pub fn new(name: impl Into<String>, sql_type: SqlType) -> Self {
        Self { name: name.into(), sql_type }
    }

    /// A column with the field's name and the type that [`SqlType::for_field`] gives it.
    pub fn for_field(field: &Field) -> Result<Self, TypeError> {
        Ok(Self::new(field.name(), SqlType::for_field(field)?))
    }

    /// Checks an array that already has this column's Arrow type against the declaration.
    ///
    /// Precision, length, character set, range and WKB are checked. `CHAR` is padded, intervals are normalised, and
    /// empty strings and NaN become NULL. An array that needs none of these changes comes back as the same `Arc`.
    pub fn admit(&self, array: &ArrayRef) -> Result<ArrayRef, ValueError> {
        admit::admit(self.sql_type, array).map_err(|fault| fault.in_column(self))
    }

    /// Converts an array of any suitable Arrow type, text included, to this column's, and admits it.
    ///
    /// A value that would wrap, round or be cut off is an error.
    pub fn convert(&self, array: &ArrayRef, format: &TextFormat) -> Result<ArrayRef, ValueError> {
        convert::convert(self.sql_type, array, format).map_err(|fault| fault.in_column(self))
    }

    /// Converts an array to this column's type, and writes it as a `Utf8` array that [`Self::convert`] reads back.
    pub fn to_text(&self, array: &ArrayRef, format: &TextFormat) -> Result<ArrayRef, ValueError> {
        let array = self.convert(array, format)?;
        text::print(self.sql_type, &array, format).map_err(|fault| fault.in_column(self))
    }
}

/// The declaration in SQL, with the name quoted.
impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", Quoted(&self.name), self.sql_type)
    }
}

/// The Arrow schema of these columns.
pub fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Vec<_>>()))
}

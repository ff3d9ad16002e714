//! The columns of one direction of a call.

mod read;
mod types;
mod write;

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow_schema::{Schema, SchemaRef};
pub(crate) use types::{least_bits, travels_as};
use write::SchemaBytes;

use crate::ids::IdColumn;
use crate::{Error, IdEncoding};

/// The user's columns, and the id columns that travel before them. It encodes and decodes the
/// batches of its direction.
///
/// Clones share the schema's encoded form, so keep one for calls that repeat.
#[derive(Clone)]
pub struct DataSchema(Arc<Inner>);

struct Inner {
    columns: SchemaRef,
    group_ids: Option<IdColumn>,
    row_ids: Option<IdColumn>,
    bytes: OnceLock<SchemaBytes>,
}

impl DataSchema {
    /// A schema without ids. Dictionaries become their value types, at any depth.
    ///
    /// The fields' metadata travels. The wire has no place for the schema's own.
    pub fn new(mut columns: SchemaRef) -> Result<Self, Error> {
        if columns.fields().iter().any(|field| types::has_dictionary(field.data_type())) {
            let fields: Vec<_> = columns.fields().iter().map(types::unpacked_field).collect();
            columns = Arc::new(Schema::new_with_metadata(fields, columns.metadata().clone()));
        }
        for field in columns.fields() {
            types::check(field.data_type()).map_err(|error| error.in_column(field.name()))?;
        }
        Ok(Self::from_parts(columns, None, None))
    }

    /// Adds a column of group ids, or changes its encoding.
    #[must_use]
    pub fn with_group_ids(self, encoding: IdEncoding) -> Self {
        Self::from_parts(self.0.columns.clone(), Some(encoding.into()), self.0.row_ids)
    }

    /// Adds a column of row ids, or changes its encoding.
    #[must_use]
    pub fn with_row_ids(self, encoding: IdEncoding) -> Self {
        Self::from_parts(self.0.columns.clone(), self.0.group_ids, Some(encoding.into()))
    }

    /// The user's columns, without the ids.
    pub fn columns(&self) -> &SchemaRef {
        &self.0.columns
    }

    /// How group ids travel, if they do.
    pub fn group_ids(&self) -> Option<IdEncoding> {
        self.0.group_ids.map(|column| column.encoding)
    }

    /// How row ids travel, if they do.
    pub fn row_ids(&self) -> Option<IdEncoding> {
        self.0.row_ids.map(|column| column.encoding)
    }

    /// Whether one is a clone of the other. That is quicker to tell than equality, and implies it.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn from_parts(
        columns: SchemaRef,
        group_ids: Option<IdColumn>,
        row_ids: Option<IdColumn>,
    ) -> Self {
        Self(Arc::new(Inner { columns, group_ids, row_ids, bytes: OnceLock::new() }))
    }

    /// The group ids and the row ids, each with its name.
    pub(crate) fn id_columns(&self) -> [(&'static str, Option<IdColumn>); 2] {
        [("group_id", self.0.group_ids), ("row_id", self.0.row_ids)]
    }

    pub(crate) fn bytes(&self) -> &SchemaBytes {
        self.0.bytes.get_or_init(|| SchemaBytes::of(self))
    }
}

impl PartialEq for DataSchema {
    fn eq(&self, other: &Self) -> bool {
        self.id_columns() == other.id_columns() && self.columns() == other.columns()
    }
}

impl Eq for DataSchema {}

impl fmt::Debug for DataSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataSchema")
            .field("group_ids", &self.group_ids())
            .field("row_ids", &self.row_ids())
            .field("columns", self.columns().fields())
            .finish()
    }
}

//! The two properties of an `IMPORT` that belong together.

use crate::{Column, ImportSpecification};

impl ImportSpecification {
    /// An `IMPORT` within a query that asks for these columns, or with `None` one that fills a table.
    pub fn for_subselect(columns: Option<impl IntoIterator<Item: Into<Column>>>) -> Self {
        let import = Self::new(columns.is_some());
        let columns = columns.into_iter().flatten().map(Into::into);
        import.with_subselect_column_specification(columns.collect())
    }
}

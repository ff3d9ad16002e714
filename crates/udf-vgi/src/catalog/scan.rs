//! The functions through which a client reaches a catalog's tables.

use std::sync::Arc;

use arrow_schema::{DataType, Schema};

use super::{Catalog, Name, Table};
use crate::Result;
use crate::table::{Call, SecretLookup, Signature, Source, TableFunction};

/// The signature of a function that is called with a table's name.
pub(super) fn signature_on_table(function: &str, description: &str) -> Signature {
    Signature::new(function, description)
        .positional("schema", DataType::Utf8)
        .positional("name", DataType::Utf8)
}

/// The table that a call of such a function names, with its name as the catalog spells it.
pub(super) fn table_of(catalog: &dyn Catalog, call: &Call) -> Result<(Name, Table)> {
    let name =
        Name::new(call.arguments.get::<String>("schema")?, call.arguments.get::<String>("name")?);
    super::listing::Lookup { catalog, call }.existing_table(&name)
}

/// The function through which a client reads tables. It learns of splits only for a whole function, so there are two.
pub(super) struct TableScan {
    pub(super) catalog: Arc<dyn Catalog>,
    pub(super) has_splits: bool,
}

impl TableScan {
    pub(super) const LAYOUT: &str = "layout";
    pub(super) const WHOLE: &str = "scan_table";
    pub(super) const SPLITS: &str = "scan_table_in_splits";
}

impl TableFunction for TableScan {
    fn signature(&self) -> Signature {
        let signature = |name| {
            signature_on_table(name, "Reads a table of this catalog.")
                .named(Self::LAYOUT, DataType::Utf8)
        };
        if self.has_splits { signature(Self::SPLITS).with_splits() } else { signature(Self::WHOLE) }
    }

    fn secrets(&self, call: &Call) -> Result<Vec<SecretLookup>> {
        self.catalog.secrets(call, &table_of(&*self.catalog, call)?.0)
    }

    fn bind(&self, call: &Call) -> Result<Box<dyn Source>> {
        let name = table_of(&*self.catalog, call)?.0;
        let source = self.catalog.read(call, &name)?;
        if call
            .arguments
            .get::<Option<String>>(Self::LAYOUT)?
            .is_some_and(|listed| listed != layout(&source.columns()))
        {
            return Err(format!("the columns of {name} are not those that the client has listed; try again, or attach anew").into());
        }
        Ok(source)
    }
}

/// A digest of the columns' names and types.
pub(super) fn layout(columns: &Schema) -> String {
    let texts: Vec<_> = columns
        .fields()
        .iter()
        .flat_map(|column| [column.name().clone(), column.data_type().to_string()])
        .collect();
    super::short_digest(texts.iter().map(String::as_bytes))
}

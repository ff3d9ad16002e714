//! Catalogs: schemas, tables, views and macros, with writes, transactions and COPY formats.
//!
//! A client starts and ends worker processes as it likes, also in the middle of a query or transaction. So whatever a
//! catalog must remember belongs outside the process.

mod change;
mod copy;
mod database;
mod declared;
mod listing;
mod merge;
mod objects;
mod scan;
mod table;
mod write;

use std::collections::BTreeMap;

pub use change::{Alteration, Change};
pub use copy::{CopyFrom, CopyTo};
pub use database::Database;
pub use declared::{SecretType, Setting};
pub use objects::{Macro, Name, Schema, View};
pub use table::{Branch, BranchSource, Constants, Constraint, Reading, Table, column};
pub use write::{Operation, Write, Writer, Written};

use crate::table::{Call, SecretLookup, Source, Transaction, digest};
use crate::{Error, Result};

/// The schema that every catalog has.
pub const DEFAULT_SCHEMA: &str = "main";

/// Comments or tags, by name.
pub type Tags = BTreeMap<String, String>;

/// The contents of a [`Database`]. What is left out is empty, or refused with a message.
///
/// Names come from the client. Before it reads, writes or changes an object, the worker looks it up, and then uses the
/// spelling that the catalog gave.
pub trait Catalog: Send + Sync + 'static {
    /// The schemas. `main` is added if it is missing.
    fn schemas(&self, _call: &Call) -> Result<Vec<Schema>> {
        Ok(Vec::new())
    }

    /// The tables of a schema.
    fn tables(&self, _call: &Call, _schema: &str) -> Result<Vec<Table>> {
        Ok(Vec::new())
    }

    /// One table. Implement it if listing them all is slow.
    fn table(&self, call: &Call, name: &Name) -> Result<Option<Table>> {
        Ok(find_named(self.tables(call, &name.schema)?, &name.name, |table| &table.name))
    }

    /// The views of a schema.
    fn views(&self, _call: &Call, _schema: &str) -> Result<Vec<View>> {
        Ok(Vec::new())
    }

    /// The macros of a schema.
    fn macros(&self, _call: &Call, _schema: &str) -> Result<Vec<Macro>> {
        Ok(Vec::new())
    }

    /// A number that changes whenever any of the above does. Until then a client keeps what it has listed, even within a
    /// transaction that it then rolled back: so rolling back a [`Change`] must give a new number too.
    fn version(&self, _call: &Call) -> Result<u64> {
        Ok(1)
    }

    /// Whether [`Self::table`] and [`Self::read`] heed [`Call::at`].
    fn has_time_travel(&self) -> bool {
        false
    }

    /// The secrets that reading or writing this table needs from the client.
    fn secrets(&self, _call: &Call, _table: &Name) -> Result<Vec<SecretLookup>> {
        Ok(Vec::new())
    }

    /// The rows of a table, with its columns.
    fn read(&self, _call: &Call, table: &Name) -> Result<Box<dyn Source>> {
        Err(refusal(format_args!("reading {table}")))
    }

    /// Starts an `INSERT`, `UPDATE` or `DELETE` that the table [allows](Table::writes).
    fn write(&self, _call: &Call, write: &Write) -> Result<Writer> {
        Err(refusal(write.operation))
    }

    /// Carries out a `CREATE`, `ALTER` or `DROP`. The worker has dealt with `IF EXISTS` and `IF NOT EXISTS`.
    fn change(&self, _call: &Call, change: Change) -> Result<()> {
        Err(change.refused())
    }

    /// Its transactions, if it has any.
    fn transactions(&self) -> Option<&dyn Transactions> {
        None
    }
}

/// DuckDB puts every query on the catalog into a transaction. Each step may reach another process.
pub trait Transactions {
    /// Starts one, under a new name.
    fn begin(&self, call: &Call, transaction: Transaction) -> Result<()>;

    /// Makes all of its changes last, or fails and makes none.
    fn commit(&self, call: &Call, transaction: Transaction) -> Result<()>;

    /// Discards its changes. It may have ended already.
    fn rollback(&self, call: &Call, transaction: Transaction) -> Result<()>;
}

/// The item of this name, as SQL finds it: in its very spelling, or else in any ASCII letter case.
pub fn find_named<T>(
    items: impl IntoIterator<Item = T>,
    name: &str,
    name_of: impl Fn(&T) -> &str,
) -> Option<T> {
    let alike = items.into_iter().filter(|item| name_of(item).eq_ignore_ascii_case(name));
    alike.min_by_key(|item| name_of(item) != name)
}

fn short_digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    digest(parts)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn refusal(what: impl std::fmt::Display) -> Error {
    Error::new(udf_script::ErrorKind::Unsupported, format!("this catalog does not support {what}"))
}

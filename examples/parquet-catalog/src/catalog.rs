//! The folder as a catalog.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field};
use udf_vgi::Result;
use udf_vgi::catalog::{
    Branch, BranchSource, Catalog, Change, Constants, Constraint, DEFAULT_SCHEMA, Macro, Name,
};
use udf_vgi::catalog::{Operation, Reading, Schema, Table, Transactions, View, Write, Writer};
use udf_vgi::table::{Call, Signature, Source, TableFunction};

use crate::alter::{self, Notes, UniqueKey};
use crate::commit::ALTERED;
use crate::folder::{Folder, TABLE, VIEW, identity, prefix, stem};
use crate::rows::Rows;
use crate::snapshot::{Entry, Snapshot};
use crate::write::writer;

impl Catalog for Folder {
    fn schemas(&self, call: &Call) -> Result<Vec<Schema>> {
        let snapshot = self.snapshot(call)?;
        let folders =
            snapshot.children(String::new(), "").filter(|(_, _, entry)| entry.file.is_none());
        Ok(folders
            .filter(|(name, ..)| stem(name, TABLE).is_none())
            .map(|(name, ..)| Schema::new(name))
            .collect())
    }

    fn tables(&self, call: &Call, schema: &str) -> Result<Vec<Table>> {
        let snapshot = self.snapshot(call)?;
        // A bad file must not hide the others. A query that names it is told what is wrong.
        Ok(snapshot
            .children(prefix(schema), TABLE)
            .filter_map(|found| self.describe(&snapshot, found).ok())
            .collect())
    }

    fn table(&self, call: &Call, name: &Name) -> Result<Option<Table>> {
        let snapshot = self.snapshot(call)?;
        snapshot.find(name, TABLE).map(|found| self.describe(&snapshot, found)).transpose()
    }

    fn views(&self, call: &Call, schema: &str) -> Result<Vec<View>> {
        let snapshot = self.snapshot(call)?;
        let files = snapshot
            .children(prefix(schema), VIEW)
            .filter_map(|(name, path, entry)| Some((name, path, entry.file.as_ref()?)));
        // A file that cannot be read must not fail the others. A query that names it gets its error.
        let view = |(name, path, file)| match fs::read_to_string(snapshot.folder.join(file)) {
            Ok(query) => View::new(name, query.trim_prefix('\u{feff}')),
            Err(error) => {
                let error = format!("{path}: {error}").replace('\'', "''");
                View::new(name, format!("SELECT error('{error}')"))
            }
        };
        Ok(files.map(view).collect())
    }

    fn macros(&self, _: &Call, schema: &str) -> Result<Vec<Macro>> {
        let rows: ArrayRef = Arc::new(Int64Array::from(vec![10]));
        let preview = Macro {
            defaults: Some(RecordBatch::try_from_iter([("n", rows)])?),
            comment: Some("The first n rows of a file in the folder.".into()),
            ..Macro::table("preview", &["path", "n"], "SELECT * FROM read_file(path) LIMIT n")
        };
        let file_of = Macro::scalar("file_of", &["name"], format!("name || '{TABLE}'"));
        Ok(if schema == DEFAULT_SCHEMA { vec![preview, file_of] } else { Vec::new() })
    }

    fn version(&self, call: &Call) -> Result<u64> {
        let (snapshot, mut hasher) = (self.snapshot(call)?, DefaultHasher::new());
        for (path, entry) in &snapshot.entries {
            let file =
                entry.file.as_ref().and_then(|file| snapshot.folder.join(file).metadata().ok());
            (path, file.as_ref().map(identity)).hash(&mut hasher);
        }
        fs::read(self.rollback_mark()).ok().hash(&mut hasher);
        Ok(hasher.finish())
    }

    fn read(&self, call: &Call, table: &Name) -> Result<Box<dyn Source>> {
        let snapshot = self.snapshot(call)?;
        let (path, entry) = snapshot.existing(table, TABLE)?;
        Ok(Box::new(Rows::open(&snapshot, &path, entry)?))
    }

    fn write(&self, call: &Call, write: &Write) -> Result<Writer> {
        writer(self.snapshot(call)?, write.clone())
    }

    fn change(&self, call: &Call, change: Change) -> Result<()> {
        self.check_writable()?;
        self.snapshot(call)?.append(|snapshot| {
            fs::write(snapshot.folder.join(ALTERED), "")?;
            Ok((alter::step(snapshot, call, change)?, ()))
        })
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        (!self.read_only).then_some(self)
    }
}

impl Folder {
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.read_only { Err("the folder is served with --read-only".into()) } else { Ok(()) }
    }

    fn describe(
        &self,
        snapshot: &Snapshot,
        (name, path, entry): (&str, &str, &Entry),
    ) -> Result<Table> {
        if entry.file.is_none() {
            return of_branches(snapshot, name, path);
        }
        let rows = Rows::open(snapshot, path, entry)?;
        let Notes { comment, keys } = Notes::of(&rows.file.columns)?;
        let constraint = |UniqueKey { columns, is_primary }| {
            if is_primary { Constraint::PrimaryKey(columns) } else { Constraint::Unique(columns) }
        };
        Ok(Table {
            comment,
            constraints: keys.into_iter().map(constraint).collect(),
            reading: if rows.file.groups().len() > 1 { Reading::Splits } else { Reading::Whole },
            writes: if self.read_only || !rows.file.survives_rewriting() {
                Vec::new()
            } else {
                Operation::ALL.into()
            },
            ..Table::new(name, rows.columns())
        })
    }
}

/// A folder of files, as Spark writes it, is the union of them. It has every column that any of them has.
fn of_branches(snapshot: &Snapshot, name: &str, folder: &str) -> Result<Table> {
    let (mut branches, mut columns) = (Vec::new(), Vec::<Field>::new());
    for (_, path, entry) in snapshot.children(format!("{folder}/"), TABLE) {
        for column in Rows::open(snapshot, path, entry)?.file.columns.fields() {
            match columns.iter().find(|known| known.name() == column.name()) {
                Some(known) if known.data_type() == column.data_type() => {}
                Some(_) => {
                    return Err(format!(
                        "{path} has another type for {:?} than the files before it",
                        column.name()
                    )
                    .into());
                }
                None => columns.push((**column).clone().with_nullable(true)),
            }
        }
        branches.push(Branch {
            source: BranchSource::Function(ReadFile::NAME.into(), Constants::texts([path])),
            filter: None,
        });
    }
    if branches.is_empty() {
        return Err(format!("{folder} holds no Parquet file").into());
    }
    Ok(Table {
        reading: Reading::Branches(branches),
        ..Table::new(name, Arc::new(arrow_schema::Schema::new(columns)))
    })
}

/// `read_file(path)`
pub(crate) struct ReadFile(pub(crate) Folder);

impl ReadFile {
    const NAME: &str = "read_file";
}

impl TableFunction for ReadFile {
    fn signature(&self) -> Signature {
        Signature::new(Self::NAME, "Reads a table or branch by its path in the folder.")
            .positional("path", DataType::Utf8)
    }

    fn bind(&self, call: &Call) -> Result<Box<dyn Source>> {
        let (snapshot, path) = (self.0.snapshot(call)?, call.arguments.get::<String>("path")?);
        let entry = snapshot
            .entries
            .get(&path)
            .ok_or_else(|| format!("the folder has no table or branch {path:?}"))?;
        let mut rows = Rows::open(&snapshot, &path, entry)?;
        rows.shows_row_id = false;
        Ok(Box::new(rows))
    }
}

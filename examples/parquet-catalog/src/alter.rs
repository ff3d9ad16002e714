//! `CREATE`, `ALTER` and `DROP`, each as one step of a transaction.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use udf_vgi::Result;
use udf_vgi::catalog::{Alteration, Change, Constraint, Name, Table, column};
use udf_vgi::table::Call;

use crate::folder::{TABLE, VIEW, new_path, stem};
use crate::parquet_file::ParquetFile;
use crate::rows::Rows;
use crate::snapshot::{Entry, Snapshot, Step};
use crate::write::{add_parquet, rewrite};

/// What Parquet has no place for. It is JSON in the metadata of the file's Arrow schema.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    pub(crate) comment: Option<String>,
    pub(crate) keys: Vec<UniqueKey>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UniqueKey {
    pub(crate) columns: Vec<String>,
    pub(crate) is_primary: bool,
}

impl Notes {
    pub(crate) const KEY: &str = "parquet-catalog";

    pub(crate) fn of(columns: &Schema) -> Result<Self> {
        Ok(columns
            .metadata()
            .get(Self::KEY)
            .map(|json| serde_json::from_str(json))
            .transpose()?
            .unwrap_or_default())
    }

    fn with_columns(&self, columns: Vec<Field>) -> Result<SchemaRef> {
        let mut schema = Schema::new(columns);
        schema.metadata.insert(Self::KEY.to_owned(), serde_json::to_string(self)?);
        Ok(Arc::new(schema))
    }
}

pub(crate) fn step(snapshot: &Snapshot, call: &Call, change: Change) -> Result<Step> {
    let put = |path, file| vec![(path, Some(Entry::of_file(file)))];
    let remove_all = |path: String| {
        let inside = snapshot.under(format!("{path}/")).map(|(inside, _)| inside.clone());
        inside.chain([path]).map(|path| (path, None)).collect()
    };
    // What is replaced keeps its path, whose ending may be in another letter case.
    let path_for = |name: Name, ending| match snapshot.find(&name, ending) {
        Some((_, path, entry)) if entry.file.is_some() => Ok(path.to_owned()),
        Some((_, path, _)) => Err(format!("{path} is a folder; drop it first").into()),
        None => new_path(&name.schema, &name.name, ending),
    };
    let rename = |name: &Name, to: &str, ending| -> Result<_> {
        let (path, entry) = snapshot.existing(name, ending)?;
        entry.file.as_ref().ok_or_else(|| format!("{path} is a folder, and cannot be renamed"))?;
        Ok(vec![(path, None), (new_path(&name.schema, to, ending)?, Some(entry.clone()))])
    };
    Ok(Step::Set(match change {
        Change::CreateSchema(schema) if schema.comment.is_none() && schema.tags.is_empty() => {
            if stem(&schema.name, TABLE).or(stem(&schema.name, VIEW)).is_some() {
                return Err(format!("{:?} would be taken for a table or view", schema.name).into());
            }
            vec![(new_path("main", &schema.name, "")?, Some(Entry::default()))]
        }
        Change::CreateSchema(_) => return Err("a schema here cannot have a comment or tags".into()),
        // The worker has counted only the tables that can be read.
        Change::DropSchema { schema, cascade: false }
            if snapshot.under(format!("{schema}/")).next().is_some() =>
        {
            return Err(format!("the schema {schema:?} is not empty; use CASCADE").into());
        }
        Change::DropSchema { schema, .. } => remove_all(schema),
        Change::CreateTable { schema, table, .. } => {
            put(path_for(Name::new(schema, &table.name), TABLE)?, create(snapshot, table)?)
        }
        Change::DropTable { table, .. } => remove_all(snapshot.existing(&table, TABLE)?.0),
        Change::AlterTable(table, Alteration::Rename(to)) => rename(&table, &to, TABLE)?,
        Change::AlterTable(table, alteration) => {
            let (path, entry) = snapshot.existing(&table, TABLE)?;
            let file = alter(snapshot, &Rows::open(snapshot, &path, entry)?, call, alteration)?;
            put(path, file)
        }
        Change::CreateView { schema, view, .. } => put(
            path_for(Name::new(schema, view.name), VIEW)?,
            snapshot.add_file(|file| Ok(fs::write(file, view.query)?))?,
        ),
        Change::RenameView { view, to } => rename(&view, &to, VIEW)?,
        Change::DropView { view, .. } => remove_all(snapshot.existing(&view, VIEW)?.0),
        other => return Err(other.refused()),
    }))
}

fn create(snapshot: &Snapshot, table: Table) -> Result<String> {
    let key = |constraint| {
        let (columns, is_primary) = match constraint {
            Constraint::PrimaryKey(columns) => (columns, true),
            Constraint::Unique(columns) => (columns, false),
            _ => return Err("this catalog cannot enforce CHECK or FOREIGN KEY".into()),
        };
        for name in &columns {
            let data_type = table.columns.field_with_name(name)?.data_type();
            if data_type.is_floating() || data_type.is_nested() {
                return Err(format!("{name:?} is {data_type}, which cannot be a key here").into());
            }
        }
        Ok(UniqueKey { columns, is_primary })
    };
    let notes = Notes {
        comment: table.comment,
        keys: table.constraints.into_iter().map(key).collect::<Result<_>>()?,
    };
    let columns =
        notes.with_columns(table.columns.fields().iter().map(|column| stored(column)).collect())?;
    readable(snapshot, add_parquet(snapshot, columns, Default::default(), [])?)
}

/// An ENUM arrives as a dictionary, which DuckDB would read back as text anyway.
fn stored(column: &Field) -> Field {
    match column.data_type() {
        DataType::Dictionary(_, values) => column.clone().with_data_type((**values).clone()),
        _ => column.clone(),
    }
}

fn readable(snapshot: &Snapshot, file: String) -> Result<String> {
    ParquetFile::open(&snapshot.folder.join(&file)).map(|_| file)
}

/// Writes the table again.
fn alter(snapshot: &Snapshot, rows: &Rows, call: &Call, alteration: Alteration) -> Result<String> {
    let old = &rows.file.columns;
    let (mut notes, mut columns) =
        (Notes::of(old)?, old.fields().iter().map(|it| (**it).clone()).collect::<Vec<_>>());
    let (mut dropped, mut added) = (None, None);
    let note = |column: &mut Field, key: &str, value: Option<String>| match value {
        Some(value) => _ = column.metadata_mut().insert(key.to_owned(), value),
        None => _ = column.metadata_mut().remove(key),
    };
    match alteration {
        Alteration::Comment(comment) => notes.comment = comment,
        Alteration::CommentOnColumn { column, comment } => {
            note(&mut columns[old.index_of(&column)?], column::COMMENT, comment)
        }
        Alteration::Default { column, expression } => {
            note(&mut columns[old.index_of(&column)?], column::DEFAULT, expression)
        }
        Alteration::NotNull { column, is_set } => {
            if !is_set
                && notes.keys.iter().any(|key| key.is_primary && key.columns.contains(&column))
            {
                return Err(format!("{column:?} is part of the primary key").into());
            }
            columns[old.index_of(&column)?].set_nullable(!is_set);
        }
        Alteration::AddColumn(column) if !column.metadata().contains_key(column::DEFAULT) => {
            columns.push(added.insert(stored(&column)).clone());
        }
        Alteration::AddColumn(_) => {
            return Err("this catalog cannot fill a new column with its default".into());
        }
        Alteration::DropColumn { column, .. } => {
            if columns.len() == 1 || notes.keys.iter().any(|key| key.columns.contains(&column)) {
                return Err(format!("{column:?} is the only column, or part of a key").into());
            }
            columns.remove(*dropped.insert(old.index_of(&column)?));
        }
        Alteration::RenameColumn { column, to } => {
            let in_keys = notes.keys.iter_mut().flat_map(|key| &mut key.columns);
            in_keys.filter(|name| **name == column).for_each(|name| name.clone_from(&to));
            columns[old.index_of(&column)?].set_name(to);
        }
        other => return Err(other.refused()),
    }
    let change = |mut arrays: Vec<ArrayRef>| {
        arrays.extend(
            added
                .iter()
                .map(|column| new_null_array(column.data_type(), arrays[0].len()))
                .collect::<Vec<_>>(),
        );
        dropped.map(|at| arrays.remove(at));
        Ok(arrays)
    };
    readable(snapshot, rewrite(snapshot, rows, notes.with_columns(columns)?, call, change)?)
}

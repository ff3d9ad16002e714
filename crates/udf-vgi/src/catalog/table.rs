//! Tables, and how a client reads them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Schema, SchemaRef};

use super::objects::schema_name;
use super::scan::{TableScan, layout};
use super::{DEFAULT_SCHEMA, Name, Operation, Tags};
use crate::records::{
    ForeignKeyInfo, ScanBranch, ScanFunctionResult, TableCreateRequest, TableInfo,
};
use crate::{Codec, Result};

/// The keys of a column's Arrow metadata that a client understands. A column that is not nullable is `NOT NULL`.
pub mod column {
    /// The SQL expression of its `DEFAULT`.
    pub const DEFAULT: &str = "default";
    /// As in `COMMENT ON COLUMN`.
    pub const COMMENT: &str = "comment";
    /// With any value, marks the column that names a row to `UPDATE` and `DELETE`. DuckDB shows it only as `rowid`.
    pub const ROW_ID: &str = "is_row_id";
}

/// A table of a catalog.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// Without its schema. No view there may have the same.
    pub name: String,
    /// Its columns, with the metadata of [`column`](mod@column).
    pub columns: SchemaRef,
    /// The client shows these. It is for the catalog to enforce them.
    pub constraints: Vec<Constraint>,
    /// Where its rows come from.
    pub reading: Reading,
    /// What [`Catalog::write`](super::Catalog::write) can do to it. `UPDATE` and `DELETE` need a [row id](column::ROW_ID).
    pub writes: Vec<Operation>,
    /// The client refuses a query unless it filters by one column of each of these groups.
    pub required_filters: Vec<Vec<String>>,
    /// As in `COMMENT ON`.
    pub comment: Option<String>,
    /// Shown in `duckdb_tables()`.
    pub tags: Tags,
}

/// A rule for a table's rows. It names columns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Constraint {
    /// `PRIMARY KEY (...)`
    PrimaryKey(Vec<String>),
    /// `UNIQUE (...)`
    Unique(Vec<String>),
    /// `CHECK (...)`, as SQL.
    Check(String),
    /// `FOREIGN KEY (columns) REFERENCES table (referenced)`
    ForeignKey {
        /// In this table.
        columns: Vec<String>,
        /// The other table.
        table: Name,
        /// In the other table.
        referenced: Vec<String>,
    },
}

/// Where a table's rows come from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reading {
    /// [`Catalog::read`](super::Catalog::read), in one stream.
    Whole,
    /// [`Catalog::read`](super::Catalog::read), whose source has [splits](crate::table::Source::splits).
    Splits,
    /// The union of these, by column name.
    Branches(Vec<Branch>),
}

/// A part of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// What the client reads.
    pub source: BranchSource,
    /// A condition that all its rows meet, in SQL of comparisons, `AND` and `OR` alone. The client skips the branch if a
    /// query contradicts it.
    pub filter: Option<String>,
}

impl Branch {
    /// A branch with no filter.
    pub fn new(source: BranchSource) -> Self {
        Self { source, filter: None }
    }
}

/// What the client reads for a [`Branch`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum BranchSource {
    /// A table function in this database's schema `main`, or else one of the client's own.
    Function(String, Constants),
    /// A table in the client's catalog of this name.
    Table(String, Name),
    /// Files that the client reads itself.
    Files {
        /// Such as `parquet` or `csv`.
        format: String,
        /// Their paths, as the client knows them.
        locations: Vec<String>,
        /// The named options of the client's reader.
        options: Constants,
    },
}

/// Arguments for the client to pass. Each is an array of one value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constants {
    /// In their order.
    pub positional: Vec<ArrayRef>,
    /// Under their names.
    pub named: Vec<(String, ArrayRef)>,
}

impl Constants {
    /// These texts, by position.
    pub fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let array = |text| Arc::new(StringArray::from(vec![text])) as ArrayRef;
        Self { positional: texts.into_iter().map(array).collect(), named: Vec::new() }
    }

    fn encode(self, codec: Codec) -> Result<Vec<u8>> {
        if self == Self::default() {
            return Ok(Vec::new());
        }
        let positional =
            self.positional.into_iter().enumerate().map(|(at, value)| (format!("arg_{at}"), value));
        codec.write_batch(&RecordBatch::try_from_iter(positional.chain(self.named))?)
    }
}

impl Table {
    /// One that is read whole, and cannot be written.
    pub fn new(name: impl Into<String>, columns: SchemaRef) -> Self {
        Self {
            name: name.into(),
            columns,
            constraints: Vec::new(),
            reading: Reading::Whole,
            writes: Vec::new(),
            required_filters: Vec::new(),
            comment: None,
            tags: Tags::new(),
        }
    }

    pub(super) fn info(self, schema: &str, codec: Codec) -> Result<TableInfo> {
        let scan_function = self
            .scan_function(schema)
            .map(|(function, arguments)| own_function(function, arguments, codec))
            .transpose()?;
        let position = |name: &String| Ok(i32::try_from(self.columns.index_of(name)?)?);
        let positions = |names: Vec<String>| names.iter().map(position).collect::<Result<Vec<_>>>();
        let not_null = self
            .columns
            .fields()
            .iter()
            .filter(|it| !it.is_nullable() && !it.metadata().contains_key(column::ROW_ID));
        let mut info = TableInfo {
            comment: self.comment,
            tags: self.tags,
            name: self.name,
            schema_path: vec![schema.into()],
            columns: self.columns.clone(),
            not_null_constraints: not_null
                .map(|column| position(column.name()))
                .collect::<Result<_>>()?,
            supports_insert: self.writes.contains(&Operation::Insert),
            supports_update: self.writes.contains(&Operation::Update),
            supports_delete: self.writes.contains(&Operation::Delete),
            write_result_modes: self
                .writes
                .iter()
                .map(|write| (write.function().into(), "rows".into()))
                .collect(),
            required_filters: self.required_filters,
            scan_function,
            ..Default::default()
        };
        for constraint in self.constraints {
            match constraint {
                Constraint::PrimaryKey(columns) => {
                    info.primary_key_constraints.push(positions(columns)?)
                }
                Constraint::Unique(columns) => info.unique_constraints.push(positions(columns)?),
                Constraint::Check(condition) => info.check_constraints.push(condition),
                Constraint::ForeignKey { columns, table, referenced } => {
                    info.foreign_key_constraints.push(ForeignKeyInfo {
                        fk_columns: columns,
                        pk_columns: referenced,
                        referenced_table: table.name,
                        referenced_schema_path: vec![table.schema],
                    });
                }
            }
        }
        Ok(info)
    }

    /// The table that `CREATE TABLE` describes.
    pub(super) fn created(create: &TableCreateRequest) -> Result<Self> {
        let mut columns: Vec<_> =
            create.columns.fields().iter().map(|column| (**column).clone()).collect();
        let position = |&at: &i32| {
            let position =
                usize::try_from(at).ok().filter(|&at| at < create.columns.fields().len());
            position.ok_or_else(|| format!("a constraint names column {at}, which the table lacks"))
        };
        for at in create
            .not_null_constraints
            .iter()
            .chain(create.primary_key_constraints.iter().flatten())
        {
            columns[position(at)?].set_nullable(false);
        }
        let names = |key: &Vec<i32>| {
            key.iter().map(|at| Ok(columns[position(at)?].name().clone())).collect::<Result<_>>()
        };
        let primary =
            create.primary_key_constraints.iter().map(|key| names(key).map(Constraint::PrimaryKey));
        let unique = create.unique_constraints.iter().map(|key| names(key).map(Constraint::Unique));
        let checks = create
            .check_constraints
            .iter()
            .map(|condition| Ok(Constraint::Check(condition.clone())));
        let foreign = create.foreign_key_constraints.iter().cloned().map(|key| {
            let table = Name::new(schema_name(key.referenced_schema_path)?, key.referenced_table);
            Ok(Constraint::ForeignKey {
                columns: key.fk_columns,
                table,
                referenced: key.pk_columns,
            })
        });
        let constraints =
            primary.chain(unique).chain(checks).chain(foreign).collect::<Result<_>>()?;
        Ok(Self { constraints, ..Self::new(&create.name, Arc::new(Schema::new(columns))) })
    }

    /// The call that reads this table, unless it has branches.
    ///
    /// A client keeps the call together with the columns, and later takes the rows by position. So the call names the
    /// columns that it was made for.
    fn scan_function(&self, schema: &str) -> Option<(&'static str, Constants)> {
        let function = match self.reading {
            Reading::Whole => TableScan::WHOLE,
            Reading::Splits => TableScan::SPLITS,
            Reading::Branches(_) => return None,
        };
        let layout: ArrayRef = Arc::new(StringArray::from(vec![layout(&self.columns)]));
        Some((
            function,
            Constants {
                named: vec![(TableScan::LAYOUT.into(), layout)],
                ..Constants::texts([schema, &self.name])
            },
        ))
    }

    pub(super) fn branches(self, schema: &str, codec: Codec) -> Result<Vec<ScanBranch>> {
        let own = self.scan_function(schema).map(|(function, arguments)| Branch {
            source: BranchSource::Function(function.into(), arguments),
            filter: None,
        });
        let listed =
            if let Reading::Branches(branches) = self.reading { branches } else { Vec::new() };
        own.into_iter().chain(listed).map(|branch| branch.encode(codec)).collect()
    }
}

impl Branch {
    fn encode(self, codec: Codec) -> Result<ScanBranch> {
        let branch = ScanBranch { branch_filter: self.filter, ..Default::default() };
        Ok(match self.source {
            BranchSource::Function(function_name, arguments) => ScanBranch {
                function_name,
                arguments: arguments.encode(codec)?,
                schema_path: Some(vec![DEFAULT_SCHEMA.into()]),
                ..branch
            },
            BranchSource::Table(catalog, table) => ScanBranch {
                source_catalog: Some(catalog),
                source_schema_path: Some(vec![table.schema]),
                source_table: Some(table.name),
                ..branch
            },
            BranchSource::Files { format, locations, options } => ScanBranch {
                format_name: Some(format),
                format_locations: Some(locations),
                format_options: Some(options.encode(codec)?).filter(|options| !options.is_empty()),
                ..branch
            },
        })
    }
}

/// Tells a client to call this function of the worker's own.
pub(super) fn own_function(
    function: &str,
    arguments: Constants,
    codec: Codec,
) -> Result<ScanFunctionResult> {
    Ok(ScanFunctionResult {
        function_name: function.into(),
        arguments: arguments.encode(codec)?,
        schema_path: Some(vec![DEFAULT_SCHEMA.into()]),
        ..Default::default()
    })
}

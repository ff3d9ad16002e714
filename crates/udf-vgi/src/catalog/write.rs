//! `INSERT`, `UPDATE` and `DELETE`, which a client runs as functions that it streams rows into.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::merge::OpenWrite;
use super::scan::{signature_on_table, table_of};
use super::{Catalog, Name, Table, column, refusal};
use crate::arrays::losslessly;
use crate::records::{BindRequest, BindResponse, InitPhase, InitRequest};
use crate::table::{Call, Values, ask_for_secrets, by_name, started};
use crate::{Message, Reply, Request, Result, Version};

/// A kind of write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Its batches have all the table's columns but the row id.
    Insert,
    /// Its batches have the columns that are set, and then the row id. A row may come more than once.
    Update,
    /// Its batches have the row id alone. A row may come more than once.
    Delete,
}

/// One statement's writes to a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Write {
    /// The table, as the catalog spells it.
    pub table: Name,
    /// What to do with the batches.
    pub operation: Operation,
    /// The batches' columns. They have the table's types, and no NULL where it allows none.
    pub columns: SchemaRef,
    /// Whether the statement has `RETURNING`, and so needs [`Written::Rows`].
    pub returning: bool,
}

/// Takes a statement's batches. Nothing follows the last, so it must keep each for its transaction before it returns.
pub type Writer = Box<dyn FnMut(RecordBatch) -> Result<Written>>;

/// What became of a batch.
#[derive(Clone, Debug)]
pub enum Written {
    /// This many rows were written.
    Count(u64),
    /// The rows as they are now, or were before a `DELETE`, with the table's columns.
    Rows(RecordBatch),
}

impl Operation {
    /// For the [`Table::writes`] of a table that takes any.
    pub const ALL: [Self; 3] = [Self::Insert, Self::Update, Self::Delete];

    /// The name of its function, and the protocol's word for it.
    pub(super) fn function(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }

    pub(super) fn check(self, name: &Name, table: &Table) -> Result<()> {
        if table.writes.contains(&self) {
            Ok(())
        } else {
            Err(refusal(format_args!("{self} on {name}")))
        }
    }
}

impl Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function().to_uppercase())
    }
}

/// A write with the arguments of a request.
pub(super) struct BoundWrite {
    call: Call,
    write: Write,
    output: SchemaRef,
}

impl BoundWrite {
    pub(super) fn new(
        catalog: &dyn Catalog,
        operation: Operation,
        request: &Request,
        bind: &BindRequest,
    ) -> Result<Self> {
        let signature =
            signature_on_table(operation.function(), "").named("write_options", DataType::Binary);
        let call = Call::of_bind(bind, &signature, request.codec())?;
        let options = call.arguments.get::<Option<Vec<u8>>>("write_options")?;
        let options = Values::decode(options.as_deref(), request.codec())?;
        if options.get::<Option<String>>("on_conflict")?.is_some_and(|action| action != "throw") {
            return Err(refusal("ON CONFLICT"));
        }
        let returning = match options.get::<Option<String>>("result_mode")?.as_deref() {
            None | Some("count") => false,
            Some("rows") => true,
            Some(other) => return Err(refusal(format_args!("the result mode {other:?}"))),
        };

        let (name, table) = table_of(catalog, &call)?;
        operation.check(&name, &table)?;
        let is_row_id = |column: &FieldRef| column.metadata().contains_key(column::ROW_ID);
        let (row_id, own): (Vec<_>, Vec<_>) =
            table.columns.fields().iter().cloned().partition(is_row_id);
        let sent = bind.input_schema.as_ref().ok_or("a write needs input columns")?.fields();
        let columns = match (operation, &row_id[..], sent.split_last()) {
            (Operation::Insert, ..) => own.clone(),
            (Operation::Update | Operation::Delete, [row_id], Some((_, set))) => {
                let find = |column: &FieldRef| {
                    let found = own
                        .iter()
                        .find(|own| own.name() == column.name())
                        .filter(|_| operation == Operation::Update);
                    found.cloned().ok_or_else(|| {
                        format!("{operation} cannot set {:?} in {name}", column.name())
                    })
                };
                set.iter().map(find).chain([Ok(row_id.clone())]).collect::<Result<_, _>>()?
            }
            _ => return Err(format!("{operation} on {name} needs a row id").into()),
        };
        let named = if operation == Operation::Insert { columns.len() } else { columns.len() - 1 };
        if sent.len() != columns.len()
            || sent.iter().zip(&columns).take(named).any(|(sent, own)| sent.name() != own.name())
        {
            return Err(format!("the rows do not have the columns of {name}").into());
        }

        let output = if returning {
            Schema::new(own)
        } else {
            Schema::new(vec![Field::new("count", DataType::Int64, false)])
        };
        let write =
            Write { table: name, operation, columns: Arc::new(Schema::new(columns)), returning };
        Ok(Self { call, write, output: Arc::new(output) })
    }

    pub(super) fn bind(
        self,
        catalog: &dyn Catalog,
        request: &Request,
        bind: &BindRequest,
    ) -> Result<Reply> {
        let question = ask_for_secrets(bind, catalog.secrets(&self.call, &self.write.table)?);
        request.reply(&BindResponse { output_schema: self.output, ..question.unwrap_or_default() })
    }

    pub(super) fn init(
        self,
        catalog: &dyn Catalog,
        request: &Request,
        init: &InitRequest,
    ) -> Result<Reply> {
        let Self { call, write, output } = self;
        if init.phase != Some(InitPhase::Input) {
            return request.stream(&started(init)?, output, |_: Message| Ok(None));
        }
        let of_duckdb = call.transaction.filter(|_| request.version() == Version::V2_0);
        let open = of_duckdb.map(|transaction| OpenWrite::new(request, transaction)).transpose()?;
        let mut writer = catalog.write(&call, &write)?;
        request.stream(&started(init)?, output.clone(), move |input: Message| {
            if let (Some(open), Operation::Update) = (&open, write.operation) {
                open.check_alone()?;
            }
            let count = match writer(conform(&input.batch, &write.columns)?)? {
                Written::Rows(rows) if write.returning => {
                    return Ok(Some(by_name(&rows, &output)?.into()));
                }
                Written::Count(_) if write.returning => return Err(refusal("RETURNING")),
                Written::Rows(rows) => i64::try_from(rows.num_rows())?,
                Written::Count(count) => i64::try_from(count)?,
            };
            Ok(Some(
                RecordBatch::try_new(
                    output.clone(),
                    vec![Arc::new(Int64Array::from(vec![count]))],
                )?
                .into(),
            ))
        })
    }
}

/// The batch with these columns, by position. A value that would change is an error.
pub(super) fn conform(batch: &RecordBatch, columns: &SchemaRef) -> Result<RecordBatch> {
    let (sent, needed) = (batch.num_columns(), columns.fields().len());
    if sent != needed {
        return Err(format!("the rows have {sent} columns where {needed} are needed").into());
    }
    let arrays = batch.columns().iter().zip(columns.fields()).map(|(values, column)| {
        let (name, sent, own) = (column.name(), values.data_type(), column.data_type());
        if !column.is_nullable() && values.logical_null_count() > 0 {
            return Err(format!("the column {name:?} is NOT NULL"));
        }
        losslessly(values, own).ok_or_else(|| {
            format!("the column {name:?} is {own}, and cannot hold these values of {sent}")
        })
    });
    Ok(RecordBatch::try_new(columns.clone(), arrays.collect::<Result<_, _>>()?)?)
}

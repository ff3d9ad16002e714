//! Writes rows: a statement's into its transaction, and a whole table's into a new file.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};

use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{FieldRef, SchemaRef};
use arrow_select::concat::concat_batches;
use arrow_select::interleave::interleave_record_batch;
use arrow_select::take::take_record_batch;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use udf_vgi::Result;
use udf_vgi::catalog::{Operation, Write, Writer, Written};
use udf_vgi::table::Call;

use crate::alter::Notes;
use crate::folder::TABLE;
use crate::rows::{NO_SUCH_ROW, ROW_BITS, Rows, deleted_ids, row_ids};
use crate::snapshot::{Entry, Snapshot, Step};

/// An option of `ATTACH`.
pub(crate) const COMPRESSION: &str = "compression";
pub(crate) const DEFAULT_COMPRESSION: &str = "snappy";
const GROUP_ROWS: usize = 128 << 10;

/// An `UPDATE` deletes each row and inserts it anew.
pub(crate) fn writer(mut snapshot: Snapshot, write: Write) -> Result<Writer> {
    let (path, entry) = snapshot.existing(&write.table, TABLE)?;
    let mut old = OldRows { rows: Rows::open(&snapshot, &path, entry)?, groups: HashMap::new() };
    let columns = old.rows.file.columns.clone();
    let (mut deleted, mut files_seen) = (HashSet::new(), 0);
    Ok(Box::new(move |batch| {
        snapshot.append(|snapshot| {
            let step = |inserted, deleted| Step::Write { path: path.clone(), inserted, deleted };
            let insert = |rows: &RecordBatch| {
                let whole = WriterProperties::builder().set_max_row_group_row_count(None).build();
                (rows.num_rows() > 0)
                    .then(|| add_parquet(snapshot, columns.clone(), whole, [Ok(rows.clone())]))
                    .transpose()
            };
            let entry = snapshot.existing(&write.table, TABLE)?.1;
            if write.operation == Operation::Insert {
                return Ok((step(insert(&batch)?, None), Written::Rows(batch)));
            }

            // A join may give a row twice, here or to another process. The first counts.
            deleted.extend(deleted_ids(
                &snapshot.folder,
                entry.deleted.get(files_seen..).unwrap_or_default(),
            )?);
            files_seen = entry.deleted.len();
            let first = (0..)
                .zip(row_ids(&batch))
                .filter(|(_, id)| deleted.insert(**id))
                .map(|(row, _)| row);
            let batch = take_record_batch(&batch, &UInt64Array::from_iter_values(first))?;
            let ids = row_ids(&batch);
            let bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
            let gone = Some(snapshot.add_file(|file| Ok(fs::write(file, bytes)?))?);
            if write.operation == Operation::Delete && !write.returning {
                return Ok((step(None, gone), Written::Count(ids.len() as u64)));
            }

            let old = old.fetch(entry, ids)?;
            let value = |(column, old): (&FieldRef, _)| {
                batch.column_by_name(column.name()).unwrap_or(old).clone()
            };
            let rows = RecordBatch::try_new(
                columns.clone(),
                columns.fields().iter().zip(old.columns()).map(value).collect(),
            )?;
            let inserted = if write.operation == Operation::Update { insert(&rows)? } else { None };
            Ok((step(inserted, gone), Written::Rows(rows)))
        })
    }))
}

/// Finds rows by their ids. It keeps the row groups that it has read, as ids come in any order.
struct OldRows {
    rows: Rows,
    groups: HashMap<(usize, usize), RecordBatch>,
}

impl OldRows {
    fn fetch(&mut self, entry: &Entry, ids: &[i64]) -> Result<RecordBatch> {
        let starts = self.rows.file.starts();
        let (mut needed, mut picks) = (Vec::new(), Vec::new());
        for &id in ids {
            let (file, row) = (
                usize::try_from(id >> ROW_BITS).map_err(|_| NO_SUCH_ROW)?,
                id & ((1 << ROW_BITS) - 1),
            );
            let group =
                if file == 0 { starts.partition_point(|&start| start <= row) - 1 } else { 0 };
            if file == 0 && group + 1 == starts.len() {
                return Err(NO_SUCH_ROW.into());
            }
            let rows = match self.groups.entry((file, group)) {
                Slot::Occupied(rows) => rows.into_mut(),
                Slot::Vacant(slot) => {
                    let batches =
                        self.rows.read_group(entry, file, group, &self.rows.every_column())?;
                    let batches = batches.collect::<Result<Vec<_>>>()?;
                    slot.insert(concat_batches(
                        batches.first().ok_or(NO_SUCH_ROW)?.schema_ref(),
                        &batches,
                    )?)
                }
            };
            let row =
                usize::try_from(row - starts[group]).ok().filter(|&row| row < rows.num_rows());
            if needed.last() != Some(&(file, group)) {
                needed.push((file, group));
            }
            picks.push((needed.len() - 1, row.ok_or(NO_SUCH_ROW)?));
        }
        if picks.is_empty() {
            return Ok(RecordBatch::new_empty(self.rows.file.columns.clone()));
        }
        Ok(interleave_record_batch(
            &needed.iter().map(|key| &self.groups[key]).collect::<Vec<_>>(),
            &picks,
        )?)
    }
}

/// Writes the table's rows, each batch through `change`, to a new file with these columns, and checks its keys.
pub(crate) fn rewrite(
    snapshot: &Snapshot,
    rows: &Rows,
    columns: SchemaRef,
    call: &Call,
    change: impl Fn(Vec<ArrayRef>) -> Result<Vec<ArrayRef>>,
) -> Result<String> {
    if !rows.file.survives_rewriting() {
        return Err("the table has a column whose type would be lost, and so is read-only".into());
    }
    let mut keys = Notes::of(&columns)?
        .keys
        .into_iter()
        .map(|key| Key::new(key.columns, &columns))
        .collect::<Result<Vec<_>>>()?;
    let batches = rows.all()?.map(|batch| {
        let batch = batch?;
        let batch = RecordBatch::try_new(
            columns.clone(),
            change(batch.columns()[..batch.num_columns() - 1].into())?,
        )?;
        keys.iter_mut().try_for_each(|key| key.add(&batch)).map(|()| batch)
    });
    // Spark, for one, takes the columns from its note, which must not outlive them.
    let footer =
        (columns.fields() == rows.file.columns.fields()).then(|| rows.file.foreign_footer());
    let compression = call.options.get::<Option<String>>(COMPRESSION)?;
    let properties = WriterProperties::builder()
        .set_compression(compression.as_deref().unwrap_or(DEFAULT_COMPRESSION).parse()?)
        .set_key_value_metadata(footer)
        .set_max_row_group_row_count(Some(GROUP_ROWS));
    let file = add_parquet(snapshot, columns.clone(), properties.build(), batches)?;
    fs::set_permissions(snapshot.folder.join(&file), rows.file.file.metadata()?.permissions())?;
    Ok(file)
}

pub(crate) fn add_parquet(
    snapshot: &Snapshot,
    columns: SchemaRef,
    properties: WriterProperties,
    batches: impl IntoIterator<Item = Result<RecordBatch>>,
) -> Result<String> {
    snapshot.add_file(|path| {
        let mut writer = ArrowWriter::try_new(File::create_new(path)?, columns, Some(properties))?;
        for batch in batches {
            writer.write(&batch?)?;
        }
        Ok(writer.close().map(drop)?)
    })
}

/// Columns whose values no two rows may share, unless one is NULL.
struct Key {
    names: Vec<String>,
    positions: Vec<usize>,
    converter: RowConverter,
    seen: HashSet<Box<[u8]>>,
}

impl Key {
    fn new(names: Vec<String>, columns: &SchemaRef) -> Result<Self> {
        let positions =
            names.iter().map(|name| columns.index_of(name)).collect::<Result<Vec<_>, _>>()?;
        let fields =
            positions.iter().map(|&at| SortField::new(columns.field(at).data_type().clone()));
        Ok(Self {
            converter: RowConverter::new(fields.collect())?,
            names,
            positions,
            seen: HashSet::new(),
        })
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let key = batch.project(&self.positions)?;
        for (row, values) in self.converter.convert_columns(key.columns())?.iter().enumerate() {
            if key.columns().iter().all(|column| column.is_valid(row))
                && !self.seen.insert(values.data().into())
            {
                return Err(
                    format!("two rows have the same key ({})", self.names.join(", ")).into()
                );
            }
        }
        Ok(())
    }
}

//! Records, batches and schemas to and from the bytes of a binary cell.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use udf_wire::Limits;

use super::layout::{self, Column};
use super::{Cell, Record, cell};
use crate::ipc::{Encoder, Fault, Outbox, Reader};
use crate::{Message, Result};

/// A version of the VGI protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Version {
    /// 1.4, the specification's.
    V1_4,
    /// 2.0, the DuckDB extension's.
    V2_0,
    /// 2.2, which adds the method `catalog_contents`.
    V2_2,
}

impl Version {
    /// The versions that a worker serves.
    pub const ALL: &[Self] = &[Self::V1_4, Self::V2_0, Self::V2_2];

    /// The version of a text such as `2.0.1`, whose last number makes no difference.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (release, patch) = text.rsplit_once('.')?;
        patch.parse::<u64>().ok()?;
        Self::ALL.iter().copied().find(|version| version.name() == release)
    }

    fn name(self) -> &'static str {
        match self {
            Self::V1_4 => "1.4",
            Self::V2_0 => "2.0",
            Self::V2_2 => "2.2",
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Writes the layouts of one version, and reads them within limits.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    version: Version,
    limits: Limits,
}

impl Codec {
    /// A codec with the default limits.
    pub fn new(version: Version) -> Self {
        Self { version, limits: Limits::default() }
    }

    /// Reads within other limits.
    #[must_use]
    pub(crate) fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The version whose layouts it uses.
    pub fn version(self) -> Version {
        self.version
    }

    /// A record as a stream of one row.
    pub fn encode<R: Record>(self, record: &R) -> Result<Vec<u8>> {
        self.write_batch(&self.row(record)?)
    }

    /// The record in a stream of one row. Columns are found by name, and unknown ones are ignored.
    pub fn decode<R: Record>(self, bytes: &[u8]) -> Result<R> {
        let mut record = R::default();
        self.fill(R::NAME, R::COLUMNS, record.cells_mut(), bytes).map(|()| record)
    }

    /// A record as a batch of one row.
    pub fn row<R: Record>(self, record: &R) -> Result<RecordBatch> {
        self.row_of(R::COLUMNS, record.cells())
    }

    /// A batch as a stream.
    pub fn write_batch(self, batch: &RecordBatch) -> Result<Vec<u8>> {
        self.write_message(&batch.clone().into())
    }

    /// A batch as a stream, with metadata beside it.
    pub fn write_message(self, message: &Message) -> Result<Vec<u8>> {
        stream(message.batch.schema(), Some(message))
    }

    /// A schema as a stream without batches.
    pub(crate) fn write_schema(self, schema: &Schema) -> Result<Vec<u8>> {
        stream(Arc::new(schema.clone()), None)
    }

    /// The batch in a stream, or no rows if it has none. No bytes are no columns.
    pub fn read_batch(self, bytes: &[u8]) -> Result<RecordBatch> {
        if bytes.is_empty() {
            return Ok(Cell::blank());
        }
        let mut reader = Reader::new(bytes, self.limits);
        let schema = reader.open().map_err(Fault::into_error)?;
        let mut next = || match reader.has_more()? {
            true => reader.next(),
            // A stream may end without saying so.
            false => Ok(None),
        };
        match (next().map_err(Fault::into_error)?, next().map_err(Fault::into_error)?) {
            (Some(message), None) => Ok(message.batch),
            (None, _) => Ok(RecordBatch::new_empty(schema)),
            _ => Err("a stream has several batches where one belongs".into()),
        }
    }

    /// The schema at the start of a stream. No bytes are no columns.
    pub(crate) fn read_schema(self, bytes: &[u8]) -> Result<SchemaRef> {
        if bytes.is_empty() {
            return Ok(Cell::blank());
        }
        Reader::new(bytes, self.limits).open().map_err(Fault::into_error)
    }

    fn row_of(self, columns: &[Column], cells: Vec<&dyn Cell>) -> Result<RecordBatch> {
        Ok(layout::rows(columns, &[&cell::fields(cells, self)?], self.version)?.into())
    }

    fn fill(
        self,
        name: &str,
        columns: &[Column],
        cells: Vec<&mut dyn Cell>,
        bytes: &[u8],
    ) -> Result<()> {
        let batch = self.read_batch(bytes).map_err(|error| format!("{name}: {error}"))?;
        match batch.num_rows() {
            rows if rows == 1 || batch.num_columns() == 0 => {
                cell::read_fields(name, columns, cells, &batch.into(), self)
            }
            rows => Err(format!("{name} has {rows} rows, but must have one").into()),
        }
    }
}

fn stream(schema: SchemaRef, message: Option<&Message>) -> Result<Vec<u8>> {
    let (mut encoder, mut outbox) = (Encoder::new(schema)?, Outbox::default());
    if let Some(Message { batch, metadata }) = message {
        encoder.batch(batch, metadata, &mut outbox)?;
    }
    encoder.finish(&mut outbox)?;
    Ok(outbox.into_bytes())
}

//! A data stream as plain Arrow batches, for the handlers of calls other than `Run`.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use udf_wire::{Batch, DataSchema};

use crate::{DataStream, Error, ErrorCode};

/// The batches that a call's opener sends.
#[derive(Debug)]
pub struct BatchReader {
    stream: DataStream,
    schema: Option<SchemaRef>,
    /// A batch that arrived with the schema.
    unread: Option<RecordBatch>,
    has_ended: bool,
}

impl BatchReader {
    pub(crate) fn new(stream: DataStream, has_data: bool) -> Self {
        Self { stream, schema: None, unread: None, has_ended: !has_data }
    }

    /// The schema, or `None` if the data ends without one. Cancel safe.
    pub async fn schema(&mut self) -> Result<Option<SchemaRef>, Error> {
        while self.schema.is_none() && !self.has_ended {
            self.receive().await?;
        }
        Ok(self.schema.clone())
    }

    /// The next batch, which is never empty. Cancel safe.
    pub async fn next(&mut self) -> Result<Option<RecordBatch>, Error> {
        while self.unread.is_none() && !self.has_ended {
            self.receive().await?;
        }
        Ok(self.unread.take())
    }

    /// The stream underneath, for a handler that has not read yet.
    pub(crate) fn into_stream(self) -> DataStream {
        self.stream
    }

    async fn receive(&mut self) -> Result<(), Error> {
        let data = self.stream.receive().await?;
        if let Some(schema) = data.schema {
            self.schema = Some(schema.columns().clone());
        }
        (self.unread, self.has_ended) = (data.batch.map(|batch| batch.columns), data.end);
        Ok(())
    }
}

/// Sends batches to a call's opener. The data ends when the handler returns.
#[derive(Debug)]
pub struct BatchWriter {
    stream: DataStream,
    has_data: bool,
    is_announced: bool,
}

impl BatchWriter {
    pub(crate) fn new(stream: DataStream, has_data: bool) -> Self {
        Self { stream, has_data, is_announced: false }
    }

    /// Sends the schema, so that the opener learns it even if no row follows.
    pub fn announce(&mut self, schema: SchemaRef) -> Result<(), Error> {
        if !self.has_data {
            return Err(Error::new(ErrorCode::Internal, "this call returns no batches"));
        }
        self.stream.start_send(DataSchema::new(schema)?.into())?;
        self.is_announced = true;
        Ok(())
    }

    /// Waits for room, and sends a batch. If it is cancelled, no row has been sent.
    pub async fn send(&mut self, batch: RecordBatch) -> Result<(), Error> {
        if !self.is_announced {
            self.announce(batch.schema())?;
        }
        self.stream.send(Batch::from(batch)).await
    }
}

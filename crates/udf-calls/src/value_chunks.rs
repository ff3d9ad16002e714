//! The handles and chunks by which a value of any size travels.

use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryArray, RecordBatch};
use arrow_buffer::OffsetBufferBuilder;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use crate::named_payloads::invalid;
use crate::{Error, ErrorCode, LargeValue};

/// Reads the payload `value_handle`: the request of `read_value`, or the reply of `write_value`.
pub fn parse_value_handle(text: &str) -> Result<LargeValue, Error> {
    LargeValue::from_hex(text).ok_or_else(|| invalid("a value's handle is 32 hex digits"))
}

/// The data stream of `read_value` and `write_value`: one binary column, whose rows are the
/// value's chunks in order.
#[derive(Debug)]
pub struct ValueChunks;

impl ValueChunks {
    /// The stream's schema.
    pub fn schema() -> SchemaRef {
        static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
            Arc::new(Schema::new(vec![Field::new("chunk", DataType::Binary, false)]))
        });
        SCHEMA.clone()
    }

    /// A batch of one chunk, without a copy.
    pub fn batch(chunk: Vec<u8>) -> Result<RecordBatch, Error> {
        let mut offsets = OffsetBufferBuilder::new(1);
        offsets.push_length(chunk.len());
        let too_large = |error: &dyn fmt::Display| {
            Error::new(ErrorCode::LimitExceeded, format_args!("a chunk is too large: {error}"))
        };
        let column = BinaryArray::new(
            offsets.try_finish().map_err(|error| too_large(&error))?,
            chunk.into(),
            None,
        );
        RecordBatch::try_new(Self::schema(), vec![Arc::new(column)])
            .map_err(|error| too_large(&error))
    }

    /// The bytes of all chunks in a batch.
    pub fn bytes(batch: &RecordBatch) -> Result<&[u8], Error> {
        let column = match batch.columns() {
            [column] => column.as_binary_opt::<i32>().filter(|column| column.null_count() == 0),
            _ => None,
        };
        let message = "a value's chunks must be one Binary column without NULLs";
        let column = column.ok_or_else(|| Error::new(ErrorCode::InvalidData, message))?;
        let offsets = column.value_offsets();
        Ok(&column.value_data()[offsets[0] as usize..offsets[column.len()] as usize])
    }
}

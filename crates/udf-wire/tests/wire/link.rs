//! A sender and a receiver, joined by a byte vector.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{Field, Schema};
use udf_wire::{
    Batch, BatchHeader, Body, BufferPool, DataSchema, EncodedBatch, Error, Frame, FrameDecoder,
    FrameEncoder, Limits,
};

/// A batch of one nullable column, named `c`.
pub(crate) fn column(array: impl Array + 'static) -> Batch {
    batch_of(Arc::new(array))
}

pub(crate) fn batch_of(array: ArrayRef) -> Batch {
    let field = Field::new("c", array.data_type().clone(), true).with_metadata([("unit", "m²")]);
    RecordBatch::try_new(Arc::new(Schema::new([Arc::new(field)])), vec![array]).unwrap().into()
}

pub(crate) fn schema_of(batch: &Batch) -> DataSchema {
    DataSchema::new(batch.columns.schema()).unwrap()
}

pub(crate) fn body_bytes(encoded: &EncodedBatch) -> Vec<u8> {
    encoded.buffers.iter().map(|buffer| buffer.as_slice()).collect::<Vec<_>>().concat()
}

/// A frame with the schema and the batch, and the body after it.
pub(crate) fn message(schema: &DataSchema, encoded: &EncodedBatch) -> Vec<u8> {
    let frame = Frame {
        stream_id: 1,
        data_schema: Some(Ok(schema.clone())),
        batch: Some(encoded.header.clone()),
        ..Frame::default()
    };
    let body = body_bytes(encoded);
    assert_eq!(body.len() as u64, encoded.header.body_len());
    [FrameEncoder::default().encode(&frame), &body].concat()
}

/// Reads as much of the body as `bytes` has, a few bytes at a time.
pub(crate) fn read_body(pool: &BufferPool, header: &BatchHeader, mut bytes: &[u8]) -> Body {
    let mut reader = pool.body_for(header);
    while reader.remaining() > 0 && !bytes.is_empty() {
        let unfilled = reader.unfilled();
        let len = unfilled.len().min(bytes.len()).min(1021);
        unfilled[..len].copy_from_slice(bytes.split_off(..len).unwrap());
        reader.advance(len);
    }
    reader.finish()
}

pub(crate) fn receive(message: &[u8], limits: Limits) -> Result<(DataSchema, Batch), Error> {
    let mut decoder = FrameDecoder::new(limits);
    let (prefix, rest) = message.split_first_chunk().unwrap();
    let (frame, body) = rest.split_at(decoder.frame_len(*prefix)?);
    let frame = decoder.decode(frame)?;
    let missing = || Error::MalformedFrame("a part is missing".into());
    let (schema, header) =
        (frame.data_schema.ok_or_else(missing)??, frame.batch.ok_or_else(missing)?);
    let batch =
        schema.decode(&header, read_body(&BufferPool::default(), &header, body), &limits)?;
    // Arrow's own validation is the judge of ours.
    batch.columns.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
    Ok((schema, batch))
}

pub(crate) fn deliver(schema: &DataSchema, encoded: &EncodedBatch) -> Batch {
    let (received, batch) = receive(&message(schema, encoded), Limits::default()).unwrap();
    assert_eq!(&received, schema);
    batch
}

pub(crate) fn round_trip(schema: &DataSchema, batch: &Batch) -> Batch {
    deliver(schema, &schema.encode(batch).unwrap())
}

/// Each row as text. Unlike Arrow's equality, this sees through dictionaries and slices of runs.
pub(crate) fn values(batch: &Batch) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let formatters: Vec<_> = (batch.columns.columns().iter())
        .map(|array| ArrayFormatter::try_new(array, &options).unwrap())
        .collect();
    let row =
        |row| formatters.iter().map(|f| f.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.rows()).map(row).collect()
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T, Error>, cause: &str) {
    let error = result.err().unwrap_or_else(|| panic!("accepted, but expected {cause:?}"));
    assert!(error.to_string().contains(cause), "{error:?} does not mention {cause:?}");
}

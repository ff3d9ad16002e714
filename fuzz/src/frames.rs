//! Frames, and the schemas in them. The input is a frame without its length prefix.

use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};
use fastrand::Rng;
use udf_types::{Column, schema_of};
use udf_wire::{
    DataSchema, ErrorPart, Frame, FrameDecoder, FrameEncoder, IdEncoding, Next, Payload, Version,
};

use crate::{accepted, link, samples, values, within_memory};

/// What a decoder has seen before the input.
static EARLIER_FRAME: LazyLock<Vec<u8>> = LazyLock::new(|| encode(&with_every_part()));

/// A frame takes memory in proportion to its size, does not depend on the frames before it, and
/// means the same once we have encoded it again.
pub fn check(input: &[u8]) -> bool {
    let decode = || FrameDecoder::default().decode(input);
    let decoded = within_memory((128 << 10) + 512 * input.len(), decode);

    let mut used = FrameDecoder::default();
    used.decode(&EARLIER_FRAME).unwrap();
    for _ in 0..2 {
        assert_eq!(used.decode(input), decoded);
    }

    let Some(mut frame) = accepted(decoded) else { return false };
    let schema = frame.data_schema.take().and_then(accepted);
    frame.data_schema = schema.clone().map(Ok);
    assert_eq!(FrameDecoder::default().decode(&encode(&frame)), Ok(frame));
    schema.inspect(check_schema);
    true
}

/// An accepted schema is one that we would send, and that Arrow can build arrays of.
fn check_schema(schema: &DataSchema) {
    let without_ids = DataSchema::new(schema.columns().clone()).unwrap();
    let empty = RecordBatch::new_empty(schema.columns().clone());
    assert_eq!(link::round_trip(&without_ids, &empty.into()).rows(), 0);
    for field in schema.columns().fields() {
        if let Some(column) = accepted(Column::for_field(field)) {
            accepted(column.check_field(field));
            assert_eq!(column.check_field(&column.field()), Ok(()));
        }
    }
}

/// Frames with every part, and schemas of every type.
pub fn seeds(rng: &mut Rng) -> Vec<Vec<u8>> {
    let mut types = samples::leaves();
    types.extend(samples::around(&DataType::Utf8));
    let arrow = types.into_iter().map(|of| Arc::new(Schema::new([samples::field("c", of)])));
    let sql = values::types().map(|sql_type| schema_of(&[Column::new("c", sql_type)]));
    let frames = arrow.chain(sql).map(|columns| Frame {
        data_schema: Some(Ok(with_random_ids(DataSchema::new(columns).unwrap(), rng))),
        ..Frame::default()
    });
    frames.chain([Frame::default(), with_every_part()]).map(|frame| encode(&frame)).collect()
}

/// Gives some schemas group ids, row ids or both.
pub(crate) fn with_random_ids(mut schema: DataSchema, rng: &mut Rng) -> DataSchema {
    let encodings = [IdEncoding::Plain, IdEncoding::Repeated, IdEncoding::Ranges];
    for add in [DataSchema::with_group_ids, DataSchema::with_row_ids] {
        if let Some(&encoding) = encodings.get(rng.usize(0..12)) {
            schema = add(schema, encoding);
        }
    }
    schema
}

fn with_every_part() -> Frame {
    let batch = link::batch_of(samples::array(&DataType::Utf8View, 3, &mut Rng::with_seed(0)));
    let schema = link::schema_of(&batch);
    Frame {
        stream_id: 1,
        server_capabilities: Some(Version { major: 2, minor: 1 }),
        keep_alive: true,
        open_call: Some("run".into()),
        payloads: vec![Payload::text("text", "é"), Payload::binary("bytes", vec![0, 255])],
        batch: Some(schema.encode(&batch).unwrap().header),
        data_schema: Some(Ok(schema)),
        next: Some(Next { byte_budget: 3, reset: true, row_id: 4 }),
        error: Some(ErrorPart { code: "internal".into(), message: "why".into() }),
        close_call: true,
        close_connection: true,
    }
}

fn encode(frame: &Frame) -> Vec<u8> {
    FrameEncoder::default().encode(frame)[4..].to_vec()
}

//! Each limit, just inside and just past.

use std::assert_matches;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int64Array, ListArray, RecordBatch, new_empty_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Schema};
use udf_wire::{
    Batch, BufferPool, DataSchema, Error, FrameDecoder, IdEncoding, Ids, Limit, Limits,
};

use crate::fb;
use crate::link::*;
use crate::peer::{self, Parts, RawBatch, bytes, view};
use crate::samples::{around, field, required};

#[track_caller]
fn assert_over<T>(result: Result<T, Error>, expected: Limit) {
    let error = result.err().expect("accepted");
    assert_matches!(error, Error::LimitExceeded { limit, .. } if limit == expected);
    assert!(error.is_limit());
}

/// Sends the batch with ids, which count against neither columns nor nesting.
fn send(mut batch: Batch, limits: Limits) -> Result<Batch, Error> {
    batch.group_ids = Some(Ids::constant(0, batch.rows()));
    let schema = schema_of(&batch).with_group_ids(IdEncoding::Repeated);
    Ok(receive(&message(&schema, &schema.encode(&batch)?), limits)?.1)
}

#[test]
fn frame_bytes() {
    let decoder = FrameDecoder::default();
    assert_eq!(decoder.frame_len((64_u32 << 20).to_le_bytes()), Ok(64 << 20));
    assert_over(decoder.frame_len(((64_u32 << 20) + 1).to_le_bytes()), Limit::FrameBytes);

    let frame = RawBatch::default().frame();
    let decode =
        |frame_bytes| FrameDecoder::new(Limits { frame_bytes, ..Limits::default() }).decode(&frame);
    decode(frame.len()).unwrap();
    assert_fails(decode(10), "over the limit of 10 bytes in a frame");
}

#[test]
fn batch_bytes_and_rows() {
    let batch = || column(Int64Array::from_iter_values(0..10));
    let limits = Limits { batch_bytes: 96, batch_rows: 10, ..Limits::default() };
    send(batch(), limits).unwrap();
    assert_over(send(batch(), Limits { batch_bytes: 95, ..limits }), Limit::BatchBytes);
    assert_over(send(batch(), Limits { batch_rows: 9, ..limits }), Limit::BatchRows);
}

#[test]
fn a_claimed_length_is_not_allocated() {
    let raw = RawBatch { lengths: vec![0, 1 << 60], ..RawBatch::new(&[(1, 0)], &[]) };
    let header = peer::decode(&raw.frame()).unwrap().batch.unwrap();
    let mut reader = BufferPool::default().body_for(&header);
    for _ in 0..3 {
        assert_eq!(reader.unfilled().len(), 64 << 10);
        reader.advance(64 << 10);
    }
    assert_eq!(reader.remaining(), (1 << 60) - (192 << 10));
    assert_over(raw.decode_as(DataType::Int8), Limit::BatchBytes);
}

#[test]
fn columns() {
    let wide = |count| {
        let array: ArrayRef = Arc::new(Int8Array::from(vec![1]));
        Batch::from(RecordBatch::try_from_iter(vec![("c", array); count]).unwrap())
    };
    assert_eq!(send(wide(10_000), Limits::default()).unwrap().columns.num_columns(), 10_000);
    assert_over(send(wide(10_001), Limits::default()), Limit::Columns);

    let nested = |count| column(arrow_array::StructArray::from(wide(count).columns));
    let limits = Limits { columns: 3, ..Limits::default() };
    send(nested(3), limits).unwrap();
    assert_over(send(nested(4), limits), Limit::Columns);
}

#[test]
fn nesting() {
    let deep = |levels| {
        let wrap = |inner: ArrayRef, _| -> ArrayRef {
            let item = field("item", inner.data_type().clone());
            Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([1]), inner, None))
        };
        batch_of((0..levels).fold(Arc::new(Int8Array::from(vec![1])), wrap))
    };
    for nesting in [0, 64] {
        let limits = Limits { nesting, ..Limits::default() };
        assert_eq!(values(&send(deep(nesting), limits).unwrap()), values(&deep(nesting)));
        assert_over(send(deep(nesting + 1), limits), Limit::Nesting);
    }
}

#[test]
fn every_kind_of_nesting_can_be_as_deep_as_allowed() {
    for (kind, shallow) in around(&DataType::Int8).iter().enumerate() {
        let levels = match shallow {
            // These double in length at each level.
            DataType::FixedSizeList(_, 2) => continue,
            DataType::Map(..) => 32,
            _ => 64,
        };
        let deep = (0..levels).fold(DataType::Int8, |inner, _| around(&inner).swap_remove(kind));
        let batch = batch_of(new_empty_array(&deep));
        assert_eq!(send(batch, Limits::default()).unwrap().rows(), 0);
    }
}

/// A schema of structs within structs, each of which has the next `copies` times over.
fn tower(levels: usize, copies: usize) -> Result<DataSchema, Error> {
    peer::schema_in(&peer::schema_frame(false, |builder| {
        let leaf = peer::bare_field(builder, fb::Type::Utf8, &[]);
        let wrap = |inner, _| peer::bare_field(builder, fb::Type::Struct_, &vec![inner; copies]);
        vec![(0..levels).fold(leaf, wrap)]
    }))
}

#[test]
fn a_very_deep_schema_fails_apart_from_its_frame() {
    assert_over(tower(50_000, 1), Limit::Nesting);
}

#[test]
fn shared_parts_cannot_multiply_a_frame() {
    tower(3, 2).unwrap();
    assert_over(tower(60, 2), Limit::ExpandedFrameBytes);

    let frame = peer::frame(|builder| {
        let name = Some(builder.create_string(&"x".repeat(10_000)));
        let payload = fb::Payload::create(builder, &fb::PayloadArgs { name, ..Default::default() });
        let args = fb::PayloadsArgs { payloads: Some(builder.create_vector(&[payload; 1000])) };
        Parts { payloads: Some(fb::Payloads::create(builder, &args)), ..Parts::default() }
    });
    assert_over(peer::decode(&frame), Limit::ExpandedFrameBytes);
}

#[test]
fn arrays_without_buffers_cannot_claim_endless_values() {
    let in_list = |item: DataType, nodes: &[(i64, i64)], buffers: &[&[u8]]| {
        let offsets = bytes(&[0, nodes[0].0]);
        let raw =
            RawBatch::new(&[&[(1, 0)], nodes].concat(), &[&[&[], &offsets[..]], buffers].concat());
        raw.decode_as(DataType::LargeList(field("item", item)))
    };
    let (most, more) = (1 << 24, (1 << 24) + 1);
    in_list(DataType::Null, &[(most, most)], &[]).unwrap();
    assert_over(in_list(DataType::Null, &[(more, more)], &[]), Limit::BatchRows);

    let runs =
        DataType::RunEndEncoded(required("ends", DataType::Int64), field("v", DataType::Null));
    assert_over(
        in_list(runs, &[(more, 0), (1, 0), (1, 1)], &[&[], &bytes(&[more])]),
        Limit::BatchRows,
    );

    let no_fields = DataType::Struct(Default::default());
    assert_over(in_list(no_fields, &[(i64::MAX, 0)], &[&[]]), Limit::ExpandedBatchBytes);
    let no_bytes = DataType::FixedSizeBinary(0);
    assert_over(in_list(no_bytes, &[(1 << 40, 0)], &[&[], &[]]), Limit::ExpandedBatchBytes);

    let null_columns = |count| {
        let schema = DataSchema::new(Schema::new(vec![field("c", DataType::Null); count]).into());
        RawBatch::new(&vec![(most, most); count], &[]).decode(&schema.unwrap())
    };
    null_columns(128).unwrap();
    assert_over(null_columns(129), Limit::ExpandedBatchBytes);
}

#[test]
fn views_cannot_multiply_their_bytes() {
    let decode = |rows: usize| {
        let views = bytes(&vec![view(1 << 20); rows]);
        let raw = RawBatch::new(&[(rows as i64, 0)], &[&[], &views, &vec![b'a'; 1 << 20]]);
        RawBatch { view_buffer_counts: vec![1], ..raw }.decode_as(DataType::BinaryView)
    };
    decode(255).unwrap();
    assert_over(decode(257), Limit::ExpandedBatchBytes);
}

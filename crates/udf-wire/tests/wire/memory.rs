//! What is allocated, counted for each test's own thread.

use std::sync::Arc;

use allocation_counter::measure;
use arrow_array::{
    DictionaryArray, Int8Array, Int64Array, LargeStringArray, RecordBatch, StringViewArray,
};
use arrow_schema::DataType;
use fastrand::Rng;
use udf_wire::{Batch, BufferPool, Frame, FrameDecoder, FrameEncoder, IdEncoding, Ids, Limits};

use crate::link::*;
use crate::peer::{self, RawBatch};
use crate::samples;

/// Takes a body of `len` bytes from the pool, without filling it.
fn borrow(pool: &BufferPool, len: i64) -> udf_wire::BodyReader {
    let frame = RawBatch { lengths: vec![len], ..RawBatch::default() }.frame();
    pool.body_for(&peer::decode(&frame).unwrap().batch.unwrap())
}

#[test]
fn a_batch_with_a_known_schema_takes_a_few_small_allocations() {
    let numbers = Arc::new(Int64Array::from_iter_values(0..1024));
    let columns = RecordBatch::try_from_iter([("a", numbers.clone() as _), ("b", numbers as _)]);
    let (group_ids, row_ids) = (Some(Ids::constant(0, 1024)), Some(Ids::range(0, 1024)));
    let batch = Batch { group_ids, row_ids, ..columns.unwrap().into() };
    let schema =
        schema_of(&batch).with_group_ids(IdEncoding::Repeated).with_row_ids(IdEncoding::Ranges);
    let body = body_bytes(&schema.encode(&batch).unwrap());

    let (mut encoder, mut decoder, pool) =
        (FrameEncoder::default(), FrameDecoder::default(), BufferPool::default());
    let mut send_and_receive = || {
        let header = schema.encode_from(&batch, 0, 1 << 20, usize::MAX).unwrap().header;
        let frame = Frame {
            data_schema: Some(Ok(schema.clone())),
            batch: Some(header),
            ..Frame::default()
        };
        let frame = decoder.decode(&encoder.encode(&frame)[4..]).unwrap();
        let (schema, header) = (frame.data_schema.unwrap().unwrap(), frame.batch.unwrap());
        let received = schema.decode(&header, read_body(&pool, &header, &body), &Limits::default());
        assert_eq!(received.unwrap().rows(), 1024);
    };
    send_and_receive();
    let used = measure(send_and_receive);
    assert!(used.count_total <= 20 && used.bytes_total < 2048, "{used:?}");
}

#[test]
fn memory_is_reused_only_after_its_last_array_is_gone() {
    let pool = BufferPool::default();
    let receive = |value: i64| {
        let batch = column(Int64Array::from(vec![value; 100]));
        let (schema, limits) = (schema_of(&batch), Limits::default());
        let encoded = schema.encode(&batch).unwrap();
        let body = read_body(&pool, &encoded.header, &body_bytes(&encoded));
        schema.decode(&encoded.header, body, &limits).unwrap().slice(0, 1)
    };
    let address = |batch: &Batch| batch.columns.column(0).to_data().buffers()[0].as_ptr();
    let (first, second) = (receive(1), receive(2));
    let freed = address(&second);
    drop(second);
    let third = receive(3);
    assert_eq!(address(&third), freed);
    drop(pool);
    assert_eq!([values(&first), values(&third)], [["1"], ["3"]]);
}

#[test]
fn a_small_batch_leaves_a_large_block_in_the_pool() {
    let pool = BufferPool::default();
    drop(borrow(&pool, 1 << 20));
    let _small = borrow(&pool, 100);
    assert!(measure(|| drop(borrow(&pool, 1 << 20))).bytes_total < 10_000);
}

#[test]
fn the_pool_is_bounded_and_follows_the_sizes_in_use() {
    let pool = BufferPool::default();
    let kept = measure(|| drop((0..40).map(|_| borrow(&pool, 4 << 20)).collect::<Vec<_>>()));
    assert!((32 << 20..=64 << 20).contains(&kept.bytes_current), "{kept:?}");
    drop(borrow(&pool, 16 << 20));
    assert!(measure(|| drop(borrow(&pool, 16 << 20))).bytes_total < 10_000);
}

#[test]
fn many_cuts_allocate_in_proportion_to_the_batch() {
    let rng = &mut Rng::with_seed(10);
    for data_type in samples::around(&DataType::Utf8View).into_iter().chain([DataType::Utf8View]) {
        let mut allocated_per_row = |rows: usize| {
            let batch = batch_of(samples::array(&data_type, rows, rng));
            let schema = schema_of(&batch);
            let used = measure(|| {
                let mut start = 0;
                while start < rows {
                    start +=
                        schema.encode_from(&batch, start, 1000, 1 << 20).unwrap().header.rows();
                }
            });
            used.bytes_total as usize / rows
        };
        let (short, long) = (allocated_per_row(500), allocated_per_row(8000));
        assert!(long <= 3 * short + 1, "{data_type}: {short} bytes a row grew to {long}");
    }
}

#[test]
fn shared_values_are_expanded_one_piece_at_a_time() {
    let (value, rows) = ("x".repeat(100_000), 100_000);
    let keys = Int8Array::from_iter((0..rows).map(|row| (row != 1).then_some(0)));
    let dictionary = DictionaryArray::new(keys, Arc::new(LargeStringArray::from(vec![&*value])));
    let (views, buffers, _) = StringViewArray::from(vec![&*value]).into_parts();
    let shared = arrow_array::BinaryViewArray::new(vec![views[0]; rows].into(), buffers, None);
    for (batch, fitting) in [(column(dictionary), 11), (column(shared), 10)] {
        let schema = schema_of(&batch);
        let used = measure(|| {
            assert_eq!(
                schema.encode_from(&batch, 0, 1 << 20, rows).unwrap().header.rows(),
                fitting
            );
        });
        assert!(used.bytes_max < 16 << 20, "{used:?}");
    }
}

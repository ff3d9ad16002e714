//! Good batches arrive as they were sent, in the protocol's layout.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{
    BooleanArray, DictionaryArray, Int8Array, Int32Array, Int64Array, ListViewArray, RecordBatch,
    RecordBatchOptions, StringArray, StringViewArray, new_empty_array,
};
use arrow_schema::{DataType, Schema, UnionMode};
use fastrand::Rng;
use udf_wire::{Batch, DataSchema, IdEncoding};

use crate::link::*;
use crate::peer::{RawBatch, bytes};
use crate::{fb, samples};

#[test]
fn every_type_arrives_with_its_values_and_metadata() {
    let rng = &mut Rng::with_seed(1);
    let mut tags = HashSet::new();
    for data_type in samples::all_types() {
        for len in [0, 1, 19] {
            let sent = batch_of(samples::array(&data_type, len, rng));
            let schema = schema_of(&sent);
            let encoded = schema.encode(&sent).unwrap();
            let received = deliver(&schema, &encoded);
            assert_eq!(values(&received), values(&sent), "{data_type}");
            if !data_type.to_string().contains("Dictionary") {
                assert_eq!(received.columns.schema(), sent.columns.schema());
            }

            let message = message(&schema, &encoded);
            let parts = fb::root_as_frame(&message[4..]).unwrap().message().unwrap();
            tags.insert(
                parts.data_schema().unwrap().schema().unwrap().fields().unwrap().get(0).type_type(),
            );
        }
    }
    assert_eq!(tags.len(), 26);
}

#[test]
fn columns_of_all_types_share_a_batch() {
    let rng = &mut Rng::with_seed(2);
    let arrays =
        samples::all_types().into_iter().map(|t| ("same", samples::array(&t, 5, rng), true));
    let sent = Batch::from(RecordBatch::try_from_iter_with_nullable(arrays).unwrap());
    assert_eq!(values(&round_trip(&schema_of(&sent), &sent)), values(&sent));
}

#[test]
fn a_batch_without_columns_keeps_its_rows() {
    let options = RecordBatchOptions::new().with_row_count(Some(3));
    let columns = RecordBatch::try_new_with_options(Schema::empty().into(), vec![], &options);
    let sent = Batch::from(columns.unwrap());
    assert_eq!(round_trip(&schema_of(&sent), &sent), sent);
}

#[test]
fn buffers_are_in_preorder_unpadded_and_hold_only_the_slice() {
    let text = StringArray::from(vec![Some("secret"), Some("ab"), None, Some("c"), Some("secret")]);
    let flags = BooleanArray::from(vec![Some(true), Some(true), Some(false), Some(true), None]);
    let columns =
        RecordBatch::try_from_iter([("t", Arc::new(text) as _), ("f", Arc::new(flags) as _)]);
    let batch = Batch::from(columns.unwrap()).slice(1, 3);
    let schema = schema_of(&batch);
    let encoded = schema.encode(&batch).unwrap();
    assert_eq!(
        body_bytes(&encoded),
        [&[0b101], &bytes(&[0, 2, 2, 3])[..], b"abc", &[0b101]].concat()
    );

    let message = message(&schema, &encoded);
    let parts = fb::root_as_frame(&message[4..]).unwrap().message().unwrap();
    let shape = parts.data_record_batch().unwrap().metadata().unwrap();
    let nodes = shape.nodes().unwrap().iter().map(|node| (node.length(), node.null_count()));
    assert_eq!(nodes.collect::<Vec<_>>(), [(3, 1), (3, 0)]);
    let buffers = shape.buffers().unwrap().iter().map(|buffer| (buffer.offset(), buffer.length()));
    assert_eq!(buffers.collect::<Vec<_>>(), [(0, 1), (1, 16), (17, 3), (20, 0), (20, 1)]);
    assert_eq!(encoded.header.cost(), 21);
}

#[test]
fn a_sliced_bitmap_carries_no_bits_of_later_rows() {
    let batch = column(BooleanArray::from(vec![true; 16])).slice(8, 3);
    assert_eq!(body_bytes(&schema_of(&batch).encode(&batch).unwrap()), [0b111]);
}

#[test]
fn views_carry_no_bytes_of_other_rows() {
    let rows = ["first long public value", "a long secret value", "second long public value"];
    let kept = BooleanArray::from(vec![true, false, true]);
    let filtered = arrow_select::filter::filter(&StringViewArray::from(rows.to_vec()), &kept);
    let batch = batch_of(filtered.unwrap());
    let body = body_bytes(&schema_of(&batch).encode(&batch).unwrap());
    assert_eq!(&body[32..], [rows[0], rows[2]].concat().as_bytes());
}

#[test]
fn list_views_send_shared_items_once_and_no_others() {
    let items = Arc::new(Int8Array::from_iter_values(0..10));
    let item = samples::field("item", DataType::Int8);
    let batch =
        column(ListViewArray::new(item, vec![7, 1, 2].into(), vec![2, 3, 3].into(), items, None));
    let received = round_trip(&schema_of(&batch), &batch);
    let items = received.columns.column(0).as_list_view::<i32>().values();
    assert_eq!(items.as_primitive::<Int8Type>().values(), &[1, 2, 3, 4, 7, 8]);
}

#[test]
fn sending_borrows_the_arrays_memory() {
    let numbers = Int64Array::from_iter_values(0..100).slice(10, 50);
    let text = StringArray::from(vec!["abc"; 50]);
    let views = StringViewArray::from(vec!["longer than twelve bytes"; 50]);
    let borrowed = [
        numbers.values().as_ptr().cast(),
        text.offsets().as_ptr().cast(),
        text.values().as_ptr(),
        views.data_buffers()[0].as_ptr(),
    ];
    let arrays =
        [("n", Arc::new(numbers) as _), ("t", Arc::new(text) as _), ("v", Arc::new(views) as _)];
    let batch = Batch::from(RecordBatch::try_from_iter(arrays).unwrap());
    let buffers = schema_of(&batch).encode(&batch).unwrap().buffers;
    assert_eq!([0, 1, 2, 4].map(|index| buffers[index].as_ptr()), borrowed);
}

#[test]
fn dictionaries_arrive_unpacked() {
    let sent =
        column(DictionaryArray::<Int8Type>::from_iter([Some("a"), None, Some("b"), Some("a")]));
    let unpacked = column(StringArray::from(vec![Some("a"), None, Some("b"), Some("a")]));
    assert_eq!(round_trip(&schema_of(&sent), &sent), unpacked);
}

#[test]
fn what_arrow_allows_a_sender_is_accepted() {
    let decoded = |raw: RawBatch, data_type| values(&raw.decode_as(data_type).unwrap());
    let longer_buffers = RawBatch::new(&[(2, 0)], &[&[0xff; 8], &[1, 0, 2, 0, 9]]);
    assert_eq!(decoded(longer_buffers, DataType::Int16), ["1", "2"]);

    let unused_bytes = RawBatch::new(&[(1, 0)], &[&[], &bytes(&[1, 3]), b"\xff\xc3\xa9\xff"]);
    assert_eq!(decoded(unused_bytes, DataType::Utf8), ["é"]);

    let no_offsets = RawBatch::new(&[(0, 0)], &[&[], &[], &[]]);
    assert!(decoded(no_offsets, DataType::Utf8).is_empty());

    let longer_child = RawBatch::new(&[(1, 0), (2, 0)], &[&[], &[], &[5, 6]]);
    let structure = DataType::Struct([samples::field("a", DataType::Int8)].into());
    assert_eq!(decoded(longer_child, structure), ["{a: 5}"]);

    assert_eq!(decoded(RawBatch::new(&[(1, 0)], &[]), DataType::Null), ["NULL"]);
}

#[test]
fn a_batch_that_does_not_match_its_schema_is_not_sent() {
    let schema = schema_of(&column(Int32Array::from(vec![1])));
    let other_type = column(Int64Array::from(vec![1]));
    assert_fails(schema.encode(&other_type), r#"column "c": it is Int64, but needs to be Int32"#);

    let no_columns = RecordBatch::new_empty(Schema::empty().into());
    assert_fails(schema.encode(&no_columns.into()), "it has 0 columns, but needs 1");

    let nulls = column(Int32Array::from(vec![None]));
    assert_fails(schema.with_row_ids(IdEncoding::Plain).encode(&nulls), "one id for each row");
    let required = Schema::new([samples::required("c", DataType::Int32)]);
    assert_fails(DataSchema::new(required.into()).unwrap().encode(&nulls), "not nullable");
}

#[test]
fn a_union_with_its_members_in_another_order_is_not_sent() {
    let union = |ids: [i8; 2]| {
        let members = ids.map(|id| (id, samples::field("m", DataType::Int8)));
        batch_of(new_empty_array(&DataType::Union(members.into_iter().collect(), UnionMode::Dense)))
    };
    assert_fails(schema_of(&union([0, 1])).encode(&union([1, 0])), "needs to be Union");
}

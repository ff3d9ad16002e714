//! Each rule of Arrow's layouts, broken.

use std::assert_matches;

use arrow_array::Int64Array;
use arrow_schema::DataType::{self, *};
use arrow_schema::{FieldRef, Schema, UnionMode};
use udf_wire::{BufferPool, DataSchema, Error, Limits};

use crate::link::*;
use crate::peer::{RawBatch, bytes, view};
use crate::samples::{field, required};

#[track_caller]
fn refused(data_type: DataType, nodes: &[(i64, i64)], buffers: &[&[u8]], cause: &str) {
    let decoded = RawBatch::new(nodes, buffers).decode_as(data_type);
    assert_matches!(decoded, Err(Error::InvalidBatch(_)));
    assert_fails(decoded, cause);
}

fn item() -> FieldRef {
    field("item", Int8)
}

#[test]
fn nodes_and_buffers_must_match_the_schema() {
    refused(Int8, &[], &[], r#"column "c": too few field nodes"#);
    refused(Int8, &[(1, 0)], &[&[]], "too few buffers");
    refused(Int8, &[(1, 0), (1, 0)], &[&[], &[1]], "more field nodes");
    refused(Int8, &[(1, 0)], &[&[], &[1], &[]], "more buffers");
    refused(Utf8View, &[(0, 0)], &[&[], &[]], "too few variadic");

    let one_row = || RawBatch::new(&[(1, 0)], &[&[], &[0; 16]]);
    assert_fails(RawBatch { rows: 2, ..one_row() }.decode_as(Int8), "1 rows, but the batch has 2");
    let counted = |count| RawBatch { view_buffer_counts: vec![count], ..one_row() };
    assert_fails(counted(0).decode_as(Int8), "more variadic");
    assert_fails(counted(i64::MAX).decode_as(Utf8View), "too few buffers");
}

#[test]
fn short_buffers_are_refused() {
    refused(Int32, &[(2, 0)], &[&[], &[0; 7]], "has 7 bytes, but needs 8");
    refused(Int8, &[(9, 1)], &[&[0xfe], &[0; 9]], "has 1 bytes, but needs 2");
    refused(Boolean, &[(9, 0)], &[&[], &[0]], "has 1 bytes, but needs 2");
    refused(Utf8, &[(1, 0)], &[&[], &[], &[]], "has 0 bytes, but needs 8");
    refused(FixedSizeBinary(i32::MAX), &[(4, 0)], &[&[], &[0]], "has 1 bytes");
}

#[test]
fn null_counts_must_match_the_bitmap() {
    refused(Int8, &[(2, 0)], &[&[0b01], &[1, 2]], "declares 0 nulls, but has 1");
    refused(Int8, &[(2, 1)], &[&[], &[1, 2]], "declares 1 nulls, but has 0");
    refused(Null, &[(2, 1)], &[], "declares 1 nulls, but has 2");
}

#[test]
fn nulls_need_a_nullable_field() {
    let schema = DataSchema::new(Schema::new([required("c", Int8)]).into()).unwrap();
    assert_fails(RawBatch::new(&[(1, 1)], &[&[0], &[0]]).decode(&schema), "non-nullable");

    let (child, nodes) = (required("item", Int8), [(1, 0), (1, 1)]);
    let (zero, one) = (bytes(&[0]), bytes(&[1]));
    refused(List(child.clone()), &nodes, &[&[], &bytes(&[0, 1]), &[0], &[0]], "nullable");
    refused(ListView(child.clone()), &nodes, &[&[], &zero, &one, &[0], &[0]], "nullable");
    refused(FixedSizeList(child.clone(), 1), &nodes, &[&[], &[0], &[0]], "nullable");
    refused(Struct([child.clone()].into()), &nodes, &[&[], &[0], &[0]], "nullable");
    let union = Union([(0, child.clone())].into_iter().collect(), UnionMode::Sparse);
    refused(union, &nodes, &[&[0], &[0], &[0]], "nullable");
    let runs = RunEndEncoded(required("ends", Int32), child);
    refused(runs, &[(1, 0), (1, 0), (1, 1)], &[&[], &one, &[0], &[0]], "nullable");
}

#[test]
fn text_is_checked() {
    for (offsets, text, cause) in [
        ([-1, 0, 1], &b"ab"[..], "negative"),
        ([0, 2, 1], b"ab", "smaller than the one before"),
        ([0, 1, 3], b"ab", "past the end"),
        ([0, 1, 2], b"a\xff", "invalid UTF-8"),
        ([0, 1, 2], "é".as_bytes(), "inside a UTF-8 character"),
        ([0, 1, 2], "aé".as_bytes(), "invalid UTF-8"),
        ([0, 1, 3000], &[&[b'a'; 2999][..], b"\x80"].concat(), "invalid UTF-8"),
    ] {
        refused(Utf8, &[(2, 0)], &[&[], &bytes(&offsets), text], cause);
        refused(LargeUtf8, &[(2, 0)], &[&[], &bytes(&offsets.map(i64::from)), text], cause);
    }
}

#[test]
fn views_are_checked() {
    let decode = |view: u128, data: &[u8]| {
        let raw = RawBatch::new(&[(1, 0)], &[&[], &view.to_le_bytes(), data]);
        RawBatch { view_buffer_counts: vec![1], ..raw }.decode_as(Utf8View)
    };
    assert_eq!(values(&decode(view(13), &[b'a'; 13]).unwrap()), ["a".repeat(13)]);
    assert_fails(decode(view(14), &[b'a'; 13]), "Invalid buffer slice");
    assert_fails(decode(view(13) | 1 << 64, &[b'a'; 13]), "Invalid buffer index");
    assert_fails(decode(view(13), &[b'b'; 13]), "prefix");
    assert_fails(decode(view(13), b"aaaaaaaaaaaa\xff"), "UTF-8");
    assert_fails(decode(view(2), &[]), "padding");
}

#[test]
fn parents_must_stay_inside_their_children() {
    let nodes = [(1, 0), (1, 0)];
    refused(List(item()), &nodes, &[&[], &bytes(&[0, 2]), &[], &[0]], "exceeds");
    refused(FixedSizeList(item(), 2), &nodes, &[&[], &[], &[0]], "has 1 values, but needs 2");
    refused(Struct([item()].into()), &[(2, 0), (1, 0)], &[&[], &[], &[0]], "needs 2");
    for (offset, size) in [(1, 1), (-1, 1), (1, -1), (-1, 0)] {
        let buffers: [&[u8]; 5] = [&[], &bytes(&[offset]), &bytes(&[size]), &[], &[0]];
        refused(ListView(item()), &nodes, &buffers, "ffset + size");
    }

    let huge = FixedSizeList(field("item", Struct(Default::default())), i32::MAX);
    let overflowing = FixedSizeList(field("item", huge), 1 << 30);
    let nodes = [(1, 0), (1 << 30, 0), (0, 0)];
    refused(overflowing, &nodes, &[&[], &[], &[]], "a child has 0 values");
}

#[test]
fn unions_are_checked() {
    let dense = || Union([(3, item())].into_iter().collect(), UnionMode::Dense);
    let nodes = [(2, 0), (2, 0)];
    for (ids, offsets, cause) in [
        (&[3, 4][..], &[0, 1][..], "Type Ids"),
        (&[3, 0xff], &[0, 1], "Type Ids"),
        (&[3], &[0, 1], "needs 2"),
        (&[3, 3], &[0], "needs 8"),
        (&[3, 3], &[0, 2], "Offsets must be"),
        (&[3, 3], &[-1, 0], "Offsets must be"),
        (&[3, 3], &[1, 0], "go backwards"),
    ] {
        refused(dense(), &nodes, &[ids, &bytes(offsets), &[], &[7, 8]], cause);
    }
    // These offsets start at an odd byte of the body.
    let misaligned = RawBatch::new(&[(1, 0), (1, 0)], &[&[3], &bytes(&[0]), &[], &[7]]);
    assert_eq!(values(&misaligned.decode_as(dense()).unwrap()), ["{item=7}"]);
}

#[test]
fn run_ends_are_checked() {
    let runs = || RunEndEncoded(required("ends", Int32), item());
    let nodes = [(3, 0), (2, 0), (2, 0)];
    for (ends, cause) in [([0, 3], "positive"), ([3, 3], "increasing"), ([1, 2], "last value")] {
        refused(runs(), &nodes, &[&[], &bytes(&ends), &[], &[7, 8]], cause);
    }
    refused(runs(), &[(3, 0), (2, 1), (2, 0)], &[&[1], &bytes(&[1, 3]), &[], &[7, 8]], "null");
    refused(runs(), &[(3, 0), (2, 0), (1, 0)], &[&[], &bytes(&[1, 3]), &[], &[7]], "length");
    refused(runs(), &[(3, 0), (0, 0), (0, 0)], &[&[], &[], &[], &[]], "last value");
}

#[test]
fn a_body_must_be_whole_and_its_headers_own() {
    let batch = column(Int64Array::from_iter_values(0..10));
    let (schema, pool, limits) = (schema_of(&batch), BufferPool::default(), Limits::default());
    let [long, short] = [10, 1].map(|rows| schema.encode(&batch.slice(0, rows)).unwrap().header);
    assert_fails(
        schema.decode(&long, read_body(&pool, &long, &[0; 79]), &limits),
        "not read in full",
    );
    assert_fails(
        schema.decode(&long, read_body(&pool, &short, &[0; 8]), &limits),
        "another header",
    );
}

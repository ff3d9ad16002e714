//! Cutting batches to fit.

use std::sync::Arc;

use arrow_array::{Int8Array, Int64Array, ListArray, NullArray, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use fastrand::Rng;
use udf_wire::{Batch, DataSchema, IdEncoding, Ids, Limits};

use crate::link::*;
use crate::samples;

/// Delivers the batch in pieces, each of which must have the most rows that fit.
fn pieces(schema: &DataSchema, batch: &Batch, max_bytes: u64) -> Vec<Batch> {
    // Unpacking null keys drops the items that null lists hide, so more rows can cost less there.
    let data_type = batch.columns.column(0).data_type();
    let is_exact = !matches!(data_type, DataType::Dictionary(_, values) if values.is_nested());
    let (mut pieces, mut start) = (Vec::new(), 0);
    while start < batch.rows() {
        let encoded = schema.encode_from(batch, start, max_bytes, usize::MAX).unwrap();
        let rows = encoded.header.rows();
        assert!(rows == 1 || encoded.header.cost() <= max_bytes);
        if is_exact && start + rows < batch.rows() {
            let longer = schema.encode(&batch.slice(start, rows + 1)).unwrap();
            assert!(longer.header.cost() > max_bytes, "{}", batch.columns.schema());
        }
        pieces.push(deliver(schema, &encoded));
        start += rows;
    }
    pieces
}

#[test]
fn every_type_can_be_cut_at_every_row() {
    let rng = &mut Rng::with_seed(3);
    for data_type in samples::all_types() {
        let batch = batch_of(samples::array(&data_type, 10, rng));
        let (schema, expected) = (schema_of(&batch), values(&batch));
        for cut in 1..batch.rows() {
            let head = schema.encode_from(&batch, 0, u64::MAX, cut).unwrap();
            assert_eq!(values(&deliver(&schema, &head)), expected[..cut], "{data_type}");

            let tail = schema.encode_from(&batch, cut, u64::MAX, usize::MAX).unwrap();
            assert_eq!(values(&deliver(&schema, &tail)), expected[cut..], "{data_type}");
            let rest = batch.slice(cut, batch.rows() - cut);
            assert_eq!(body_bytes(&schema.encode(&rest).unwrap()), body_bytes(&tail));
        }
    }
}

#[test]
fn every_type_is_cut_to_the_most_rows_that_fit() {
    let rng = &mut Rng::with_seed(4);
    for data_type in samples::all_types() {
        let batch = batch_of(samples::array(&data_type, 24, rng));
        let schema = schema_of(&batch);
        let max_bytes = rng.u64(0..=schema.encode(&batch).unwrap().header.cost());
        let received: Vec<_> = pieces(&schema, &batch, max_bytes).iter().flat_map(values).collect();
        assert_eq!(received, values(&batch), "{data_type}");
    }
}

#[test]
fn rows_of_very_different_sizes_are_cut_exactly() {
    let rng = &mut Rng::with_seed(5);
    let text = (0..5000).map(|_| "x".repeat(if rng.u16(0..500) == 0 { 30_000 } else { 2 }));
    let batch = column(StringArray::from_iter_values(text));
    for max_bytes in [1000, 20_000, 100_000] {
        let pieces = pieces(&schema_of(&batch), &batch, max_bytes);
        assert_eq!(pieces.iter().flat_map(values).collect::<Vec<_>>(), values(&batch));
    }
}

#[test]
fn a_row_goes_alone_when_nothing_fits() {
    let batch = column(Int64Array::from(vec![1, 2]));
    let schema = schema_of(&batch);
    for (start, value) in ["1", "2"].into_iter().enumerate() {
        let alone = schema.encode_from(&batch, start, 0, 0).unwrap();
        assert_eq!(values(&deliver(&schema, &alone)), [value]);
    }

    assert_eq!(schema.encode_from(&batch, 2, 0, 0).unwrap().header.rows(), 0);
    assert_fails(schema.encode_from(&batch, 3, 0, 0), "past the last row");
}

#[test]
fn pieces_keep_their_ids_and_know_where_groups_end() {
    let (groups, row_ids) = ([4, 4, 4, 9, 2, 2], [10, 11, 12, 13, 14, 15]);
    let mut batch = column(Int64Array::from_iter_values(0..6));
    batch.group_ids = Some(Ids::plain(groups.to_vec().into()));
    batch.row_ids = Some(Ids::range(10, 6));
    let schema =
        schema_of(&batch).with_group_ids(IdEncoding::Repeated).with_row_ids(IdEncoding::Ranges);
    for ends_group in [false, true] {
        batch.ends_group = ends_group;
        for (start, end) in (0..6).flat_map(|start| (start + 1..=6).map(move |end| (start, end))) {
            let encoded = schema.encode_from(&batch, start, u64::MAX, end - start).unwrap();
            let piece = deliver(&schema, &encoded);
            assert_eq!(piece, batch.slice(start, end - start));
            assert_eq!(piece.ends_group, [false, false, true, true, false, ends_group][end - 1]);
            assert!(piece.group_ids.unwrap().iter().eq(groups[start..end].iter().copied()));
            assert!(piece.row_ids.unwrap().iter().eq(row_ids[start..end].iter().copied()));
        }
        assert!(!batch.slice(6, 0).ends_group);
    }
    // Each group costs two runs of 16 bytes, and each row 8.
    let sizes: Vec<_> = pieces(&schema, &batch, 96).iter().map(Batch::rows).collect();
    assert_eq!(sizes, [4, 2]);
}

#[test]
fn pieces_stay_within_a_receivers_default_limits() {
    let max_rows = Limits::default().batch_rows;
    let item = samples::field("item", DataType::Null);
    let offsets = OffsetBuffer::from_lengths([max_rows / 2; 3]);
    let lists = ListArray::new(item, offsets, Arc::new(NullArray::new(max_rows / 2 * 3)), None);
    let bytes = Int8Array::new(vec![0; max_rows + 1].into(), None);
    for (batch, expected) in [(column(lists), 2), (column(bytes), max_rows)] {
        let schema = schema_of(&batch);
        let encoded = schema.encode_from(&batch, 0, u64::MAX, usize::MAX).unwrap();
        assert_eq!(deliver(&schema, &encoded).rows(), expected);
    }
}

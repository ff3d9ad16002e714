//! Ids in memory and on the wire.

use arrow_array::NullArray;
use fastrand::Rng;
use udf_wire::IdEncoding::{Plain, Ranges, Repeated};
use udf_wire::{Batch, DataSchema, IdRun, Ids, IdsBuilder};

use crate::fb;
use crate::link::*;
use crate::peer::{self, RawBatch, bytes};

/// Ids of mixed runs that often continue each other, and the same ids one by one.
fn random_ids(rng: &mut Rng) -> (Ids, Vec<u64>) {
    let (mut builder, mut expected) = (IdsBuilder::default(), Vec::new());
    let base = if rng.bool() { 0 } else { u64::MAX - 4 };
    for _ in 0..rng.usize(0..8) {
        let (first, len) = (base + rng.u64(0..5), rng.usize(0..4));
        if rng.bool() {
            builder.push_repeated(first, len);
            expected.extend(vec![first; len]);
        } else {
            builder.push_range(first, len);
            expected.extend((0..len as u64).map(|step| first.wrapping_add(step)));
        }
    }
    assert_eq!(builder.len(), expected.len());
    let ids =
        if rng.u8(0..4) == 0 { Ids::plain(expected.clone().into()) } else { builder.finish() };
    let start = rng.usize(0..=expected.len());
    let len = rng.usize(0..=expected.len() - start).max((expected.len() - start) / 2);
    (ids.slice(start, len), expected[start..start + len].to_vec())
}

fn with_ids(group_ids: Ids, row_ids: Ids) -> Batch {
    let batch = column(NullArray::new(row_ids.len()));
    Batch { group_ids: Some(group_ids), row_ids: Some(row_ids), ..batch }
}

#[test]
fn ids_behave_as_a_list_of_numbers() {
    let rng = &mut Rng::with_seed(6);
    for _ in 0..2000 {
        let (ids, expected) = random_ids(rng);
        assert_eq!(ids.iter().collect::<Vec<_>>(), expected);
        assert_eq!(
            (ids.first(), ids.last()),
            (expected.first().copied(), expected.last().copied())
        );
        assert!((0..expected.len() + 2).all(|row| ids.get(row) == expected.get(row).copied()));
        assert_eq!(ids == Ids::constant(1, ids.len()), expected.iter().all(|&id| id == 1));

        let stretches = ids.stretches().map(|(id, rows)| (id, &expected[rows]));
        assert!(stretches.eq(expected.chunk_by(|a, b| a == b).map(|same| (same[0], same))));

        let mut indices: Vec<_> = (0..ids.len()).map(|_| rng.u32(0..ids.len() as u32)).collect();
        if rng.bool() {
            indices.sort();
        }
        assert!(ids.take(&indices).iter().eq(indices.iter().map(|&row| expected[row as usize])));

        let mut twice = IdsBuilder::default();
        twice.extend(&ids);
        twice.extend(&ids);
        assert_eq!(twice.finish().iter().collect::<Vec<_>>(), expected.repeat(2));
    }
}

#[test]
fn the_builder_joins_runs_that_continue() {
    let mut builder = IdsBuilder::default();
    (5..9).for_each(|id| builder.push_repeated(id, 1));
    builder.push_range(9, 3);
    builder.push_repeated(20, 2);
    builder.push_range(20, 1);
    let expected = [
        IdRun { first: 5, len: 7, ascending: true },
        IdRun { first: 20, len: 3, ascending: false },
    ];
    assert_eq!(builder.finish().runs().collect::<Vec<_>>(), expected);
    assert!(builder.finish().is_empty());
}

#[test]
fn any_ids_travel_in_any_encoding() {
    let rng = &mut Rng::with_seed(7);
    for _ in 0..200 {
        let (groups, rows) = (random_ids(rng).0, random_ids(rng).0);
        let len = groups.len().min(rows.len());
        let batch = with_ids(groups.slice(0, len), rows.slice(0, len));
        for group_encoding in [Plain, Repeated, Ranges] {
            for row_encoding in [Plain, Repeated, Ranges] {
                let schema =
                    schema_of(&batch).with_group_ids(group_encoding).with_row_ids(row_encoding);
                assert_eq!(round_trip(&schema, &batch), batch);
            }
        }
        let received = round_trip(&schema_of(&batch).with_row_ids(Ranges), &batch);
        assert_eq!((received.group_ids, received.row_ids), (None, batch.row_ids));
    }
}

#[test]
fn runs_are_not_expanded() {
    let rows = 1 << 24;
    let batch = with_ids(Ids::constant(3, rows), Ids::range(100, rows));
    let schema = schema_of(&batch).with_group_ids(Repeated).with_row_ids(Ranges);
    let encoded = schema.encode(&batch).unwrap();
    assert_eq!(body_bytes(&encoded), bytes(&[rows as u64, 3, rows as u64, 100]));
    let runs: Vec<_> = deliver(&schema, &encoded).row_ids.unwrap().runs().collect();
    assert_eq!(runs, [IdRun { first: 100, len: rows, ascending: true }]);
}

#[test]
fn ranges_end_with_their_groups_and_are_declared_as_the_extension() {
    let batch = with_ids(Ids::plain(vec![7, 7, 8, 8, 8].into()), Ids::range(20, 5));
    let schema = schema_of(&batch).with_group_ids(Repeated).with_row_ids(Ranges);
    let encoded = schema.encode(&batch).unwrap();
    assert_eq!(body_bytes(&encoded), bytes::<u64>(&[2, 5, 7, 8, 2, 5, 20, 22]));

    let message = message(&schema, &encoded);
    let declared =
        fb::root_as_frame(&message[4..]).unwrap().message().unwrap().data_schema().unwrap();
    assert!(declared.has_group_id() && declared.has_row_id());
    let row_ids = declared.schema().unwrap().fields().unwrap().get(1);
    let entry = row_ids.custom_metadata().unwrap().get(0);
    assert_eq!(entry.key(), Some("ARROW:extension:name"));
    assert_eq!(entry.value(), Some("exasol.udf.range_run"));
    let children = row_ids.children().unwrap().iter().map(|child| child.type__as_int().unwrap());
    assert!(children.map(|int| (int.bit_width(), int.is_signed())).eq([(64, true), (64, false)]));
}

#[test]
fn a_peer_may_choose_narrower_run_ends() {
    for (bits, ends) in [(16, bytes::<i16>(&[1, 9])), (32, bytes::<i32>(&[1, 9]))] {
        let frame = peer::schema_frame(true, |builder| {
            let types = [peer::int(builder, bits, true), peer::int(builder, 64, false)];
            let children = types.map(|data_type| peer::field(builder, data_type, &[]));
            let ids = peer::bare_field(builder, fb::Type::RunEndEncoded, &children);
            vec![ids, peer::bare_field(builder, fb::Type::Null, &[])]
        });
        let schema = peer::schema_in(&frame).unwrap();
        let nodes = [(3, 0), (2, 0), (2, 0), (3, 3)];
        let batch = RawBatch::new(&nodes, &[&[], &ends, &[], &bytes::<u64>(&[5, 6])])
            .decode(&schema)
            .unwrap();
        assert!(batch.group_ids.as_ref().unwrap().iter().eq([5, 6, 6]));
        assert_eq!(round_trip(&schema, &batch), batch);

        let long = with_ids(Ids::constant(1, 40_000), Ids::range(0, 40_000));
        let piece = schema.encode_from(&long, 0, u64::MAX, usize::MAX).unwrap();
        assert_eq!(deliver(&schema, &piece).rows(), if bits == 16 { 32_767 } else { 40_000 });
    }
}

#[test]
fn bad_ids_are_refused() {
    let no_columns = DataSchema::new(arrow_schema::Schema::empty().into()).unwrap();
    let ranges = no_columns.clone().with_row_ids(Ranges);
    let runs = |ends: &[i64], firsts: &[u64]| {
        let nodes = [(3, 0), (ends.len() as i64, 0), (firsts.len() as i64, 0)];
        RawBatch::new(&nodes, &[&[], &bytes(ends), &[], &bytes(firsts)]).decode(&ranges)
    };
    assert_eq!(runs(&[3], &[u64::MAX - 2]).unwrap().row_ids.unwrap().last(), Some(u64::MAX));
    assert_fails(
        runs(&[3], &[u64::MAX - 1]),
        r#"column "row_id": a range counts past the largest id"#,
    );
    assert_fails(runs(&[2], &[0]), "end before the last row");
    assert_fails(runs(&[], &[]), "end before the last row");
    assert_fails(runs(&[0, 3], &[0, 0]), "positive and rising");
    assert_fails(runs(&[3, i64::MIN], &[0, 0]), "positive and rising");
    assert_fails(runs(&[1, 3], &[0]), "differ");

    let null = RawBatch::new(&[(1, 1)], &[&[0], &[0; 8]]);
    assert_fails(null.decode(&no_columns.with_group_ids(Plain)), "is null");
}

//! Damaged messages give an error or a valid batch, and never a panic.

use arrow_array::Array;
use fastrand::Rng;
use udf_wire::{FrameDecoder, FrameEncoder, IdEncoding, Ids, Limits};

use crate::link::*;
use crate::{frames, samples};

fn damage(bytes: &mut [u8], rng: &mut Rng) {
    for _ in 0..rng.usize(1..=2).min(bytes.len()) {
        let at = rng.usize(0..bytes.len());
        match rng.u8(0..5) {
            0 => bytes[at] ^= 1 << rng.u8(0..8),
            1 => bytes[at] = rng.u8(0..30),
            2 => bytes[at] = bytes[at].wrapping_add_signed(rng.i8(-2..=2)),
            3 => bytes[at] = bytes[rng.usize(0..bytes.len())],
            _ => {
                let extremes = [0, -1, i64::MAX, i64::MIN, i32::MAX.into(), 1 << 32];
                let extreme = rng.choice(extremes).unwrap().to_le_bytes();
                bytes[at & !3..].iter_mut().zip(extreme).for_each(|(byte, new)| *byte = new);
            }
        }
    }
}

#[test]
fn damaged_batches_of_every_type() {
    let rng = &mut Rng::with_seed(8);
    let limits = Limits { batch_bytes: 1 << 16, ..Limits::default() };
    let encodings = [IdEncoding::Plain, IdEncoding::Repeated, IdEncoding::Ranges];
    let (mut accepted, mut refused) = (0, 0);
    for data_type in samples::all_types() {
        let mut batch = batch_of(samples::array(&data_type, 6, rng));
        let mut schema = schema_of(&batch);
        if rng.u8(0..4) == 0 {
            batch.row_ids = Some(Ids::plain(vec![1, 2, 2, 2, 7, 8].into()));
            schema = schema.with_row_ids(rng.choice(encodings).unwrap());
        }
        let encoded = schema.encode(&batch).unwrap();
        let intact = message(&schema, &encoded);
        let body = intact.len() - encoded.header.body_len() as usize;
        for _ in 0..60 {
            let mut message = intact.clone();
            let part = if rng.bool() { 4..body } else { body..intact.len() };
            damage(&mut message[part], rng);
            let Ok((schema, batch)) = receive(&message, limits) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            // Whatever is accepted can be used, and sent on in pieces.
            for array in batch.columns.columns() {
                assert!(array.logical_null_count() <= array.len());
            }
            let start = rng.usize(0..=batch.rows());
            let piece = deliver(&schema, &schema.encode_from(&batch, start, 200, 100).unwrap());
            assert_eq!(piece.row_ids, batch.slice(start, piece.rows()).row_ids);
        }
    }
    assert!(accepted > 5000 && refused > 5000, "{accepted} accepted, {refused} refused");
}

#[test]
fn damaged_frames_mean_the_same_to_a_decoder_that_remembers_schemas() {
    let rng = &mut Rng::with_seed(9);
    let intact = FrameEncoder::default().encode(&frames::with_every_part())[4..].to_vec();
    let mut used = FrameDecoder::default();
    for len in 0..intact.len() {
        assert_eq!(used.decode(&intact[..len]), FrameDecoder::default().decode(&intact[..len]));
    }
    for _ in 0..10_000 {
        let mut frame = intact.clone();
        damage(&mut frame, rng);
        assert_eq!(used.decode(&frame), FrameDecoder::default().decode(&frame));
    }
}

//! Frames, from us and from another implementation.

use std::assert_matches;

use arrow_array::{Int32Array, Int64Array};
use udf_wire::{
    Error, ErrorPart, Frame, FrameDecoder, FrameEncoder, IdEncoding, Limits, Next, Payload, Version,
};

use crate::fb;
use crate::link::*;
use crate::peer::{self, Builder, Parts, RawBatch};

pub(crate) fn with_every_part() -> Frame {
    let batch = udf_wire::Batch { ends_group: true, ..column(Int32Array::from(vec![1, 2])) };
    Frame {
        stream_id: u64::MAX,
        server_capabilities: Some(Version { major: 2, minor: 1 }),
        keep_alive: true,
        open_call: Some("Run".into()),
        payloads: vec![
            Payload::text("a", "é"),
            Payload::binary("b", vec![0, 255]),
            Payload::text("", ""),
        ],
        data_schema: Some(Ok(schema_of(&batch).with_group_ids(IdEncoding::Repeated))),
        batch: Some(schema_of(&batch).encode(&batch).unwrap().header),
        next: Some(Next { byte_budget: u32::MAX, reset: true, row_id: 9 }),
        error: Some(ErrorPart { code: "internal".into(), message: "broken".into() }),
        close_call: true,
        close_connection: true,
    }
}

#[test]
fn every_combination_of_parts_arrives() {
    let (all, mut encoder, mut decoder) =
        (with_every_part(), FrameEncoder::default(), FrameDecoder::default());
    for combination in 0..1 << 11 {
        let has = |part: u32| combination >> part & 1 == 1;
        let frame = Frame {
            stream_id: if has(0) { all.stream_id } else { 0 },
            server_capabilities: all.server_capabilities.filter(|_| has(1)),
            keep_alive: has(2),
            open_call: all.open_call.clone().filter(|_| has(3)),
            payloads: if has(4) { all.payloads.clone() } else { Vec::new() },
            data_schema: all.data_schema.clone().filter(|_| has(5)),
            batch: all.batch.clone().filter(|_| has(6)),
            next: all.next.filter(|_| has(7)),
            error: all.error.clone().filter(|_| has(8)),
            close_call: has(9),
            close_connection: has(10),
        };
        let (prefix, bytes) = encoder.encode(&frame).split_first_chunk().unwrap();
        assert_eq!(decoder.frame_len(*prefix), Ok(bytes.len()));
        assert_eq!(decoder.decode(bytes).as_ref(), Ok(&frame));

        // The stock verifier accepts it too, and finds each part in its place.
        let parts = fb::root_as_frame(bytes).unwrap().message().unwrap();
        assert_eq!(parts.keep_alive().is_some(), frame.keep_alive);
        assert_eq!(parts.close_call().is_some(), frame.close_call);
        assert_eq!(parts.close_connection().is_some(), frame.close_connection);
    }
}

#[test]
fn the_encoder_goes_on_after_a_large_frame() {
    let large =
        Frame { payloads: vec![Payload::binary("b", vec![7; 3 << 20])], ..Frame::default() };
    let mut encoder = FrameEncoder::default();
    for frame in [large, with_every_part()] {
        assert_eq!(peer::decode(&encoder.encode(&frame)[4..]), Ok(frame));
    }
}

#[test]
fn a_frame_that_is_aligned_to_its_prefix_is_accepted() {
    let mut builder = Builder::new();
    let parts = RawBatch::new(&[(2, 0)], &[&[], &[1, 2]]).parts(&mut builder);
    let root = peer::root(&mut builder, &parts);
    builder.finish_size_prefixed(root, None);
    let frame = peer::decode(&builder.finished_data()[4..]).unwrap();
    assert_eq!((frame.stream_id, frame.batch.unwrap().cost()), (7, 2));
}

#[test]
fn strings_that_are_left_out_are_empty() {
    let frame = peer::frame(|builder| {
        let payload = fb::Payload::create(builder, &Default::default());
        let payloads = Some(builder.create_vector(&[payload]));
        Parts {
            payloads: Some(fb::Payloads::create(builder, &fb::PayloadsArgs { payloads })),
            open_call: Some(fb::OpenCall::create(builder, &Default::default())),
            error: Some(fb::Error::create(builder, &Default::default())),
            ..Parts::default()
        }
    });
    let frame = peer::decode(&frame).unwrap();
    assert_eq!(frame.payloads, [Payload::text("", "")]);
    assert_eq!((frame.open_call, frame.error), (Some("".into()), Some(ErrorPart::default())));
}

#[test]
fn a_schema_that_comes_again_is_the_same_one() {
    let schemas = [column(Int32Array::from(vec![1])), column(Int64Array::from(vec![1]))]
        .map(|b| schema_of(&b));
    let ours = schemas.clone().map(|schema| {
        let frame = Frame { data_schema: Some(Ok(schema)), ..with_every_part() };
        FrameEncoder::default().encode(&frame)[4..].to_vec()
    });
    let theirs = peer::schema_frame(false, |b| vec![peer::bare_field(b, fb::Type::Utf8, &[])]);
    let mut decoder = FrameDecoder::default();
    let mut decode_all = || {
        [&ours[0], &ours[1], &theirs]
            .map(|f| decoder.decode(f).unwrap().data_schema.unwrap().unwrap())
    };
    let (first, second) = (decode_all(), decode_all());
    assert_eq!(second[..2], schemas);
    assert!(first.iter().zip(&second).all(|(first, second)| first.ptr_eq(second)));
}

#[test]
fn debug_hides_payload_values() {
    let shown =
        format!("{:?}", [Payload::text("password", "hunter2"), Payload::binary("b", "hunter2")]);
    assert!(shown.contains("password") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn other_transports_are_refused_by_name_and_have_no_body() {
    for (transport, name) in [(1, "Memfd"), (2, "OutOfBand"), (9, "9")] {
        let transport = fb::BufferTransport(transport);
        let raw = RawBatch { transport, ..RawBatch::new(&[(2, 0)], &[&[], &[1, 2]]) };
        let header = peer::decode(&raw.frame()).unwrap().batch.unwrap();
        assert_eq!((header.cost(), header.body_len()), (2, 0));
        let refusal = Error::UnsupportedTransport(name.into());
        assert_eq!(header.check(&Limits::default()), Err(refusal.clone()));
        assert_eq!(raw.decode_as(arrow_schema::DataType::Int8), Err(refusal));
    }
}

#[test]
fn an_empty_batch_ends_no_group() {
    assert!(!peer::decode(&RawBatch::default().frame()).unwrap().batch.unwrap().ends_group());
}

#[test]
fn broken_framing_fails_the_frame() {
    let unknown_payload = peer::frame(|builder| {
        let payload = Some(peer::bare(builder, fb::Type::Null).1);
        let args = fb::PayloadArgs { name: None, payload_type: fb::PayloadValue(9), payload };
        let payload = fb::Payload::create(builder, &args);
        let payloads = Some(builder.create_vector(&[payload]));
        Parts {
            payloads: Some(fb::Payloads::create(builder, &fb::PayloadsArgs { payloads })),
            ..Parts::default()
        }
    });
    let no_metadata = peer::frame(|builder| Parts {
        data_record_batch: Some(fb::DataRecordBatch::create(builder, &Default::default())),
        ..Parts::default()
    });
    let raw = RawBatch::default;
    for (frame, cause) in [
        (Vec::new(), "out of bounds"),
        (b"GET / HTTP/1.1\r\n".to_vec(), ""),
        (unknown_payload, "unknown kind of payload 9"),
        (no_metadata, "no metadata"),
        (RawBatch { rows: -1, ..raw() }.frame(), "negative"),
        (RawBatch { nodes: vec![(-1, 0)], ..raw() }.frame(), "negative"),
        (RawBatch { nodes: vec![(0, -1)], ..raw() }.frame(), "negative"),
        (RawBatch { lengths: vec![8, -8], ..raw() }.frame(), "negative"),
        (RawBatch { view_buffer_counts: vec![-1], ..raw() }.frame(), "negative"),
        (RawBatch { lengths: vec![i64::MAX, 1], ..raw() }.frame(), "overflow"),
    ] {
        let decoded = peer::decode(&frame);
        assert_matches!(decoded, Err(Error::MalformedFrame(_)));
        assert_fails(decoded, cause);
    }
}

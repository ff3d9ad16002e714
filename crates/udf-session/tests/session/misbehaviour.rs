//! What a correct peer never does.

use udf_session::{CallId, Config, Data, ErrorCode, Opening, Violation};
use udf_wire::{Frame, Next, Payload, Version};

use crate::pair::{Pair, batch_frame, frame};
use crate::rows;

fn open(id: u64) -> Frame {
    Frame { open_call: Some("work".into()), ..frame(CallId(id)) }
}

#[test]
fn faults_in_stream_ownership_end_the_connection() {
    let greeting =
        Frame { server_capabilities: Some(Version { major: 2, minor: 0 }), ..Frame::default() };
    let cases = [
        (open(2), Violation::ForeignStream(2)),
        (open(5), Violation::ReusedStream(5)),
        (open(3), Violation::ReusedStream(3)),
        (open(0), Violation::CallPartOnControlStream),
        (
            Frame { next: Some(Next::default()), ..Frame::default() },
            Violation::CallPartOnControlStream,
        ),
        (frame(CallId(7)), Violation::UnopenedStream(7)),
        (frame(CallId(2)), Violation::UnopenedStream(2)),
        (Frame { close_connection: true, ..frame(CallId(5)) }, Violation::ControlPartOnCall(5)),
        (greeting, Violation::UnexpectedGreeting),
    ];
    for (fault, violation) in cases {
        let mut pair = Pair::new();
        pair.db.forge(open(5));
        pair.db.forge(frame(CallId(3)));
        pair.settle();
        assert!(pair.runner.is_open(), "ids may skip, and a skipped one counts as closed");

        pair.db.forge(fault);
        pair.settle();
        assert_eq!(pair.runner.connection_error().violation(), Some(violation));
        assert_eq!(pair.db.connection_error().code(), ErrorCode::ProtocolViolation);
    }
}

#[test]
fn the_first_frame_must_greet_in_our_major_version() {
    let version = |major| Frame {
        server_capabilities: Some(Version { major, minor: 9 }),
        ..Frame::default()
    };
    let cases = [
        (version(2), None),
        (version(3), Some(ErrorCode::UnsupportedVersion)),
        (Frame { keep_alive: true, ..Frame::default() }, Some(ErrorCode::ProtocolViolation)),
    ];
    for (first, code) in cases {
        let mut pair = Pair::ungreeted(Config::default(), Config::default());
        pair.runner.forge(first);
        pair.db.read(&mut pair.runner.wire, usize::MAX, pair.now);
        while pair.db.write(pair.now) {}
        assert_eq!(pair.db.session.ending().map(|ending| ending.unwrap_err().code()), code);
    }
}

#[test]
fn bytes_that_are_no_frame_end_the_connection() {
    let mut pair = Pair::new();
    pair.db.wire.extend([8, 0, 0, 0].into_iter().chain([0xff; 100]));
    pair.settle();
    assert_eq!(pair.runner.connection_error().code(), ErrorCode::ProtocolViolation);
}

#[test]
fn faults_in_a_data_stream_end_their_call_alone() {
    let id = CallId(1);
    let batch = || batch_frame(id, &rows::batch(0..1));
    let second_schema = Frame { data_schema: Some(Ok(rows::schema())), ..frame(id) };
    let cases = [
        (Data::default(), batch(), Violation::BatchBeforeSchema),
        (rows::schema().into(), second_schema.into(), Violation::SecondSchema),
        (Data { end: true, ..rows::schema().into() }, batch(), Violation::BatchAfterEnd),
    ];
    for (start, fault, violation) in cases {
        let mut pair = Pair::new();
        assert_eq!(pair.streaming_call(start), id);
        pair.db.forge(fault);
        pair.settle();
        assert_eq!(pair.runner.call_error(id).violation(), Some(violation));
        pair.call(Opening::new("next"));
    }
}

#[test]
fn a_damaged_batch_ends_its_call_alone() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::schema().into());
    pair.db.forge(batch_frame(id, &rows::batch(1..3)));
    *pair.db.wire.back_mut().unwrap() = 0xff;
    pair.settle();
    assert_eq!(pair.db.call_error(id).code(), ErrorCode::InvalidData);
    pair.call(Opening::new("next"));
}

#[test]
fn an_unreadable_or_late_list_of_extensions_changes_nothing() {
    let list =
        |text| Frame { payloads: vec![Payload::text("extensions", text)], ..Frame::default() };
    let mut pair = Pair::ungreeted(Config::default(), Config::default());
    for forged in [list("{"), open(1), list(r#"["release"]"#)] {
        pair.db.forge(forged);
    }
    pair.deliver_to_runner();
    assert!(pair.runner.is_open() && !pair.runner.session.has_extension("release"));
}

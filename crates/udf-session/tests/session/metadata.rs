//! The payloads that stay on a connection.

use udf_session::{Config, ErrorCode, MetadataKey, MetadataTexts, Opening};
use udf_wire::{Frame, Payload};

use crate::pair::Pair;

fn script(name: &str, columns: &str) -> Opening {
    let metadata = MetadataTexts::default()
        .with(MetadataKey::ScriptName, name)
        .with(MetadataKey::Call, "{}")
        .with(MetadataKey::Columns, columns);
    Opening { metadata: Some(metadata), ..Opening::new("Run") }
}

fn accept(pair: &mut Pair, key: MetadataKey) -> Result<String, ErrorCode> {
    pair.settle();
    let metadata = pair.runner.session.accept().unwrap().metadata;
    metadata.get(key).map(|text| text.unwrap().to_string()).map_err(|error| error.code())
}

#[test]
fn the_db_sends_only_what_the_connection_lacks() {
    let mut pair = Pair::new();
    for (name, columns) in [("a", "1"), ("a", "1"), ("a", "2"), ("b", "2")] {
        pair.call(script(name, columns));
    }
    let names = |frame: &Frame| {
        frame.payloads.iter().map(|payload| &*payload.name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        pair.db.sent.iter().map(names).collect::<Vec<_>>(),
        [
            "script_name script_source call_metadata column_metadata",
            "",
            "column_metadata",
            "script_name script_source"
        ]
    );
}

#[test]
fn each_call_keeps_what_was_in_force_when_it_opened() {
    let mut pair = Pair::new();
    pair.db.session.open(script("a", "1")).unwrap();
    pair.db.session.open(script("b", "1")).unwrap();
    assert_eq!(accept(&mut pair, MetadataKey::ScriptName).unwrap(), "a");
    assert_eq!(accept(&mut pair, MetadataKey::ScriptName).unwrap(), "b");
}

#[test]
fn a_call_that_is_cancelled_before_it_leaves_still_delivers_its_metadata() {
    let mut pair = Pair::new();
    let cancelled = pair.db.session.open(script("a", "1")).unwrap();
    pair.db.session.forget(cancelled);
    pair.db.session.open(script("a", "1")).unwrap();
    assert_eq!(accept(&mut pair, MetadataKey::ScriptName).unwrap(), "a");
    assert!(pair.runner.session.accept().is_none());
}

#[test]
fn stream_zero_sets_metadata_and_a_later_frame_of_a_call_does_not() {
    let mut pair = Pair::new();
    let id = pair.call(script("a", "1"));
    for (stream_id, name) in [(0, "b"), (id.0, "c")] {
        pair.db.forge(Frame {
            stream_id,
            payloads: vec![Payload::text("script_name", name)],
            ..Frame::default()
        });
    }
    pair.db.session.open(Opening::new("Run")).unwrap();
    assert_eq!(accept(&mut pair, MetadataKey::ScriptName).unwrap(), "b");
}

#[test]
fn a_value_that_cannot_be_held_replaces_the_old_one_and_fails_its_users() {
    let too_large = Payload::text("script_name", "x".repeat(101));
    let binary = Payload::binary("script_name", vec![1]);
    for (payload, code) in
        [(too_large, ErrorCode::LimitExceeded), (binary, ErrorCode::InvalidPayload)]
    {
        let mut pair = Pair::with(Config { max_payload_bytes: 100, ..Config::default() });
        pair.call(script("a", "1"));
        pair.db.forge(Frame { payloads: vec![payload], ..Frame::default() });
        pair.db.session.open(Opening::new("Run")).unwrap();
        assert_eq!(accept(&mut pair, MetadataKey::ScriptName), Err(code));
    }
}

//! Each limit, just under and just over.

use udf_session::{CallId, Config, Data, ErrorCode, Opening};
use udf_wire::{ErrorPart, Frame, Limits, Payload};

use crate::pair::{Pair, batch_frame, frame};
use crate::rows;

/// `step` is borne `limit` times on one call, and fails that call the next time.
fn assert_call_limit(config: Config, limit: usize, step: impl Fn(&mut Pair, CallId, usize)) {
    let mut pair = Pair::between(Config::default(), config);
    let id = pair.streaming_call(rows::schema().into());
    assert!(pair.runner.take(id).0.is_empty());
    pair.settle();
    for count in 0..=limit {
        assert!(pair.runner.session.outcome(id).is_pending(), "failed after {count}");
        step(&mut pair, id, count);
        pair.settle();
    }
    assert_eq!(pair.db.call_error(id).code(), ErrorCode::LimitExceeded);
    pair.runner.session.forget(id);
    assert_eq!(pair.runner.session.held_bytes(), 0);
    pair.call(Opening::new("next"));
}

#[test]
fn empty_batches_in_a_row() {
    assert_call_limit(Config::default(), 1024, |pair, id, _| {
        pair.db.forge(batch_frame(id, &rows::batch(0..0)))
    });
}

#[test]
fn diagnostics_in_a_row() {
    assert_call_limit(Config::default(), 1024, |pair, id, _| {
        pair.db.forge(Frame { error: Some(ErrorPart::default()), ..frame(id) });
    });
}

#[test]
fn different_payloads_of_a_call() {
    assert_call_limit(Config::default(), 256, |pair, id, count| {
        let payloads = vec![Payload::text(format!("p{count}"), ""); 3];
        pair.db.forge(Frame { payloads, ..frame(id) });
    });
}

#[test]
fn bytes_of_payloads() {
    assert_call_limit(
        Config { max_payload_bytes: 300, ..Config::default() },
        3,
        |pair, id, count| {
            pair.db.forge(Frame {
                payloads: vec![Payload::text(count.to_string(), "x".repeat(99))],
                ..frame(id)
            });
        },
    );
}

#[test]
fn rows_of_a_batch() {
    let config =
        Config { limits: Limits { batch_rows: 3, ..Limits::default() }, ..Config::default() };
    assert_call_limit(config, 3, |pair, id, count| {
        pair.db.forge(batch_frame(id, &rows::batch(0..count as u64 + 1)))
    });
}

#[test]
fn free_first_batches_count_towards_the_cap_on_unconsumed_bytes() {
    let mut pair = Pair::new();
    pair.streaming_call(rows::start(0..100));
    let one_batch = pair.runner.session.held_bytes();

    let mut pair = Pair::between(
        Config::default(),
        Config { max_unconsumed_bytes: 3 * one_batch, ..Config::default() },
    );
    let calls = [(); 3].map(|()| pair.streaming_call(rows::start(0..100)));
    let fourth = pair.db.session.open(crate::pair::streaming(rows::start(0..1))).unwrap();
    pair.settle();
    assert_eq!(pair.db.call_error(fourth).code(), ErrorCode::LimitExceeded);
    pair.runner.take(calls[0]);
    pair.streaming_call(rows::start(0..100));
}

#[test]
fn open_calls_of_each_end_and_a_cancelled_call_keeps_its_slot_while_it_is_held() {
    let mut pair = Pair::between(Config::default(), Config { max_calls: 2, ..Config::default() });
    let calls = [(); 2].map(|()| pair.call(Opening::new("work")));
    pair.runner.session.open(Opening::new("callbacks have their own room")).unwrap();
    pair.db.session.forget(calls[0]);
    let third = pair.db.session.open(Opening::new("work")).unwrap();
    pair.settle();
    assert_eq!(pair.db.call_error(third).code(), ErrorCode::LimitExceeded);

    pair.runner.session.forget(calls[0]);
    pair.call(Opening::new("work"));
}

#[test]
fn calls_that_open_and_cancel_leave_nothing() {
    let mut pair = Pair::with(Config { max_calls: 1, ..Config::default() });
    for id in (1..20_000).step_by(2).map(CallId) {
        pair.db.forge(Frame {
            open_call: Some("work".into()),
            payloads: vec![Payload::text("a", "b")],
            ..frame(id)
        });
        pair.db.forge(Frame { close_call: true, ..frame(id) });
    }
    pair.settle();
    assert!(pair.runner.session.accept().is_none() && pair.runner.sent.is_empty());
    assert_eq!(pair.runner.session.held_bytes(), 0);
}

#[test]
fn refusals_that_a_peer_does_not_read() {
    let mut pair =
        Pair::with(Config { max_calls: 0, max_unsent_refusals: 10, ..Config::default() });
    for count in 0..=10 {
        assert!(pair.runner.is_open());
        pair.db.forge(Frame { open_call: Some("work".into()), ..frame(CallId(2 * count + 1)) });
        pair.deliver_to_runner();
    }
    while pair.runner.write(pair.now) {}
    assert_eq!(pair.runner.connection_error().code(), ErrorCode::LimitExceeded);
}

#[test]
fn a_frame_is_refused_on_its_length_alone() {
    for (length, is_refused) in [(64 << 20, false), ((64 << 20) + 1, true)] {
        let mut pair = Pair::new();
        pair.db.wire.extend(u32::to_le_bytes(length));
        pair.settle();
        let code = pair.runner.session.ending().map(|ending| ending.unwrap_err().code());
        assert_eq!(code, is_refused.then_some(ErrorCode::LimitExceeded));
    }
}

#[test]
fn our_own_oversized_payload_or_schema_fails_its_call_and_not_the_connection() {
    use arrow_schema::{DataType, Field, Schema};
    let mut pair = Pair::with(Config {
        limits: Limits { frame_bytes: 10_000, ..Limits::default() },
        ..Config::default()
    });
    let request = |bytes| Opening {
        payloads: vec![Payload::text("text", "x".repeat(bytes))],
        ..Opening::new("work")
    };
    assert_eq!(pair.db.session.open(request(10_000)).unwrap_err().code(), ErrorCode::LimitExceeded);
    let id = pair.call(request(8000));

    let wide = Schema::new(vec![Field::new("x".repeat(10_000), DataType::Int8, true)]);
    let data = Data::from(udf_wire::DataSchema::new(wide.into()).unwrap());
    assert_eq!(pair.runner.session.send(id, data).unwrap_err().code(), ErrorCode::LimitExceeded);
    pair.settle();
    assert!(pair.db.is_open());
}

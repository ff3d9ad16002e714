//! Opening, multiplexing and ending calls.

use std::assert_matches;
use std::task::Poll;

use udf_session::{Config, Data, ErrorCode, Opening, Violation};
use udf_wire::{ErrorPart, Frame, Payload};

use crate::pair::{Pair, assert_rows, batch_frame, frame, streaming};
use crate::rows;

#[test]
fn the_runner_greets_and_both_ends_agree_on_what_both_offer() {
    let offering = |names: &[&'static str]| Config {
        extensions: names.iter().map(|&name| name.into()).collect(),
        ..Config::default()
    };
    let mut pair = Pair::ungreeted(offering(&["shared", "ours"]), offering(&["shared", "theirs"]));
    assert!(pair.db.session.readiness().is_pending());
    pair.settle();

    let greeting = &pair.runner.sent[0];
    assert_eq!(
        greeting.server_capabilities.map(|version| (version.major, version.minor)),
        Some((2, 0))
    );
    assert!(greeting.payloads.contains(&Payload::text("high_level_name", "exasol.udf")));
    for end in [&pair.db, &pair.runner] {
        assert_eq!(
            ["shared", "ours", "theirs"].map(|name| end.session.has_extension(name)),
            [true, false, false]
        );
    }
}

#[test]
fn a_call_of_one_batch_is_one_frame_each_way() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(Data { end: true, ..rows::start(0..3) });
    let (input, has_ended) = pair.runner.take(id);
    assert_rows(&input, 0..3);
    assert!(has_ended);

    pair.runner.session.cork(id);
    pair.runner.session.send(id, rows::start(3..6)).unwrap();
    pair.settle();
    pair.runner.session.reply(id, Ok(vec![Payload::text("answer", "42")]));
    pair.settle();

    assert_eq!((pair.db.sent.len(), pair.runner.sent.len()), (1, 1));
    assert_rows(&pair.db.take(id).0, 3..6);
    assert_eq!(pair.db.session.payloads(id), [Payload::text("answer", "42")]);
    assert_matches!(pair.db.session.outcome(id), Poll::Ready(Ok(())));
}

#[test]
fn ids_are_odd_for_the_db_and_even_for_the_runner() {
    let mut pair = Pair::new();
    let ours = [(); 2].map(|()| pair.call(Opening::new("work")).0);
    let theirs = [(); 2].map(|()| pair.runner.session.open(Opening::new("ask")).unwrap().0);
    assert_eq!((ours, theirs), ([1, 3], [2, 4]));
}

#[test]
fn forgetting_a_call_cancels_it_and_frees_what_it_held() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..100));
    assert!(pair.runner.session.held_bytes() > 0);
    pair.db.session.forget(id);
    pair.settle();
    assert_eq!(pair.runner.call_error(id).code(), ErrorCode::Cancelled);
    assert_eq!(pair.runner.session.held_bytes(), 0);
}

#[test]
fn frames_that_crossed_a_cancel_are_dropped_with_their_buffers() {
    let mut pair = Pair::new();
    let cancelled = pair.streaming_call(Data::default());
    pair.runner.session.send(cancelled, rows::start(0..1000)).unwrap();
    pair.db.session.forget(cancelled);
    pair.deliver_to_db();

    let next = pair.streaming_call(Data::END);
    pair.runner.session.send(next, rows::start(5..9)).unwrap();
    pair.settle();
    assert_rows(&pair.db.take(next).0, 5..9);
}

#[test]
fn an_error_ends_its_call_alone_and_keeps_its_code() {
    let mut pair = Pair::new();
    let [failing, healthy] = [(); 2].map(|()| pair.call(Opening::new("work")));
    pair.runner
        .session
        .abort(failing, udf_session::Error::new(ErrorCode::ScriptError, "division by zero"));
    pair.settle();
    let error = pair.db.call_error(failing);
    assert_eq!(
        (error.code(), error.message(), error.is_from_peer()),
        (ErrorCode::ScriptError, "division by zero", true)
    );
    assert!(pair.db.session.outcome(healthy).is_pending());
}

#[test]
fn a_peers_error_text_stays_text_and_an_unknown_code_is_kept_in_it() {
    let mut pair = Pair::new();
    let id = pair.call(Opening::new("work"));
    let error = Some(ErrorPart { code: "E42".into(), message: "\u{1b}[2Jgone\r".into() });
    pair.runner.forge(Frame { error, close_call: true, ..frame(id) });
    pair.settle();
    assert_eq!(pair.db.call_error(id).to_string(), "E42: \\u{1b}[2Jgone\\r (internal)");
}

#[test]
fn a_diagnostic_ends_nothing() {
    let mut pair = Pair::new();
    let id = pair.call(Opening::new("work"));
    let error = Some(ErrorPart { code: "internal".into(), message: "note".into() });
    pair.runner.forge(Frame { error: error.clone(), ..frame(id) });
    pair.runner.forge(Frame { error, ..Frame::default() });
    pair.settle();
    assert!(pair.db.session.outcome(id).is_pending() && pair.db.is_open());
}

#[test]
fn a_clean_close_before_the_input_has_ended_is_no_short_result() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..3));
    pair.runner.session.finish(id);
    pair.settle();
    assert_eq!(pair.db.call_error(id).violation(), Some(Violation::EarlyClose));
}

#[test]
fn a_close_takes_effect_only_after_the_buffers_of_its_frame() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(Data::END);
    let mut last = batch_frame(id, &rows::batch(0..50));
    (last.frame.data_schema, last.frame.close_call) = (Some(Ok(rows::schema())), true);
    pair.runner.forge(last);
    let all_but_one = pair.runner.wire.len() - 1;
    pair.db.read(&mut pair.runner.wire, all_but_one, pair.now);
    pair.db.session.handle_disconnect("cut");
    assert_eq!(pair.db.call_error(id).code(), ErrorCode::Unavailable);
}

#[test]
fn a_callback_needs_an_active_call_of_the_db() {
    let mut pair = Pair::new();
    assert_eq!(
        pair.runner.session.open(Opening::new("ask")).unwrap_err().code(),
        ErrorCode::Cancelled
    );

    let parent = pair.call(Opening::new("work"));
    let crossing = pair.runner.session.open(Opening::new("ask")).unwrap();
    pair.db.session.forget(parent);
    pair.deliver_to_db();
    pair.settle();
    assert!(pair.db.session.accept().is_none() && pair.db.is_open());
    assert_eq!(pair.runner.call_error(crossing).code(), ErrorCode::Cancelled);
}

#[test]
fn callbacks_end_with_the_dbs_last_call() {
    let mut pair = Pair::new();
    let parents = [(); 2].map(|()| pair.call(Opening::new("work")));
    let callback = pair.runner.session.open(Opening::new("ask")).unwrap();
    pair.settle();
    pair.db.session.accept().unwrap();

    pair.db.session.forget(parents[0]);
    assert!(pair.db.session.outcome(callback).is_pending());
    pair.db.session.forget(parents[1]);
    assert_eq!(pair.db.call_error(callback).code(), ErrorCode::Cancelled);
}

#[test]
fn a_small_call_overtakes_a_bulk_stream() {
    let mut pair = Pair::with(Config { target_batch_bytes: 1 << 10, ..Config::default() });
    let bulk = pair.streaming_call(rows::start(0..1));
    pair.runner.take(bulk);
    pair.settle();
    pair.db.session.send(bulk, rows::batch(1..10_000).into()).unwrap();
    pair.db.write(pair.now);

    let small = pair.db.session.open(streaming(Data { end: true, ..rows::start(0..1) })).unwrap();
    pair.forget_frames();
    pair.deliver_to_runner();
    assert_eq!(pair.db.sent[0].stream_id, small.0);
    assert!(pair.db.sent.len() > 100);
}

#[test]
fn bulk_streams_take_turns_and_the_answer_to_a_callback_goes_first() {
    let mut pair = Pair::with(Config { target_batch_bytes: 1 << 10, ..Config::default() });
    let bulk = [(); 2].map(|()| pair.streaming_call(rows::start(0..1)));
    bulk.iter().for_each(|&id| drop(pair.runner.take(id)));
    let callback =
        pair.runner.session.open(Opening { receives_data: true, ..Opening::new("query") }).unwrap();
    pair.settle();
    pair.db.session.accept().unwrap();

    bulk.iter().for_each(|&id| pair.db.session.send(id, rows::batch(1..500).into()).unwrap());
    pair.db.session.send(callback, rows::start(0..500)).unwrap();
    pair.forget_frames();
    pair.deliver_to_runner();

    let order: Vec<u64> = pair.db.sent.iter().map(|frame| frame.stream_id).collect();
    let (answers, rest) = order.split_at(order.iter().filter(|&&id| id == callback.0).count());
    assert!(answers.len() > 1 && answers.iter().all(|&id| id == callback.0));
    assert!(rest.len() > 10 && rest.windows(2).all(|turns| turns[0] != turns[1]));
}

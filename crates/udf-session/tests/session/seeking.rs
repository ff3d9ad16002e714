//! Seeks and releases.

use std::assert_matches;
use std::task::Poll;

use udf_session::{Config, Data, Demand, ErrorCode, Opening, Violation};
use udf_wire::{Frame, Payload};

use crate::pair::{Pair, assert_rows, frame, seek_frame, streaming};
use crate::rows;

#[test]
fn a_seek_after_the_end_drops_what_is_queued_and_replays() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(Data { end: true, ..rows::start(0..10) });
    pair.runner.session.seek(id, 4).unwrap();
    pair.settle();
    assert_eq!(pair.runner.take(id), (Vec::new(), false));
    assert_matches!(pair.db.session.demand(id), Poll::Ready(Ok(Demand::Replay(4))));

    pair.db
        .session
        .send(id, Data { replay_from: Some(4), end: true, ..rows::batch(4..10).into() })
        .unwrap();
    pair.settle();
    let (replayed, has_ended) = pair.runner.take(id);
    assert_rows(&replayed, 4..10);
    assert!(has_ended);
}

#[test]
fn batches_that_crossed_a_seek_are_dropped_and_their_credit_comes_back() {
    let mut pair = Pair::with(Config { window_bytes: 500, ..Config::default() });
    let id = pair.streaming_call(rows::start(0..1));
    pair.runner.take(id);
    pair.settle();
    pair.db.session.send(id, rows::batch(1..100).into()).unwrap();
    pair.runner.session.seek(id, 0).unwrap();
    pair.settle();

    pair.db.session.send(id, Data { replay_from: Some(0), ..rows::batch(0..5).into() }).unwrap();
    pair.settle();
    assert_rows(&pair.runner.take(id).0, 0..5);
}

#[test]
fn a_release_travels_with_the_next_grant() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..10));
    pair.runner.session.release(id, 7);
    pair.runner.take(id);
    pair.settle();
    assert_eq!(pair.db.session.released_before(id), 7);
}

#[test]
fn a_sender_that_cannot_replay_says_so() {
    let mut pair = Pair::new();
    let id = pair.call(Opening { serves_seeks: false, ..streaming(rows::start(0..10)) });
    pair.runner.session.seek(id, 0).unwrap();
    pair.settle();
    assert_eq!(pair.runner.call_error(id).code(), ErrorCode::SeekUnavailable);
}

#[test]
fn a_clean_close_with_a_seek_unanswered_is_a_failure() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(Data { end: true, ..rows::start(0..10) });
    pair.runner.forge(Frame { close_call: true, ..seek_frame(id, 0) });
    pair.settle();
    assert_eq!(pair.db.call_error(id).code(), ErrorCode::SeekUnavailable);
}

#[test]
fn a_second_seek_is_a_violation() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..10));
    pair.runner.forge(seek_frame(id, 1));
    pair.runner.forge(seek_frame(id, 2));
    pair.settle();
    assert_eq!(pair.db.call_error(id).violation(), Some(Violation::SecondSeek));
}

#[test]
fn a_replay_must_match_the_seek() {
    for (sought, answer) in [(None, "0"), (Some(3), "4"), (Some(3), "three")] {
        let mut pair = Pair::new();
        let id = pair.streaming_call(rows::start(0..10));
        sought.into_iter().for_each(|row| pair.runner.session.seek(id, row).unwrap());
        pair.settle();
        pair.db.forge(Frame { payloads: vec![Payload::text("replay_from", answer)], ..frame(id) });
        pair.settle();
        assert_eq!(pair.runner.call_error(id).violation(), Some(Violation::UnrequestedReplay));
    }
}

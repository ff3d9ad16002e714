//! Liveness, and the end of a connection.

use std::assert_matches;
use std::time::Duration;

use udf_session::{Config, Data, Error, ErrorCode, Opening};

use crate::pair::{End, Pair, assert_rows};
use crate::rows;

fn closes(end: &End) -> usize {
    end.sent.iter().filter(|frame| frame.close_connection).count()
}

#[test]
fn keep_alives_hold_a_connection_whose_call_takes_an_hour() {
    let mut pair = Pair::new();
    let id = pair.call(Opening::new("slow"));
    pair.wait(Duration::from_secs(3600), Pair::settle);
    assert!(pair.db.session.outcome(id).is_pending());
    for end in [&pair.db, &pair.runner] {
        assert_eq!(end.sent.iter().filter(|frame| frame.keep_alive).count(), 3600 / 5);
    }
}

#[test]
fn the_db_gives_up_on_a_silent_runner_after_thirty_seconds() {
    let mut pair = Pair::new();
    let id = pair.call(Opening::new("slow"));
    pair.wait(Duration::from_millis(29_999), Pair::deliver_to_runner);
    assert!(pair.db.is_open());
    pair.wait(Duration::from_millis(1), Pair::deliver_to_runner);
    assert_eq!(pair.db.call_error(id).code(), ErrorCode::Timeout);
    assert_eq!(pair.db.connection_error().code(), ErrorCode::Timeout);
}

#[test]
fn a_runner_that_never_greets_times_out() {
    let mut pair = Pair::ungreeted(Config::default(), Config::default());
    pair.wait(Duration::from_secs(30), |pair| while pair.db.write(pair.now) {});
    assert_eq!(pair.db.connection_error().code(), ErrorCode::Timeout);
}

#[test]
fn a_runner_bears_a_silent_db() {
    let mut pair = Pair::new();
    pair.wait(Duration::from_secs(3600), Pair::deliver_to_db);
    assert!(pair.runner.is_open());
}

#[test]
fn either_end_may_close_and_each_sends_one_close() {
    for (db_closes, runner_closes) in [(true, false), (false, true), (true, true)] {
        let mut pair = Pair::new();
        let id = pair.call(Opening::new("work"));
        for (end, does_close) in [(&mut pair.db, db_closes), (&mut pair.runner, runner_closes)] {
            if does_close {
                end.session.close(Ok(()));
                end.write(pair.now);
                assert!(end.session.ending().is_none(), "it waits for the reply");
            }
        }
        pair.settle();
        for end in [&pair.db, &pair.runner] {
            assert_matches!(end.session.ending(), Some(Ok(())));
            assert_eq!((closes(end), end.call_error(id).code()), (1, ErrorCode::Unavailable));
        }
    }
}

#[test]
fn a_close_carries_its_error_to_every_call_of_the_peer() {
    let mut pair = Pair::new();
    let id = pair.call(Opening::new("work"));
    pair.runner.session.close(Err(Error::new(ErrorCode::Internal, "out of disk")));
    pair.settle();
    assert_eq!(pair.db.call_error(id).message(), "out of disk");
    assert_eq!(pair.db.connection_error().message(), "out of disk");
}

#[test]
fn an_unanswered_close_ends_at_its_deadline() {
    let mut pair = Pair::new();
    pair.db.session.close(Ok(()));
    pair.db.session.handle_time(pair.now);
    pair.wait(Duration::from_millis(4999), |_| ());
    assert!(!pair.db.session.is_abandoned());
    pair.wait(Duration::from_millis(1), |_| ());
    assert!(pair.db.session.is_abandoned() && pair.db.session.ending().is_some());
}

#[test]
fn draining_refuses_new_calls_and_closes_after_the_open_ones() {
    let mut pair = Pair::new();
    let open = pair.streaming_call(Data::END);
    pair.runner.session.drain();
    let late = pair.db.session.open(Opening::new("late")).unwrap();
    pair.settle();
    assert_eq!(pair.db.call_error(late).code(), ErrorCode::Unavailable);
    assert!(pair.db.is_open());

    pair.runner.session.send(open, rows::start(0..5)).unwrap();
    pair.runner.session.finish(open);
    pair.settle();
    assert_matches!(pair.db.session.ending(), Some(Ok(())));
    let (output, has_ended) = pair.db.take(open);
    assert_rows(&output, 0..5);
    assert!(has_ended);
}

#[test]
fn only_a_call_that_never_left_is_marked_so() {
    let mut pair = Pair::new();
    let sent = pair.call(Opening::new("work"));
    let unsent = pair.db.session.open(Opening::new("work")).unwrap();
    pair.db.session.handle_disconnect("cut");
    assert!(!pair.db.call_error(sent).was_never_sent());
    assert!(pair.db.call_error(unsent).was_never_sent());
    assert!(pair.db.session.open(Opening::new("work")).unwrap_err().was_never_sent());
}

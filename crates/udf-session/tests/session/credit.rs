//! Flow control.

use std::time::Duration;

use udf_session::{CallId, Config, Data, Violation};
use udf_wire::{Frame, Next};

use crate::pair::{End, Pair, assert_rows, batch_frame, frame};
use crate::rows;

fn grant(id: CallId, byte_budget: u32) -> Frame {
    Frame { next: Some(Next { byte_budget, ..Next::default() }), ..frame(id) }
}

/// The rows and the cost of each batch that an end has sent.
fn batches(end: &End) -> Vec<(usize, u64)> {
    end.sent
        .iter()
        .flat_map(|frame| &frame.batch)
        .map(|header| (header.rows(), header.cost()))
        .collect()
}

#[test]
fn only_the_first_batch_goes_without_credit() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..10));
    pair.db.session.send(id, rows::batch(10..20).into()).unwrap();
    pair.settle();
    assert_eq!(batches(&pair.db).len(), 1);

    let (mut received, _) = pair.runner.take(id);
    pair.settle();
    received.extend(pair.runner.take(id).0);
    assert_rows(&received, 0..20);
}

#[test]
fn grants_add_up_and_batches_are_cut_to_fit_them() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..1));
    pair.runner.forge(grant(id, 400));
    pair.runner.forge(grant(id, 600));
    pair.deliver_to_db();
    pair.forget_frames();
    pair.db.session.send(id, rows::batch(1..1000).into()).unwrap();
    while pair.db.write(pair.now) {}

    let sent = batches(&pair.db);
    assert!((900..=1000).contains(&sent[0].1), "{sent:?}");
    assert!(sent[1..].iter().all(|&(rows, _)| rows == 1) && sent.len() <= 3, "{sent:?}");
}

#[test]
fn a_window_of_one_byte_moves_one_row_at_a_time() {
    let mut pair = Pair::with(Config { window_bytes: 1, ..Config::default() });
    let id = pair.streaming_call(rows::start(0..1));
    pair.db.session.send(id, Data { end: true, ..rows::batch(1..30).into() }).unwrap();
    let mut received = Vec::new();
    for _ in 0..30 {
        received.extend(pair.runner.take(id).0);
        pair.settle();
    }
    assert_rows(&received, 0..30);
    assert_eq!(received.len(), 30);
}

#[test]
fn the_end_needs_no_credit() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..10));
    pair.db.session.send(id, Data::END).unwrap();
    pair.deliver_to_runner();
    assert!(pair.runner.take(id).1);
}

#[test]
fn a_consumer_that_stops_stops_the_sender_within_a_window() {
    let mut pair = Pair::with(Config { window_bytes: 10_000, ..Config::default() });
    let id = pair.streaming_call(rows::start(0..1));
    pair.runner.take(id);
    pair.forget_frames();
    let mut next = 1;
    while pair.db.session.demand(id).is_ready() {
        pair.db.session.send(id, rows::batch(next..next + 50).into()).unwrap();
        pair.settle();
        next += 50;
    }
    let sent: u64 = batches(&pair.db).iter().map(|&(_, cost)| cost).sum();
    assert!((10_000..10_100).contains(&sent), "{sent}");
    assert!(next < 2000, "the sender's own queue is bounded too");
}

#[test]
fn stalled_calls_share_the_cap_and_leave_room_for_another() {
    let config = Config { max_unconsumed_bytes: 1 << 20, max_calls: 64, ..Config::default() };
    let mut pair = Pair::with(config);
    for _ in 0..64 {
        let id = pair.streaming_call(rows::start(0..1));
        pair.runner.take(id);
        pair.settle();
    }
    let grants: Vec<u32> =
        pair.runner.sent.iter().flat_map(|frame| frame.next).map(|next| next.byte_budget).collect();
    assert_eq!(grants.len(), 64);
    assert!(
        grants.iter().all(|&bytes| bytes > 0) && grants.iter().sum::<u32>() <= 1 << 19,
        "{grants:?}"
    );
}

#[test]
fn an_overrun_fails_its_call_unless_it_is_a_lone_row_on_positive_credit() {
    for (has_credit, rows, is_allowed) in [(false, 1, false), (true, 1, true), (true, 2, false)] {
        let mut pair = Pair::with(Config { window_bytes: 1, ..Config::default() });
        let id = pair.streaming_call(rows::start(0..1));
        if has_credit {
            pair.runner.take(id);
            pair.settle();
        }
        pair.db.forge(batch_frame(id, &rows::batch(1..1 + rows)));
        pair.settle();
        if is_allowed {
            assert_rows(&pair.runner.take(id).0, 1..2);
        } else {
            assert!(matches!(
                pair.runner.call_error(id).violation(),
                Some(Violation::CreditOverrun { .. })
            ));
        }
        assert!(pair.runner.is_open());
    }
}

#[test]
fn traffic_counts_rows_bytes_and_the_wait_for_credit() {
    let mut pair = Pair::new();
    let id = pair.streaming_call(rows::start(0..10));
    pair.db.session.send(id, rows::batch(10..25).into()).unwrap();
    pair.wait(Duration::from_secs(2), Pair::settle);
    pair.runner.take(id);
    pair.settle();

    let (sent, received) = (pair.db.session.traffic(id), pair.runner.session.traffic(id));
    assert_eq!(
        (sent.rows_sent, received.rows_received, sent.credit_wait),
        (25, 25, Duration::from_secs(2))
    );
    assert_eq!(sent.bytes_sent, batches(&pair.db).iter().map(|&(_, cost)| cost).sum::<u64>());
    pair.db.session.forget(id);
    assert_eq!(pair.db.session.total_traffic(), sent);
}

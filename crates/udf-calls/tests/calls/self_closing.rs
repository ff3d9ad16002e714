//! A runner that knows only the specification: it ignores `end_of_data`, and never closes a `Run`.

use futures_util::TryStreamExt;
use tokio::time::Instant;
use udf_calls::db::{Callbacks, Output};
use udf_calls::types::Shape;
use udf_calls::{CallExt, Config, Error, ErrorCode};
use udf_wire::{Batch, Frame};

use crate::support::*;

type Answer = fn(Batch) -> Option<Batch>;

/// Runs over two batches, whose end the DB learns only afterwards. Also returns the DB's close.
async fn run_against(shape: Shape, answer: Answer) -> (Result<Vec<Output>, Error>, Frame) {
    let (mut runner, client) = Peer::as_runner(Callbacks::new()).await;
    let (sender, input) = channel();
    let output = client.run(&numeric("script", shape), input).try_collect();
    let producing = async move {
        for batch in [numbers([1, 2]), numbers([3, 4, 5])] {
            sender.send(batch).unwrap();
            tokio::time::sleep(2 * Config::default().progress_timeout).await;
        }
    };
    let answering = async {
        loop {
            let received = tokio::time::timeout(Config::default().keep_alive, runner.receive());
            let Ok((frame, batch)) = received.await else {
                runner.send(Frame { keep_alive: true, ..Peer::on(0) }).await;
                continue;
            };
            if frame.close_call {
                return frame;
            }
            runner.send(Peer::credit(1)).await;
            if let Some(batch) = batch.and_then(answer) {
                runner.send_with(Peer::on(1), batch).await;
            }
        }
    };
    let (output, (), close) = tokio::join!(output, producing, answering);
    (output, close)
}

#[test]
fn the_db_closes_once_the_output_is_whole() {
    in_virtual_time(async {
        for shape in [Shape::SCALAR_RETURNS, Shape::SCALAR_EMITS, Shape::SET_EMITS] {
            let (output, close) = run_against(shape, Some).await;
            assert_eq!(results(&output.unwrap()), [1, 2, 3, 4, 5], "{shape:?}");
            assert!(close.error.is_none());
        }
        let last_of_group =
            |batch: Batch| batch.ends_group.then(|| batch.slice(batch.rows() - 1, 1));
        let (output, close) = run_against(Shape::SET_RETURNS, last_of_group).await;
        assert_eq!(results(&output.unwrap()), [5]);
        assert!(close.error.is_none());
    });
}

#[test]
fn output_that_never_shows_its_end_fails_at_the_deadline() {
    in_virtual_time(async {
        let unmarked = |batch| Some(Batch { ends_group: false, ..batch });
        let marked_too_early =
            |batch: Batch| (!batch.ends_group).then_some(Batch { ends_group: true, ..batch });
        let cases: [(Shape, Answer); 4] = [
            (Shape::SCALAR_RETURNS, |_| None),
            (Shape::SCALAR_EMITS, unmarked),
            (Shape::SCALAR_EMITS, marked_too_early),
            (Shape::SET_EMITS, unmarked),
        ];
        for (shape, answer) in cases {
            let start = Instant::now();
            let (output, close) = run_against(shape, answer).await;
            assert_fails(output, ErrorCode::Timeout, "neither sent output nor closed");
            assert_eq!(close.error.unwrap().code, "timeout");
            assert_eq!(start.elapsed().as_secs(), 5 * Config::default().progress_timeout.as_secs());
        }
    });
}

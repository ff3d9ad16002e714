//! What calls look like on the wire.

use tokio::join;
use udf_calls::calls::VirtualSchemaAdapter;
use udf_calls::db::Callbacks;
use udf_calls::types::Shape;
use udf_calls::{ErrorCode, Ids, Router, Rows};
use udf_wire::{Frame, Payload};

use crate::support::*;

fn names(frame: &Frame) -> Vec<&str> {
    let mut names: Vec<&str> = frame.payloads.iter().map(|payload| &*payload.name).collect();
    names.sort_unstable();
    names
}

#[test]
fn the_db_sends_a_one_batch_run_in_one_frame_and_its_metadata_once() {
    in_virtual_time(async {
        let (mut runner, client) = Peer::as_runner(Callbacks::new()).await;
        let metadata = numeric("echo", Shape::SCALAR_RETURNS);
        let first =
            ["call_metadata", "column_metadata", "end_of_data", "script_name", "script_source"];
        for payloads in [&first[..], &["end_of_data"]] {
            let (output, ()) = join!(run(&client, &metadata, [numbers([4, 5])]), async {
                let (frame, batch) = runner.receive().await;
                assert_eq!(frame.open_call.as_deref(), Some("Run"));
                assert_eq!(names(&frame), payloads);
                assert!(frame.next.is_some() && batch.as_ref().unwrap().ends_group);
                let close = Frame { close_call: true, ..Peer::on(frame.stream_id) };
                runner.send_with(close, batch.unwrap()).await;
            });
            assert_eq!(results(&output.unwrap()), [4, 5]);
        }
        assert_waits(runner.receive()).await;
    });
}

#[test]
fn the_runner_answers_a_one_batch_run_in_one_frame() {
    everywhere(|_| async {
        let mut db = Peer::as_db(scripts::router());
        let shapes = [Shape::SCALAR_RETURNS, Shape::SCALAR_EMITS, Shape::SET_EMITS];
        for (stream_id, shape) in (1..200).step_by(2).zip(shapes.into_iter().cycle()) {
            let mut payloads = Peer::payloads_of(&numeric("echo", shape));
            payloads.push(Payload::text("end_of_data", ""));
            let (group_ids, row_ids) = (Ids::constant(9, 2), Ids::range(70, 2));
            let rows = Rows { columns: numbers([4, 5]), group_ids, row_ids, ends_group: false };
            db.send_with(Peer::opening(stream_id, "Run", payloads), rows.clone()).await;

            let (frame, batch) = db.receive().await;
            assert!(frame.stream_id == stream_id && frame.close_call && frame.error.is_none());
            let batch = batch.unwrap();
            assert_eq!(numbers_in(&batch.columns), [4, 5]);
            assert_eq!(
                (batch.group_ids, batch.row_ids),
                (Some(rows.group_ids), Some(rows.row_ids))
            );
        }
    });
}

#[test]
fn a_clean_close_before_the_end_of_the_input_is_no_result() {
    in_virtual_time(async {
        let (mut runner, client) = Peer::as_runner(Callbacks::new()).await;
        let metadata = numeric("echo", Shape::SCALAR_EMITS);
        let (output, ()) = join!(run(&client, &metadata, [numbers([1]), numbers([2])]), async {
            runner.receive().await;
            runner.send(Frame { close_call: true, ..Peer::on(1) }).await;
        });
        assert_fails(output, ErrorCode::ProtocolViolation, "before its input had ended");
    });
}

async fn open_adapter_call_without_its_request() -> Peer {
    let adapter = async |call: VirtualSchemaAdapter, _| Ok(call.virtual_schema_request + "!");
    let mut db = Peer::as_db(Router::new().route(adapter));
    let metadata = Peer::payloads_of(&numeric("adapter", Shape::SCALAR_RETURNS));
    db.send(Peer::opening(1, "virtual_schema_adapter", metadata)).await;
    assert_waits(db.receive()).await;
    db
}

#[test]
fn a_request_may_come_after_its_opening_frame() {
    in_virtual_time(async {
        let mut db = open_adapter_call_without_its_request().await;
        for (name, text) in [("unknown", "ignored"), ("virtual_schema_request", "late")] {
            assert_waits(db.receive()).await;
            db.send(Frame { payloads: vec![Payload::text(name, text)], ..Peer::on(1) }).await;
        }
        let reply = db.receive_close().await;
        assert_eq!(reply.payloads, [Payload::text("virtual_schema_result", "late!")]);
    });
}

#[test]
fn a_request_that_never_comes_fails_its_call() {
    in_virtual_time(async {
        let error =
            open_adapter_call_without_its_request().await.receive_close().await.error.unwrap();
        assert_eq!(error.code, "invalid_payload");
        assert!(error.message.contains("virtual_schema_request is missing"));
    });
}

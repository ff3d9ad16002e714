//! How both ends check a `Run`'s input.

use std::sync::Arc;

use arrow_array::{Int32Array, RecordBatch};
use udf_calls::db::Input;
use udf_calls::runner::RunCall;
use udf_calls::types::Shape;
use udf_calls::{ErrorCode, Ids, Metadata, Router, Rows};
use udf_wire::{Frame, Payload};

use crate::support::*;

#[test]
fn the_db_converts_its_input_and_refuses_what_does_not_fit() {
    in_virtual_time(async {
        let client = Link::Stream.connect(scripts::router()).await;
        let metadata = numeric("echo", Shape::SCALAR_RETURNS);
        let convertible = [column(Arc::new(Int32Array::from(vec![1]))), texts(["2"])];
        assert_eq!(results(&run(&client, &metadata, convertible).await.unwrap()), [1, 2]);

        let output = run(&client, &metadata, [numbers([1]), texts(["two"])]).await;
        assert_fails(output, ErrorCode::InvalidData, "the script's input");
    });
}

#[test]
fn groups_and_pass_through_columns_must_fit_their_batch() {
    in_virtual_time(async {
        let two = || Input::from(numbers([1, 2]));
        let (scalar, set) = (Shape::SCALAR_EMITS, Shape::SET_EMITS);
        let cases = [
            (scalar, vec![two().group_starts(vec![1])], "has no groups"),
            (scalar, vec![two().pass_through(numbers([1]))], "one row for each row"),
            (scalar, vec![two(), two().pass_through(numbers([1, 2]))], "or none has"),
            (set, vec![two().pass_through(numbers([1, 2]))], "no pass-through"),
            (set, vec![two().group_starts(vec![1, 1])], "must rise"),
            (set, vec![two().group_starts(vec![0, 2])], "within the batch"),
            (
                set,
                vec![two().group_starts(vec![1]).group_keys(numbers([1]))],
                "one row for each group",
            ),
            (set, vec![two().group_keys(numbers([1])).ending_group(), two()], "or none has"),
        ];
        for (shape, input, words) in cases {
            let output = run(&scripts::router(), &numeric("echo", shape), input).await;
            assert_fails(output, ErrorCode::Internal, words);
        }
    });
}

/// Reports the size of each batch of input, and whether it ends its group.
fn measuring() -> Router {
    Router::new().on_run(async |RunCall { mut input, mut output, .. }| {
        while let Some(rows) = input.next().await? {
            assert!(texts_in(&rows.columns).iter().all(|text| text.len() == 2000));
            let columns = numbers([rows.len() as u32, rows.ends_group.into()]);
            let ids = Ids::constant(0, 2);
            let report = Rows { columns, group_ids: ids.clone(), row_ids: ids, ends_group: false };
            output.send(report).await?;
        }
        Ok(())
    })
}

#[track_caller]
fn assert_pieces_of_20_000_rows(report: &[u32]) {
    let (sizes, ends): (Vec<u32>, Vec<u32>) =
        report.chunks(2).map(|pair| (pair[0], pair[1])).unzip();
    assert!(sizes.iter().sum::<u32>() == 20_000 && sizes.iter().all(|&rows| rows < 5000));
    assert_eq!(ends.iter().position(|&ends| ends == 1), Some(ends.len() - 1));
}

async fn send_run(db: &mut Peer, metadata: &Metadata, columns: RecordBatch) {
    let mut payloads = Peer::payloads_of(metadata);
    payloads.push(Payload::text("end_of_data", ""));
    let len = columns.num_rows();
    let (group_ids, row_ids) = (Ids::constant(0, len), Ids::range(0, len));
    let rows = Rows { columns, group_ids, row_ids, ends_group: false };
    db.send_with(Peer::opening(1, "Run", payloads), rows).await;
}

#[test]
fn padding_does_not_blow_up_a_batch_of_input_at_either_end() {
    in_virtual_time(async {
        let metadata = declare("script", Shape::SET_EMITS, "x CHAR(2000)", "y DOUBLE");
        let output = run(&measuring(), &metadata, [texts(vec!["a"; 20_000])]).await.unwrap();
        assert_pieces_of_20_000_rows(&results(&output));

        let (mut db, mut report) = (Peer::as_db(measuring()), Vec::new());
        send_run(&mut db, &metadata, texts(vec!["a"; 20_000])).await;
        loop {
            let (frame, batch) = db.receive().await;
            report.extend(batch.iter().flat_map(|batch| numbers_in(&batch.columns)));
            if frame.close_call {
                break assert_pieces_of_20_000_rows(&report);
            }
        }
    });
}

#[test]
fn bad_input_fails_the_call_even_if_its_handler_ignores_the_error() {
    in_virtual_time(async {
        let metadata = declare("script", Shape::SCALAR_EMITS, "x VARCHAR(2)", "y DOUBLE");
        for columns in [texts(["abc"]), numbers([1])] {
            let mut db = Peer::as_db(Router::new().on_run(async |mut call: RunCall| {
                while let Ok(Some(_)) = call.input.next().await {}
                Ok(())
            }));
            send_run(&mut db, &metadata, columns).await;
            let Frame { error, .. } = db.receive_close().await;
            assert_eq!(error.unwrap().code, "invalid_data");
        }
    });
}

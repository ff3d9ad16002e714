//! What the DB keeps of its input, in memory, on disk, and past both caps.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch, StringViewArray};
use arrow_select::concat::concat_batches;
use futures_util::TryStreamExt;
use udf_calls::db::{Callbacks, Input, Output, Retention};
use udf_calls::runner::RunCall;
use udf_calls::types::Shape;
use udf_calls::{CallExt, Error, ErrorCode, Router};

use crate::seeking::rereading;
use crate::support::*;

const ROWS: u32 = 40_000;

/// Echoes its input only once it has all of it.
fn hoarding() -> Router {
    Router::new().on_run(async |RunCall { mut input, mut output, .. }| {
        input.release(u64::MAX);
        let mut all = Vec::new();
        while let Some(rows) = input.next().await? {
            all.push(rows);
        }
        for rows in all {
            output.send(rows).await?;
        }
        Ok(())
    })
}

fn rows_in_groups_of(size: u32) -> Vec<(u32, u32)> {
    (0..ROWS).map(|row| (row / size, row)).collect()
}

/// Less memory than all rows need.
fn capped(disk_bytes: u64) -> Retention {
    Retention { memory_bytes: 200_000, disk_bytes, folder: None }
}

/// A call that goes to disk fails with this, which shows whether it does.
fn without_a_folder() -> Retention {
    Retention {
        folder: Some(tempfile::tempdir().unwrap().path().join("absent")),
        ..capped(1 << 30)
    }
}

async fn run_keeping(
    retention: Retention,
    script: Router,
    shape: Shape,
    input: Vec<Input>,
) -> Result<Vec<Output>, Error> {
    let client = Link::Socket.connect_with(narrow(), script, Callbacks::new()).await;
    let output = client.run(&numeric("echo", shape), feed(input));
    output.with_retention(&retention).try_collect().await
}

#[tokio::test]
async fn pass_through_columns_and_group_keys_wait_on_disk_up_to_the_cap() {
    let rows = rows_in_groups_of(2);
    let cases = [
        (Shape::SCALAR_RETURNS, passing_through(&rows, 333)),
        (Shape::SET_EMITS, grouped(&rows, 333)),
    ];
    for (shape, input) in cases {
        let keeping = |retention| run_keeping(retention, hoarding(), shape, input.clone());
        assert_eq!(labelled(&keeping(capped(1 << 20)).await.unwrap()), rows);
        assert_fails(keeping(without_a_folder()).await, ErrorCode::Internal, "temporary file");
        assert_fails(keeping(capped(20_000)).await, ErrorCode::LimitExceeded, "20000 bytes");
    }
}

#[tokio::test]
async fn pass_through_columns_keep_their_types_on_disk() {
    let words =
        ["a word that is too long to be inline", "b", "a word that is too long to be inline"];
    let labels = RecordBatch::try_from_iter([
        ("view", Arc::new(StringViewArray::from_iter_values(words)) as ArrayRef),
        ("dictionary", Arc::new(DictionaryArray::<Int8Type>::from_iter(words))),
    ]);
    let labels = labels.unwrap();
    let input = [0..1, 1..3].map(|rows| {
        Input::from(numbers(rows.clone()))
            .pass_through(labels.slice(rows.start as usize, rows.len()))
    });
    let retention = Retention { memory_bytes: 0, ..Retention::default() };
    let output =
        run_keeping(retention, hoarding(), Shape::SCALAR_RETURNS, input.into()).await.unwrap();
    let returned = output.iter().map(|output| output.pass_through.as_ref().unwrap());
    assert_eq!(concat_batches(&labels.schema(), returned).unwrap(), labels);
}

#[tokio::test]
async fn input_that_is_answered_or_released_is_not_kept() {
    // The memory holds the rows that are on their way, and a third of them all.
    const MANY: u32 = 300_000;
    let retention = Retention { memory_bytes: 2_000_000, ..without_a_folder() };
    let rows = |size| (0..MANY).map(|row| (row / size, row)).collect::<Vec<_>>();
    let cases = [
        (scripts::router(), Shape::SCALAR_RETURNS, passing_through(&rows(1), 100)),
        (scripts::router(), Shape::SET_EMITS, grouped(&rows(10), 100)),
        (hoarding(), Shape::SET_EMITS, grouped(&rows(MANY), 100)),
    ];
    for (script, shape, input) in cases {
        let output = run_keeping(retention.clone(), script, shape, input).await.unwrap();
        assert!(results(&output).into_iter().eq(0..MANY));
    }
}

#[tokio::test]
async fn past_the_caps_only_a_script_that_seeks_fails() {
    let input = grouped(&rows_in_groups_of(ROWS), 333);
    let keeping = |retention, script, shape| run_keeping(retention, script, shape, input.clone());
    let output = keeping(without_a_folder(), rereading(), Shape::SET_RETURNS).await;
    assert_fails(output, ErrorCode::Internal, "temporary file");
    let output = keeping(capped(20_000), rereading(), Shape::SET_RETURNS).await;
    assert_fails(output, ErrorCode::SeekUnavailable, "too far back");

    let output = keeping(capped(20_000), scripts::router(), Shape::SET_EMITS).await.unwrap();
    assert!(results(&output).into_iter().eq(0..ROWS));
}

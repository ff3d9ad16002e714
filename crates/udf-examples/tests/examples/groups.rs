//! SET scripts, wherever batches cut their groups.

use std::iter::repeat_n;

use arrow_array::Float64Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use futures_util::TryStreamExt;
use udf_calls::ErrorCode;
use udf_calls::db::{Input, Retention};

use crate::support::*;

const SHARE: &str = "SET share(x DOUBLE) EMITS (x DOUBLE, share DOUBLE)";
const NUMBERED: &str = "SET numbered(x INT, ask_at INT) EMITS (x INT, size INT)";

/// Checks the output for groups keyed 0, 1, ..., at every batch size, with their ends marked and not.
async fn check(db: &Db, declaration: &str, groups: &[&[&str]], due: &[&str]) {
    let script = declare(declaration);
    let rows = groups.concat();
    let keys: Vec<_> =
        groups.iter().zip(0..).flat_map(|(group, key)| repeat_n(key, group.len())).collect();
    let starts_group = |row: usize| row == 0 || keys.get(row) != keys.get(row - 1);
    for (size, marks_ends) in (1..=rows.len()).flat_map(|size| [(size, false), (size, true)]) {
        let input = rows.chunks(size).zip((0..).step_by(size)).map(|(rows, first)| {
            let starts: Vec<_> = (0..rows.len()).filter(|row| starts_group(first + row)).collect();
            let input = Input::from(table(script.input(), rows))
                .group_keys(integers(starts.iter().map(|row| keys[first + row])))
                .group_starts(starts);
            if marks_ends && starts_group(first + rows.len()) {
                input.ending_group()
            } else {
                input
            }
        });
        assert_eq!(
            db.collect(&script, input.collect::<Vec<_>>()).await.unwrap(),
            due,
            "batches of {size}"
        );
    }
}

#[tokio::test]
async fn an_aggregate_gives_a_row_for_each_group() {
    let most = "999999999999999999";
    let groups: &[&[&str]] = &[&["1", "NULL", "2"], &["NULL"], &[most, most], &["-4"]];
    check(&Db::start().await, TOTAL, groups, &["0|3", "1|NULL", "2|1999999999999999998", "3|-4"])
        .await;
}

#[tokio::test]
async fn unread_rows_are_skipped() {
    let groups: &[&[&str]] = &[&["NULL", "1", "2", "3"], &["NULL"], &["4", "5"]];
    check(&Db::start().await, "SET first(x INT) RETURNS INT", groups, &["0|1", "1|NULL", "2|4"])
        .await;
}

#[tokio::test]
async fn reset_replays_the_group() {
    let groups: &[&[&str]] = &[&["1", "NULL", "3"], &["5"], &["-1", "1"], &["2", "2", "4"]];
    let due = [
        "0|1.0|0.25",
        "0|NULL|NULL",
        "0|3.0|0.75",
        "1|5.0|1.0",
        "2|-1.0|NULL",
        "2|1.0|NULL",
        "3|2.0|0.25",
        "3|2.0|0.25",
        "3|4.0|0.5",
    ];
    check(&Db::start().await, SHARE, groups, &due).await;
}

#[tokio::test]
async fn size_leaves_the_cursor_where_it_is() {
    let groups: &[&[&str]] =
        &[&["1|1", "NULL|1", "2|1"], &["3|3", "4|3", "5|3", "6|3"], &["7|2", "8|2"]];
    let due = ["0|1|3", "0|2|3", "1|3|NULL", "1|4|NULL", "1|5|4", "1|6|4", "2|7|NULL", "2|8|2"];
    check(&Db::start().await, NUMBERED, groups, &due).await;
}

#[tokio::test]
async fn rewinding_must_be_declared() {
    let outcome = Db::start().await.run("SET undeclared_reset(x INT) RETURNS BOOL", &["1"]).await;
    assert_fails(outcome, ErrorCode::ScriptError, "#[set(rewinds)]");
}

const BATCH_ROWS: usize = 1 << 16;

/// Groups of ones, each of so many batches. All but the first begin within a batch.
fn ones(batches: &[usize]) -> Vec<Input> {
    let ones = Input::from(batch(Float64Array::from_value(1.0, BATCH_ROWS)));
    let group = |(index, &batches)| {
        let first = ones.clone().group_starts(vec![if index == 0 { 0 } else { BATCH_ROWS / 2 }]);
        [first].into_iter().chain(repeat_n(ones.clone(), batches - 1))
    };
    batches.iter().enumerate().flat_map(group).collect()
}

/// The sizes of the groups, as their shares tell them.
async fn sizes_by_share(
    db: &Db,
    input: Vec<Input>,
    retention: &Retention,
) -> Result<Vec<usize>, udf_calls::Error> {
    let mut output = db.stream(&declare(SHARE), input).with_retention(retention);
    let mut runs: Vec<(f64, usize)> = Vec::new();
    while let Some(output) = output.try_next().await? {
        for run in output.columns.column(1).as_primitive::<Float64Type>().values().chunk_by(f64::eq)
        {
            match runs.last_mut().filter(|(share, _)| *share == run[0]) {
                Some((_, rows)) => *rows += run.len(),
                None => runs.push((run[0], run.len())),
            }
        }
    }
    assert!(runs.iter().all(|&(share, rows)| share == 1.0 / rows as f64), "{runs:?}");
    Ok(runs.into_iter().map(|(_, rows)| rows).collect())
}

#[tokio::test]
async fn large_groups_are_replayed_by_the_db_and_small_ones_are_not() {
    let db = Db::start().await;
    let half = BATCH_ROWS / 2;
    let sizes = sizes_by_share(&db, ones(&[2, 4]), &Retention::default()).await.unwrap();
    assert_eq!(sizes, [5 * half, 7 * half]);
    assert_eq!(db.client.traffic().rows_sent, 6 * BATCH_ROWS as u64);

    let on_disk = Retention { memory_bytes: 1 << 20, ..Retention::default() };
    let sizes = sizes_by_share(&db, ones(&[1, 20, 21]), &on_disk).await.unwrap();
    assert_eq!(sizes, [3 * half, 40 * half, 41 * half]);
    assert!(db.client.traffic().rows_sent >= (6 + 2 * 40) * BATCH_ROWS as u64);
}

#[tokio::test]
async fn a_group_that_the_db_cannot_keep_fails_its_call() {
    let scant = Retention { memory_bytes: 1 << 20, disk_bytes: 0, folder: None };
    let error = sizes_by_share(&Db::start().await, ones(&[20]), &scant).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::SeekUnavailable, "{error}");
}

#[tokio::test]
async fn the_db_keeps_only_what_the_script_may_rewind_to() {
    let (db, folder) = (Db::start().await, tempfile::tempdir().unwrap());
    let no_disk = Retention { folder: Some(folder.path().join("missing")), ..Retention::default() };
    let row = Input::from(batch(arrow_array::StringArray::from(vec!["x".repeat(1 << 20)])));
    let count_results = |declaration, group_size: usize| {
        let starts = |at: usize| at.is_multiple_of(group_size).then_some(0).into_iter().collect();
        let input: Vec<_> = (0..48).map(|at| row.clone().group_starts(starts(at))).collect();
        let output = db.stream(&declare(declaration), input).with_retention(&no_disk);
        output.try_fold(0, async |rows, output| Ok(rows + output.columns.num_rows()))
    };
    assert_eq!(count_results("SET characters(text CLOB) RETURNS INT", 48).await.unwrap(), 1);
    let rewinding = "SET size_and_last(text CLOB) EMITS (size INT, last INT)";
    assert_eq!(count_results(rewinding, 2).await.unwrap(), 24);
    assert!(count_results(rewinding, 48).await.is_err());
}

#[tokio::test]
async fn the_size_of_a_huge_group_takes_no_memory() {
    let (db, script) = (
        Db::start().await,
        declare("SET size_and_last(text VARCHAR(2000000)) EMITS (size INT, last INT)"),
    );
    let rows = (1..=120)
        .map(|row| batch(arrow_array::StringArray::from(vec!["x".repeat(1_000_000 + row)])));
    assert_eq!(db.collect(&script, rows).await.unwrap(), ["120|1000120"]);
    assert!(db.peak_memory() < 80, "{} MiB", db.peak_memory());
}

//! Faults that other UDF systems have shipped.

use std::iter::repeat_n;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal64Type;
use arrow_array::{Date32Array, Float32Array, StringArray};
use futures_util::TryStreamExt;
use udf_calls::db::{Callbacks, Input, Output};
use udf_calls::{Config, ErrorCode};

use crate::support::*;

const ECHO_TEXT: &str = "SCALAR echo(x VARCHAR(2000000)) EMITS (x VARCHAR(2000000))";
const SERIES: &str = "SCALAR series(count INT) EMITS (n INT)";

async fn texts(db: &Db, declaration: &str, input: Input) -> (usize, Vec<String>) {
    let output: Vec<Output> =
        db.stream(&declare(declaration), [input]).try_collect().await.unwrap();
    let cells = output.iter().flat_map(|output| output.columns.column(0).as_string::<i32>());
    (output.len(), cells.map(|cell| cell.unwrap().to_owned()).collect())
}

#[tokio::test]
async fn large_values_stay_with_their_rows() {
    let sent: Vec<_> = (0..10_000).map(|row| format!("{row:08}").repeat(512)).collect();
    let (_, received) =
        texts(&Db::start().await, ECHO_TEXT, batch(StringArray::from(sent.clone())).into()).await;
    assert!(received == sent);
}

#[tokio::test]
async fn pieces_of_a_split_batch_differ() {
    let db = Db::start().await;
    let repeat = "SCALAR repeat(text CHAR, times INT) RETURNS VARCHAR(2000000)";
    let lengths = 100_000..=100_100;
    let requests: Vec<_> = lengths.clone().map(|length| format!("x|{length}")).collect();
    let requests =
        table(declare(repeat).input(), &requests.iter().map(String::as_str).collect::<Vec<_>>());
    let strings =
        batch(StringArray::from_iter_values(lengths.clone().map(|length| "x".repeat(length))));
    for (declaration, input) in [(repeat, requests), (ECHO_TEXT, strings)] {
        let (batches, received) = texts(&db, declaration, input.into()).await;
        assert!(batches > 1);
        assert!(received.iter().map(String::len).eq(lengths.clone()));
    }
}

#[tokio::test]
async fn narrow_floats_keep_their_values() {
    let db = Db::start().await;
    assert_eq!(db.rows("SCALAR halves() EMITS (x DOUBLE)", &[""]).await, ["1.0", "0.5"]);
    let echo = declare("SCALAR echo(x DOUBLE) EMITS (x DOUBLE)");
    assert_eq!(
        db.collect(&echo, [batch(Float32Array::from(vec![1.0, 0.5]))]).await.unwrap(),
        ["1.0", "0.5"]
    );
}

#[tokio::test]
async fn integers_beside_a_null_stay_exact() {
    let (db, rows) = (Db::start().await, ["9007199254740993", "NULL"]);
    assert_eq!(db.rows("SCALAR echo(x INT) EMITS (x INT)", &rows).await, rows);
    assert_eq!(db.rows("SCALAR positives(x INT) EMITS (x INT)", &rows).await, rows[..1]);
    assert_eq!(db.rows(TOTAL, &rows).await, rows[..1]);
}

#[tokio::test]
async fn a_short_char_result_is_padded() {
    let padded = Db::start()
        .await
        .rows("SCALAR repeat(text CHAR(3), times INT) RETURNS CHAR(17)", &["abc|3"])
        .await;
    assert_eq!(padded, ["abcabcabc        "]);
}

#[tokio::test]
async fn a_script_without_arguments_sees_each_row() {
    let emitted = Db::start().await.rows("SCALAR twice() EMITS (n INT)", &["", "", ""]).await;
    assert_eq!(emitted, ["1", "2", "1", "2", "1", "2"]);
}

#[tokio::test]
async fn returning_nothing_gives_nulls() {
    assert_eq!(
        Db::start().await.rows("SCALAR nothing(x INT) RETURNS INT", &["1", "2", "3"]).await,
        ["NULL"; 3]
    );
}

/// The number of batches and of rows, which must count up from one.
async fn count_series(db: &Db, count: i64) -> (usize, i64) {
    let counting = db.stream(&declare(SERIES), [integers([count])]).try_fold(
        (0, 0),
        async |(batches, rows), output| {
            let numbers = output.columns.column(0).as_primitive::<Decimal64Type>().values();
            assert_eq!(
                [numbers[0], numbers[numbers.len() - 1]],
                [rows + 1, rows + numbers.len() as i64]
            );
            Ok((batches + 1, rows + numbers.len() as i64))
        },
    );
    counting.await.unwrap()
}

#[tokio::test]
async fn single_emits_share_batches() {
    let (batches, rows) = count_series(&Db::start().await, 1_000_000).await;
    assert_eq!(rows, 1_000_000);
    assert!(batches <= 40, "{batches} batches");
}

#[tokio::test]
async fn the_output_of_one_row_is_not_buffered() {
    let db = Db::start().await;
    assert_eq!(count_series(&db, 50_000_000).await.1, 50_000_000);
    assert!(db.peak_memory() < 100, "{} MiB", db.peak_memory());
}

#[tokio::test]
async fn tiny_groups_share_batches() {
    let (db, script) = (Db::start().await, declare(TOTAL));
    let input = Input::from(integers(0..50_000)).group_starts((0..50_000).collect());
    let output: Vec<_> = db.stream(&script, [input]).try_collect().await.unwrap();
    assert!(output.len() <= 10, "{} batches", output.len());
    assert!(
        output
            .iter()
            .flat_map(|output| lines(&script, output))
            .eq((0..50_000).map(|x| x.to_string()))
    );
}

#[tokio::test]
async fn pass_through_columns_line_up() {
    let input = Input::from(integers([0, 1, 3])).pass_through(integers([1, 2, 3]));
    assert_eq!(
        Db::start().await.collect(&declare(SERIES), [input]).await.unwrap(),
        ["2|1", "3|1", "3|2", "3|3"]
    );
}

#[tokio::test]
async fn a_result_is_never_coerced() {
    let db = Db::start().await;
    for script in ["echo", "positives"] {
        let outcome = db
            .run(&format!("SCALAR {script}(x INT) EMITS (narrow DECIMAL(9,0))"), &["2147483648"])
            .await;
        assert_fails(
            outcome,
            ErrorCode::InvalidData,
            r#"column "narrow" (DECIMAL(9,0)): 2147483648 is out of range"#,
        );
    }
    let outcome = db.run("SET total(x INT) RETURNS DECIMAL(9,0)", &["2147483648"]).await;
    assert_fails(outcome, ErrorCode::InvalidData, "(DECIMAL(9,0)): 2147483648 is out of range");
}

#[tokio::test]
async fn dates_out_of_range_are_errors() {
    let db = Db::start().await;
    let echo = declare("SCALAR echo(day DATE) EMITS (day DATE)");
    let outcome = db.collect(&echo, [batch(Date32Array::from(vec![i32::MAX]))]).await;
    assert_fails(outcome, ErrorCode::InvalidData, "outside the years 0001 to 9999");
    let outcome =
        db.run("SCALAR add_days(day DATE, days INT) RETURNS DATE", &["9999-12-31|1"]).await;
    assert_fails(outcome, ErrorCode::InvalidData, "outside the years 0001 to 9999");
}

#[tokio::test]
async fn a_group_may_outgrow_string_offsets() {
    let script = declare("SET characters(text VARCHAR(2000000)) RETURNS INT");
    let ten = batch(StringArray::from_iter_values(repeat_n("x".repeat(2_000_000), 10)));
    assert_eq!(
        Db::start().await.collect(&script, repeat_n(ten, 110)).await.unwrap(),
        ["2200000000"]
    );
}

#[tokio::test]
async fn long_results_of_one_batch_are_not_buffered() {
    let (db, script) = (
        Db::start().await,
        declare("SCALAR repeat(text CHAR, times INT) RETURNS VARCHAR(2000000)"),
    );
    let output = db.stream(&script, [table(script.input(), &["x|2000000"; 100])]);
    let bytes = output.try_fold(0, async |bytes, output| {
        Ok(bytes
            + output
                .columns
                .column(0)
                .as_string::<i32>()
                .iter()
                .flatten()
                .map(str::len)
                .sum::<usize>())
    });
    assert_eq!(bytes.await.unwrap(), 200_000_000);
    assert!(db.peak_memory() < 100, "{} MiB", db.peak_memory());
}

#[tokio::test]
async fn busy_user_code_does_not_look_dead() {
    let config = Config { silence_timeout: Duration::from_secs(2), ..Config::default() };
    let db = Db::start_with("lively", config, Callbacks::new()).await;
    assert_eq!(db.rows("SCALAR sleep(seconds DOUBLE) RETURNS DOUBLE", &["3"]).await, ["3.0"]);
}

//! SCALAR scripts, and how scripts bind to a call.

use arrow_array::Int64Array;
use futures_util::{StreamExt, TryStreamExt, stream};
use udf_calls::db::Input;
use udf_calls::{CallExt, Config, Error, ErrorCode};
use udf_host::RunnerCommand;

use crate::support::*;

#[tokio::test]
async fn the_example_program_serves_over_the_socket_and_the_ring() {
    let runner = RunnerCommand::new(env!("CARGO_BIN_EXE_udf-examples")).spawn().await.unwrap();
    let mut db = Db { client: runner.connect(Config::default()).await.unwrap(), runner };
    for ring in [true, false] {
        let config = Config { ring, ..Config::default() };
        db.client = db.runner.connect(config).await.unwrap();
        assert_eq!(db.rows(ADD, &["1|2.5", "NULL|1", "1|NULL"]).await, ["3.5", "NULL", "NULL"]);
        assert_eq!(db.client.uses_ring(), ring);
    }
}

#[tokio::test]
async fn names_match_as_identifiers() {
    let db = Db::start().await;
    assert_eq!(db.rows(&ADD.to_uppercase(), &["1|2"]).await, ["3.0"]);
    assert_fails(
        db.run("SCALAR nobody(x INT) RETURNS INT", &["1"]).await,
        ErrorCode::UnknownScript,
        "nobody",
    );
}

#[tokio::test]
async fn an_option_sees_null() {
    let coalesce = "SCALAR coalesce(a CHAR, b CHAR) RETURNS CHAR";
    assert_eq!(
        Db::start().await.rows(coalesce, &["a|b", "NULL|b", "a|NULL"]).await,
        ["a", "b", "NULL"]
    );
}

#[tokio::test]
async fn emitted_rows_keep_their_origin_across_batches() {
    let script = declare("SCALAR split_words(text VARCHAR(99)) EMITS (word VARCHAR(9))");
    let input = [(["a b", "NULL"], [1, 2]), (["  ", " c\td "], [3, 4])]
        .map(|(texts, ids)| Input::from(table(script.input(), &texts)).pass_through(integers(ids)));
    assert_eq!(
        Db::start().await.collect(&script, input).await.unwrap(),
        ["1|a", "1|b", "4|c", "4|d"]
    );
}

#[tokio::test]
async fn an_iterator_or_its_items_may_fail() {
    let (db, parse) =
        (Db::start().await, "SCALAR parse_all(text VARCHAR(9)) EMITS (position INT, number INT)");
    assert_eq!(db.rows(parse, &["=7,-8"]).await, ["0|7", "1|-8"]);
    assert_fails(
        db.run(parse, &["7"]).await,
        ErrorCode::ScriptError,
        "parse_all: a list begins with =",
    );
    assert_fails(db.run(parse, &["=7,x"]).await, ErrorCode::ScriptError, "invalid digit");
}

#[tokio::test]
async fn state_lasts_for_one_call() {
    let (db, script) = (Db::start().await, declare("SCALAR occurrence(word CHAR) RETURNS INT"));
    for _ in 0..2 {
        let input = [["a", "b"], ["a", "a"]].map(|words| table(script.input(), &words));
        assert_eq!(db.collect(&script, input).await.unwrap(), ["1", "1", "2", "3"]);
    }
}

#[tokio::test]
async fn a_script_cannot_end_with_a_short_result() {
    let db = Db::start().await;
    assert_fails(
        db.run("SCALAR careless(x INT) EMITS (x INT, half INT)", &["2", "3"]).await,
        ErrorCode::ScriptError,
        "odd",
    );
    assert_fails(
        db.run("SCALAR lazy(x INT) EMITS (x INT)", &["1"]).await,
        ErrorCode::ScriptError,
        "before the end",
    );
    assert_fails(
        db.run("SCALAR short(x INT) RETURNS INT", &["1", "2"]).await,
        ErrorCode::ScriptError,
        "1 rows where 2",
    );
}

#[tokio::test]
async fn batch_functions_take_and_give_arrays() {
    let db = Db::start().await;
    assert_eq!(
        db.rows("SCALAR scaled(x DECIMAL(3,2)) RETURNS INT", &["1.5", "NULL"]).await,
        ["15", "NULL"]
    );
    assert_eq!(
        db.rows("SCALAR signs(x INT) EMITS (a BOOL, b CHAR)", &["-1", "1"]).await,
        ["true|-", "false|+"]
    );
    assert_eq!(db.rows("SCALAR width(a DATE, b BOOL) RETURNS INT", &["NULL|true"]).await, ["2"]);
    let input = Input::from(integers([-5, 6, 0, 7])).pass_through(integers(1..=4));
    let positives = declare("SCALAR positives(x INT) EMITS (x INT)");
    assert_eq!(db.collect(&positives, [input]).await.unwrap(), ["2|6", "4|7"]);
}

#[tokio::test]
async fn a_wrong_declaration_fails_without_data() {
    let db = Db::start().await;
    for (declaration, words) in [
        (
            "SCALAR add(a DOUBLE, day DATE) RETURNS DOUBLE",
            r#"add: column "day" (DATE): the script takes DOUBLE PRECISION"#,
        ),
        (
            "SCALAR add(a INT, b INT, c INT) RETURNS DOUBLE",
            r#""c" (DECIMAL(18,0)): the script takes 2 columns"#,
        ),
        ("SCALAR add(a INT) RETURNS DOUBLE", "takes 2 columns, but the call has 1"),
        (
            "SCALAR series(n INT) EMITS (flag BOOL)",
            r#""flag" (BOOLEAN): the script gives DECIMAL(18,0)"#,
        ),
        ("SCALAR echo(a INT) EMITS (a INT, extra INT)", r#""extra""#),
        ("SCALAR echo(a INT) EMITS (day DATE)", r#""day""#),
        ("SCALAR scaled(text CHAR) RETURNS INT", r#""text""#),
        ("SET total(text CHAR) RETURNS INT", r#""text""#),
        ("SET add(a INT, b INT) RETURNS INT", "is SCALAR RETURNS, but is declared as SET RETURNS"),
    ] {
        let mut output =
            db.client.run(&declare(declaration), stream::pending::<Result<Input, Error>>());
        assert_fails(output.try_next().await, ErrorCode::InvalidPayload, words);
    }
}

#[tokio::test]
async fn finished_output_does_not_wait_for_more_input() {
    let db = Db::start().await;
    let groups = Input::from(integers([1, 2, 4])).group_starts(vec![0, 2]);
    for (declaration, input, first) in [
        ("SCALAR byte(x INT) RETURNS INT", integers([7]).into(), "7"),
        ("SCALAR series(n INT) EMITS (n INT)", integers([1]).into(), "1"),
        (TOTAL, groups, "3"),
        (TOTAL, Input::from(integers([4, 5])).ending_group(), "9"),
    ] {
        let script = declare(declaration);
        let mut output = db.client.run(&script, stream::iter([Ok(input)]).chain(stream::pending()));
        assert_eq!(lines(&script, &output.try_next().await.unwrap().unwrap()), [first]);
    }
}

#[tokio::test]
async fn no_input_gives_no_output() {
    let db = Db::start().await;
    for declaration in [
        ADD,
        TOTAL,
        "SCALAR twice() EMITS (n INT)",
        "SET share(x DOUBLE) EMITS (x DOUBLE, s DOUBLE)",
    ] {
        assert_eq!(db.rows(declaration, &[]).await, [""; 0]);
    }
}

#[tokio::test]
async fn nulls_keep_their_rows_when_long_results_fill_several_batches() {
    let times = |row: usize| (row % 3 != 1 && !(500..700).contains(&row)).then_some(row * 7);
    let cell = |row| times(row).map_or("NULL".into(), |times| times.to_string());
    let rows: Vec<_> = (0..1001).map(|row| format!("é|{}", cell(row))).collect();
    let script = declare("SCALAR repeat(text CHAR, times INT) RETURNS VARCHAR(9000)");
    let input = table(script.input(), &Vec::from_iter(rows.iter().map(String::as_str)));
    let results = Db::start().await.collect(&script, [input.slice(3, 998)]).await.unwrap();
    let expected = (3..1001).map(|row| times(row).map_or("NULL".into(), |it| "é".repeat(it)));
    assert!(results.into_iter().eq(expected));
}

#[tokio::test]
async fn batches_with_and_without_nulls_may_follow_each_other() {
    let value = |row: i64| (row / 3000 % 2 == 0 || row % 5 > 1).then_some(row);
    let input = (0..4).map(move |index| {
        let column = batch(Int64Array::from_iter((index * 3000..).take(3000).map(value)));
        column.project(&[0, 0]).unwrap()
    });
    let sums = Db::start().await.collect(&declare(ADD), input).await.unwrap();
    let sum = |row| value(row).map_or("NULL".into(), |value| format!("{}.0", 2 * value));
    assert!(sums.into_iter().eq((0..12_000).map(sum)));
}

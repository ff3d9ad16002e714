//! Rust types against Exasol's.

use udf_calls::ErrorCode;

use crate::support::*;

#[tokio::test]
async fn all_twelve_families_go_both_ways() {
    let db = Db::start().await;
    let families = |decimal, fraction, years| {
        let columns = format!(
            "a BOOL, b {decimal}, c DOUBLE, d DATE, e TIMESTAMP({fraction}), f TIMESTAMP({fraction}) WITH LOCAL TIME ZONE, \
             g INTERVAL YEAR({years}) TO MONTH, h INTERVAL DAY(9) TO SECOND(2), i CHAR(3), j VARCHAR(9), \
             k HASHTYPE(2 BYTE), l GEOMETRY(4326)"
        );
        format!("SCALAR families({columns}) EMITS ({columns})")
    };
    let given = "true|-1.25|0.1|0001-01-01|1969-12-31 23:59:58.25|2024-02-29 23:59:59.75|-1-01|-999999999 00:00:00.25|ab|grün|01ff|POINT (1 2)";
    let due = "false|-0.25|-0.1|0001-01-02|1969-12-31 23:59:59.25|2024-03-01 00:00:00.75|-1-00|-999999998 23:59:59.25|b|GRÜN|ff01|POINT (1 2)";
    let nulls = ["NULL"; 12].join("|");
    for declaration in [
        families("DECIMAL(9,2)", 2, 2),
        families("DECIMAL(18,4)", 6, 9),
        families("DECIMAL(36,30)", 9, 8),
    ] {
        let script = declare(&declaration);
        let output = db.stream(&script, [table(script.input(), &[given, &nulls])]);
        let output: Vec<_> = futures_util::TryStreamExt::try_collect(output).await.unwrap();
        assert_eq!(output[0].columns, table(script.output(), &[due, &nulls]));
    }
}

#[tokio::test]
async fn numbers_convert_exactly_or_not_at_all() {
    let db = Db::start().await;
    for declared in ["DECIMAL(3,0)", "INT", "BIGINT", "DECIMAL(9,2)", "DOUBLE"] {
        let byte = format!("SCALAR byte(small {declared}) RETURNS {declared}");
        let rows = db.rows(&byte, &["255", "NULL"]).await;
        assert_eq!([rows[0].trim_end_matches(['0', '.']), &rows[1]], ["255", "NULL"]);
        for value in ["256", "-1"] {
            assert_fails(
                db.run(&byte, &[value]).await,
                ErrorCode::InvalidData,
                r#"column "small""#,
            );
        }
    }
    assert_fails(
        db.run("SCALAR byte(part DOUBLE) RETURNS INT", &["1.5"]).await,
        ErrorCode::InvalidData,
        r#""part""#,
    );
    let add = "SCALAR add(a INT, wide INT) RETURNS DOUBLE";
    assert_fails(db.run(add, &["0|9007199254740993"]).await, ErrorCode::InvalidData, r#""wide""#);
    assert_fails(
        db.run(ADD, &["1e308|1e308"]).await,
        ErrorCode::InvalidData,
        "not a finite number",
    );
}

#[tokio::test]
async fn decimals_are_never_rounded() {
    let (db, tax) = (Db::start().await, "SCALAR with_tax(price DECIMAL(9,2)) RETURNS DECIMAL(9,2)");
    assert_eq!(db.rows(tax, &["100", "-1"]).await, ["119.00", "-1.19"]);
    assert_fails(db.run(tax, &["-0.01"]).await, ErrorCode::InvalidData, "-0.0119 does not fit");
}

#[tokio::test]
async fn moments_are_never_cut() {
    let db = Db::start().await;
    let add = |from, to| format!("SCALAR add_nanos(time {from}, nanos INT) RETURNS {to}");
    assert_eq!(
        db.rows(&add("DATE", "TIMESTAMP(0)"), &["2000-01-01|1000000000"]).await,
        ["2000-01-01 00:00:01"]
    );
    assert_eq!(
        db.rows(&add("TIMESTAMP", "DATE"), &["2000-01-01 23:59:59|1000000000"]).await,
        ["2000-01-02"]
    );
    for (to, row, words) in [
        ("TIMESTAMP(6)", "2000-01-01|1", "more fractional digits"),
        ("TIMESTAMP(1)", "2000-01-01|1000000", "more fractional digits"),
        ("TIMESTAMP(9)", "2300-01-01|0", "1677 to 2262"),
        ("DATE", "2000-01-01|1000000000", "time of day"),
    ] {
        assert_fails(db.run(&add("DATE", to), &[row]).await, ErrorCode::InvalidData, words);
    }
}

#[tokio::test]
async fn text_is_never_cut() {
    let (db, repeat) =
        (Db::start().await, "SCALAR repeat(text CHAR, times INT) RETURNS VARCHAR(2)");
    assert_eq!(db.rows(repeat, &["ü|2", "a|0"]).await, ["üü", "NULL"]);
    assert_fails(db.run(repeat, &["a|3"]).await, ErrorCode::InvalidData, "VARCHAR(2)");
}

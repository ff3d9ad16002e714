use udf_types::*;

use crate::support::damaged;

const RANK: &str = "\u{feff}-- Ranks.\r\n--/\r\ncreate or replace python3 set script s.\"My rank\"\r\n\
    (x DOUBLE, /* when */ Day DATE ORDER BY day DESC NULLS LAST, x ASC) EMITS (r INT) AS\r\n\
    %env MODE=a=b; c;\r\n  y = x --1 # \"it's\r\ny = y / 2\r\n / \r\n-- Done.\r\n";

#[test]
fn reads_every_part_of_a_saved_statement() {
    let script: CreateScript = RANK.parse().unwrap();
    assert!(script.or_replace);
    assert_eq!(script.language, Identifier::new("PYTHON3"));
    assert_eq!(script.schema, Some(Identifier::new("S")));
    assert_eq!(script.name, Identifier::quoted("My rank"));
    assert_eq!(script.body(), "%env MODE=a=b; c;\r\n  y = x --1 # \"it's\r\ny = y / 2\r\n");
    assert_eq!(script.environment().unwrap(), [("MODE", "a=b; c")]);
    assert_eq!(
        script.signature().unwrap().to_string(),
        r#"SET ("x" DOUBLE PRECISION, "Day" DATE ORDER BY "Day" DESC NULLS LAST, "x") EMITS ("r" DECIMAL(18,0))"#
    );
    assert_eq!(script.to_string().parse::<CreateScript>().unwrap(), script);
}

#[test]
fn reads_a_file_of_every_kind_of_script() {
    let file = "CREATE R SCALAR SCRIPT one() RETURNS BOOL AS 1\n/\n\
        CREATE R SCALAR SCRIPT echo(...) EMITS (...) AS\n/\n\
        CREATE JAVA ADAPTER SCRIPT remote AS\n%jar a.jar;";
    let [one, echo, remote] = &CreateScript::parse_all(file).unwrap()[..] else { panic!() };
    let result = Columns::Fixed(vec![Column::new("one", SqlType::Boolean)]);
    let expected = Signature::new(Shape::SCALAR_RETURNS, Columns::Fixed(vec![]), result);
    assert_eq!((one.signature(), one.body()), (Some(&expected), "1\n"));
    assert_eq!(echo.to_string(), "CREATE R SCALAR SCRIPT \"ECHO\" (...) EMITS (...) AS\n/");
    assert_eq!(remote.to_string(), "CREATE JAVA ADAPTER SCRIPT \"REMOTE\" AS\n%jar a.jar;\n/");
    assert!(file.parse::<CreateScript>().unwrap_err().to_string().contains("(line 3, position 1)"));
}

#[test]
fn bad_statements_name_the_cause() {
    for (rest, cause) in [
        ("SCALAR SCRIPT f() RETURNS INT AS", "the script's language"),
        ("R SCRIPT f() RETURNS INT AS", "SCALAR, SET or ADAPTER"),
        ("R SET SCRIPT f(x INT) AS", "RETURNS or EMITS"),
        ("R SET SCRIPT f(x INT) EMITS () AS", "expected a name"),
        ("R SET SCRIPT f(x INT) RETURNS INT", "expected `AS`"),
        ("R SET SCRIPT f(x INT ORDER BY y) RETURNS INT AS", "no column \"y\""),
        ("R SCALAR SCRIPT f(x INT ORDER BY x) RETURNS INT AS", "needs a SET script"),
        ("R SET SCRIPT \"f(x INT) RETURNS INT AS", "never closed"),
        ("R SET SCRIPT f /* (x INT) RETURNS INT AS", "never closed"),
    ] {
        let message = format!("CREATE {rest}").parse::<CreateScript>().unwrap_err().to_string();
        assert!(message.contains(cause), "{rest}: {message}");
    }
}

#[test]
fn printed_names_stay_names() {
    for name in
        ["a\" INT) AS", "x\n/\nDROP TABLE t;", "\u{1b}[2J\\", "\u{202e}a", "-- b", "...", ""]
    {
        let columns = Columns::Fixed(vec![Column::new(name, SqlType::Date)]);
        let signature = Signature::new(Shape::SET_EMITS, columns.clone(), columns);
        let mut script = CreateScript::new(name, name, signature);
        script.schema = Some(Identifier::new(name));
        let printed = script.to_string();
        let statement = printed.strip_suffix("\n/").unwrap();
        assert!(statement.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{printed}");
        assert_eq!(printed.parse::<CreateScript>().unwrap(), script);
    }
}

#[test]
fn a_body_cannot_end_its_own_statement() {
    let script: CreateScript = RANK.parse().unwrap();
    for body in ["a\n/\nDROP TABLE t;", "a\r /\rb", "/"] {
        assert!(script.clone().with_body(body).is_err(), "{body:?}");
    }
}

#[test]
fn a_bad_env_line_is_refused_without_its_value() {
    let script = RANK.parse::<CreateScript>().unwrap();
    for line in ["%env TOKEN=hunter2", "%env TOKEN hunter2;"] {
        let error = script.clone().with_body(line).unwrap().environment().unwrap_err();
        assert_eq!(error.to_string(), "the %env line for \"TOKEN\" must read `%env NAME=value;`");
    }
}

#[test]
fn a_damaged_statement_is_refused_or_prints_stably() {
    for script in damaged(RANK).filter_map(|text| text.parse::<CreateScript>().ok()) {
        let printed = script.to_string();
        assert_eq!(printed.parse::<CreateScript>().unwrap().to_string(), printed);
    }
}

use std::assert_matches;

use udf_types::{Column, Identifier, SqlType, TypeError, parse_columns};

use crate::support::DECLARATIONS;

#[test]
fn complete_declarations_print_as_written() {
    for declaration in DECLARATIONS {
        assert_eq!(declaration.parse::<SqlType>().unwrap().to_string(), *declaration);
    }
}

#[test]
fn aliases_and_defaults() {
    let cases: &[(&str, &[&str])] = &[
        ("BOOLEAN", &["bool"]),
        ("DECIMAL(36,0)", &["BIGINT", "decimal(36)"]),
        ("DECIMAL(18,0)", &["INT", "INTEGER", "DEC", "NUMERIC", "DECIMAL"]),
        ("DECIMAL(9,0)", &["SMALLINT", "SHORTINT", "NUMBER(9)"]),
        ("DECIMAL(3,0)", &["TINYINT"]),
        ("DECIMAL(5,2)", &["DEC(5,2)", "numeric ( 5 , 2 )", "NUMBER(5, /* cents */ 2)"]),
        ("DOUBLE PRECISION", &["NUMBER", "DOUBLE", "FLOAT", "REAL", " double\n precision "]),
        ("CHAR(1)", &["CHAR", "CHARACTER", "NCHAR", "CHAR(1) UTF8"]),
        ("VARCHAR(7)", &["CHAR VARYING(7)", "CHARACTER VARYING(7)", "VARCHAR2(7 CHAR)"]),
        ("VARCHAR(7)", &["NVARCHAR(7)", "NVARCHAR2(7)", "VARCHAR(7) UTF8", "CLOB(7)"]),
        ("VARCHAR(7) ASCII", &["VARCHAR(7) CHARACTER SET ascii"]),
        ("VARCHAR(2000000)", &["CLOB", "CHARACTER LARGE OBJECT", "LONG VARCHAR"]),
        ("TIMESTAMP(3)", &["TIMESTAMP", "TIMESTAMP WITHOUT TIME ZONE"]),
        ("TIMESTAMP(3) WITH LOCAL TIME ZONE", &["timestamp with local time zone"]),
        ("INTERVAL YEAR(2) TO MONTH", &["INTERVAL YEAR TO MONTH"]),
        ("INTERVAL DAY(2) TO SECOND(3)", &["INTERVAL DAY TO SECOND"]),
        ("HASHTYPE(16 BYTE)", &["HASHTYPE", "HASHTYPE(128 BIT)"]),
        ("HASHTYPE(1024 BYTE)", &["HASHTYPE(8192 BIT)"]),
        ("GEOMETRY(0)", &["GEOMETRY"]),
    ];
    for (canonical, aliases) in cases {
        for alias in *aliases {
            assert_eq!(alias.parse::<SqlType>().unwrap().to_string(), *canonical, "{alias}");
        }
    }
}

#[test]
fn bad_declarations_name_the_cause() {
    for (declaration, cause) in [
        ("DECIMAL(0)", "from 1 to 36, not 0"),
        ("DECIMAL(37,0)", "from 1 to 36, not 37"),
        ("DECIMAL(274,0)", "from 1 to 36, not 274"),
        ("DECIMAL(5,6)", "from 0 to 5, not 6"),
        ("DECIMAL(5,-1)", "a whole number"),
        ("DECIMAL(5", "expected `)`, found the end"),
        ("CHAR(2001)", "from 1 to 2000"),
        ("VARCHAR", "needs a length"),
        ("VARCHAR(2000001)", "from 1 to 2000000"),
        ("VARCHAR(4294967297)", "a whole number below 2^32"),
        ("VARCHAR(5) CHARACTER SET LATIN1", "ASCII or UTF8"),
        ("TIMESTAMP(10)", "from 0 to 9"),
        ("TIMESTAMP WITH TIME ZONE", "LOCAL TIME ZONE"),
        ("INTERVAL YEAR(0) TO MONTH", "from 1 to 9"),
        ("INTERVAL DAY(10) TO SECOND", "from 1 to 9"),
        ("INTERVAL HOUR", "YEAR TO MONTH or DAY TO SECOND"),
        ("HASHTYPE(12 BIT)", "a multiple of 8"),
        ("HASHTYPE(1025 BYTE)", "from 1 to 1024"),
        ("HASHTYPE(16)", "BYTE or BIT"),
        ("INTEGERS", "found \"INTEGERS\""),
        ("INT; DROP TABLE t", "expected nothing more"),
        ("", "an Exasol type"),
    ] {
        let message = declaration.parse::<SqlType>().unwrap_err().to_string();
        assert!(message.contains(cause), "{declaration}: {message}");
    }
}

#[test]
fn column_lists_keep_their_spelling() {
    let columns = parse_columns("Größe INT, \"a, \"\"b\"\"\" DECIMAL(9,2), date DATE").unwrap();
    let expected = [
        Column::new("Größe", SqlType::INTEGER),
        Column::new("a, \"b\"", SqlType::decimal(9, 2).unwrap()),
        Column::new("date", SqlType::Date),
    ];
    assert_eq!(columns, expected);
}

#[test]
fn a_column_is_declared_once() {
    for list in ["a INT,\n  A DATE", "a INT,\n  \"a\" DATE"] {
        let error = parse_columns(list).unwrap_err();
        assert_matches!(error, TypeError::Syntax { line: 2, position: 3, .. });
    }
    assert_eq!(parse_columns("\"a\" INT, \"A\" DATE").unwrap().len(), 2);
}

#[test]
fn identifiers_match_as_in_sql() {
    let parse = |text: &str| text.parse::<Identifier>().unwrap();
    assert_eq!(parse("add"), parse("\"ADD\""));
    assert_ne!(parse("add"), parse("\"add\""));
    assert_ne!(parse("Maße"), parse("Masse"));
    assert!(parse("übung").matches("ÜBUNG"));
    assert!(!parse("\"übung\"").matches("ÜBUNG"));
    assert_eq!(Identifier::parse_list("a, \"b,c\"").unwrap(), [parse("A"), Identifier::new("b,c")]);
}

#[test]
fn finding_a_name_prefers_its_spelling_and_never_guesses() {
    let header = ["id", "Id", "name", "x", "x"];
    let find = |name| Identifier::new(name).find(header).map_err(|error| error.to_string());
    assert_eq!((find("Id"), find("NAME")), (Ok(1), Ok(2)));
    assert!(find("ID").unwrap_err().contains("matches both \"id\" and \"Id\""));
    assert!(find("x").unwrap_err().contains("ambiguous"));
    assert_eq!(find("age").unwrap_err(), "there is no column \"age\"");
}

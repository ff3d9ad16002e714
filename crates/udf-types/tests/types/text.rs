use arrow_array::cast::AsArray;
use arrow_array::types::*;
use udf_types::TextFormat;
use udf_types::ValueErrorKind::*;

use crate::support::*;

const LOCAL: &str = "TIMESTAMP(0) WITH LOCAL TIME ZONE";

fn plain() -> TextFormat {
    TextFormat::default()
}

#[test]
fn text_goes_straight_to_the_declared_type() {
    let digits = "123456789012345678901234567890";
    let read = column("DECIMAL(30,0)").convert(&texts(&[digits]), &plain()).unwrap();
    assert_eq!(read.as_primitive::<Decimal128Type>().value(0), digits.parse::<i128>().unwrap());
    assert_eq!(shown("VARCHAR(9)", texts(&["01234", " a ", "NULL"])), "01234| a |NULL");
}

#[test]
fn blank_cells_are_null() {
    for declaration in DECLARATIONS.iter().filter(|declaration| !declaration.contains("CHAR")) {
        reads(&plain(), declaration, "~", &["", " \t", "NULL", "null", "\\N"]);
    }
    reads(&plain(), "DOUBLE", "~", &["NaN", "nan"]);
}

#[test]
fn booleans() {
    reads(&plain(), "BOOLEAN", "true", &["TRUE", " True ", "t", "1", "Yes", "y"]);
    reads(&plain(), "BOOLEAN", "false", &["false", "F", "0", "NO", "n"]);
    refuses(&plain(), "BOOLEAN", Malformed, &["2", "tr", "maybe"]);
}

#[test]
fn decimals() {
    let price = "DECIMAL(6,2)";
    reads(&plain(), price, "1234.50", &["1234.5", " +01234.500\u{a0}", "1.2345E3", "123450e-2"]);
    reads(&plain(), price, "1234.50", &["1,234.5", "1 234.50", "1'234.5"]);
    reads(&plain(), price, "-0.05", &["-.05", "\u{2212}0.05", "-5e-2"]);
    reads(&plain(), price, "0.00", &["-0", "0.", "0e99999999999999999999"]);
    reads(&plain(), "INT", "1200000", &["1,200,000", "1.2e6", "1200000.000"]);
    reads(&plain(), price, "1.00", &[&format!("{0}1.{0}", "0".repeat(100))]);
    refuses(&plain(), price, Inexact, &["0.001", "1e-3", "1e-99999999999999999999"]);
    refuses(
        &plain(),
        price,
        OutOfRange,
        &["10000", "42949672.97", "1e40", "1e99999999999999999999"],
    );
    refuses(
        &plain(),
        price,
        Malformed,
        &[".", "-", "1e", "e1", "1.2.3", "1 2", "$5", "0x10", "1_0", "١"],
    );
    refuses(&plain(), price, Malformed, &["1,5", "1.234,5", "12,34.5", "+-1", "+\u{2212}1"]);
    refuses(&plain(), price, Ambiguous, &["1,234"]);
}

#[test]
fn decimal_commas() {
    let comma = TextFormat { decimal_comma: true, ..plain() };
    for (declaration, clean) in [("DECIMAL(9,3)", "-1234,500"), ("DOUBLE", "-1234,5")] {
        let spellings = ["-1234,5", "-1.234,50", "-1\u{202f}234,5", "-1,2345e3", "-1234.5"];
        reads(&comma, declaration, clean, &spellings);
        reads(&comma, declaration, "1,234", &["1,234"]);
        reads(&comma, declaration, "0,125", &["0.125", ",125"]);
        refuses(&comma, declaration, Ambiguous, &["1.234"]);
        refuses(&comma, declaration, Malformed, &["1,234.5", "1,2,3", "1.234.567.8"]);
    }
}

#[test]
fn doubles() {
    reads(&plain(), "DOUBLE", "0.1", &[".1", "1.000000000000000056e-01", " 1E-1 "]);
    reads(&plain(), "DOUBLE", "1e23", &["100000000000000000000000", "99999999999999991611392"]);
    reads(&plain(), "DOUBLE", "0.0", &["0e-999", "0.000"]);
    refuses(&plain(), "DOUBLE", OutOfRange, &["inf", "-Infinity", "1e999", "1e-999"]);
    refuses(&plain(), "DOUBLE", Inexact, &["9007199254740993"]);
    refuses(&plain(), "DOUBLE", Malformed, &["1.5kg", "n/a"]);
}

#[test]
fn dates() {
    let read = column("DATE").convert(&texts(&["2000-03-01"]), &plain()).unwrap();
    assert_eq!(read.as_primitive::<Date32Type>().value(0), 11_017);
    let fifth = "2024-03-05";
    reads(
        &plain(),
        "DATE",
        fifth,
        &["2024-3-5", "2024/03/05", "20240305", "05.03.2024", "5. 3. 2024"],
    );
    reads(
        &plain(),
        "DATE",
        fifth,
        &["05-MAR-2024", "5 March 2024", "Mar. 5th, 2024", "Tue, 5 Mar 2024"],
    );
    reads(&plain(), "DATE", fifth, &["2024-03-05 00:00:00.000", "2024-03-05T00:00:00+09:00"]);
    reads(&plain(), "DATE", "2024-03-25", &["25/03/2024", "3/25/2024"]);
    reads(&plain(), "DATE", "2024-03-03", &["03/03/2024"]);
    reads(&plain(), "DATE", "0001-01-01", &["0001-01-01"]);
    refuses(&plain(), "DATE", Ambiguous, &["03/05/2024", "03-05-2024", "25.03.24", "5-Mar-24"]);
    refuses(
        &plain(),
        "DATE",
        Malformed,
        &["2023-02-29", "2024-13-01", "45356", "2024-03", "today"],
    );
    refuses(&plain(), "DATE", Malformed, &["Mon, 5 Mar 2024", "2024-03-05x"]);
    refuses(&plain(), "DATE", OutOfRange, &["0000-12-31", "10000-01-01", "4294969320-01-01"]);
    refuses(&plain(), "DATE", Inexact, &["2024-03-05 00:00:01"]);
}

#[test]
fn timestamps() {
    let spellings = [
        "2024-03-05T14:30",
        "2024-03-05t14:30:00,000000000000z",
        "20240305T143000Z",
        "5.3.2024, 14:30",
        "Mar 5, 2024 2:30 pm",
        "2024-03-05 15:30:00+01",
        "2024-03-05 09:00:00 -0530",
        "2024-03-06T00:30:00 UTC+10:00",
        "Tue, 05 Mar 2024 14:30:00 GMT",
    ];
    reads(&plain(), "TIMESTAMP", "2024-03-05 14:30:00.000", &spellings);
    reads(&plain(), "TIMESTAMP(0)", "2024-03-05 00:00:00", &["2024-03-05", "2024-03-05 12 AM"]);
    for (declaration, edge) in [
        ("TIMESTAMP(6)", "9999-12-31 23:59:59.999999"),
        ("TIMESTAMP(9)", "1677-09-21 00:12:43.145224192"),
        ("TIMESTAMP(9)", "2262-04-11 23:47:16.854775807"),
    ] {
        reads(&plain(), declaration, edge, &[edge]);
    }
    refuses(&plain(), "TIMESTAMP(9)", OutOfRange, &["2262-04-11 23:47:16.854775808"]);
    refuses(
        &plain(),
        "TIMESTAMP(2)",
        Inexact,
        &["2024-03-05 1:00:00.001", "2024-03-05 1:00:00.0000000001"],
    );
    refuses(
        &plain(),
        "TIMESTAMP",
        Malformed,
        &["2024-03-05 24:00", "2016-12-31 23:59:60", "2024-03-05 13:00 PM"],
    );
    refuses(&plain(), "TIMESTAMP", Ambiguous, &["2024-03-05 14:30 CST"]);
}

#[test]
fn local_timestamps_are_read_and_written_in_the_time_zone() {
    let read = column(LOCAL).convert(&texts(&["1970-01-01 01:00"]), &berlin()).unwrap();
    assert_eq!(read.as_primitive::<TimestampSecondType>().value(0), 0);
    reads(&berlin(), LOCAL, "2024-07-01 14:00:00", &["2024-07-01 14:00", "2024-07-01T12:00Z"]);
    reads(&berlin(), LOCAL, "2024-10-27 02:30:00+02:00", &["2024-10-27T00:30Z"]);
    reads(&berlin(), LOCAL, "2024-10-27 02:30:00+01:00", &["2024-10-27 02:30:00+01:00"]);
    refuses(&berlin(), LOCAL, Ambiguous, &["2024-10-27 02:30"]);
    refuses(&berlin(), LOCAL, Malformed, &["2024-03-31 02:30"]);
    reads(&berlin(), "TIMESTAMP(0)", "2024-03-31 02:30:00", &["2024-03-31 02:30"]);
}

#[test]
fn year_month_intervals() {
    let months = "INTERVAL YEAR(3) TO MONTH";
    let spellings = ["-2-6", "-002-06", "interval '-30' month", "INTERVAL '-2-6' YEAR(4) TO MONTH"];
    reads(&plain(), months, "-002-06", &spellings);
    reads(&plain(), months, "+005-00", &["INTERVAL '5' YEAR"]);
    reads(&plain(), "INTERVAL YEAR(9) TO MONTH", "+999999999-11", &["999999999-11"]);
    refuses(&plain(), months, OutOfRange, &["1000-0", "99999999999999999999999-0"]);
    refuses(&plain(), months, Malformed, &["5", "1-12", "1-2-3", "INTERVAL '5' DAY"]);
}

#[test]
fn day_time_intervals() {
    let span = "INTERVAL DAY TO SECOND";
    let spellings =
        ["1 2:30", "26:30:00", "INTERVAL '1590' MINUTE(4)", "INTERVAL '1 2:30' DAY TO MINUTE"];
    reads(&plain(), span, "+01 02:30:00.000", &spellings);
    reads(&plain(), span, "-00 00:01:01.500", &["-0 0:01:01.5", "INTERVAL '-61.5' SECOND(2, 1)"]);
    refuses(&plain(), span, Ambiguous, &["12:30"]);
    refuses(&plain(), span, Inexact, &["0 0:00:00.0001"]);
    refuses(&plain(), span, OutOfRange, &["100 0:00", "99999999999999999999 0:00"]);
    refuses(
        &plain(),
        span,
        Malformed,
        &["1 24:00", "0:60:00", "1 2:30.5", "INTERVAL '1' HOUR TO DAY"],
    );
}

#[test]
fn hashes() {
    let spellings = [
        "FBFF8400E29B41D4A716446655440000",
        "0xfbff8400e29b41d4a716446655440000",
        "fbff8400-e29b-41d4-a716-446655440000",
        "{FBFF8400-E29B-41D4-A716-446655440000}",
        "+/+EAOKbQdSnFkRmVUQAAA==",
        "-_-EAOKbQdSnFkRmVUQAAA",
    ];
    reads(&plain(), "HASHTYPE", "fbff8400e29b41d4a716446655440000", &spellings);
    // The first would be 24 bytes if it were read as Base64.
    refuses(&plain(), "HASHTYPE(24 BYTE)", WrongLength, &spellings);
    refuses(&plain(), "HASHTYPE(2 BYTE)", WrongLength, &["abc", spellings[4]]);
    refuses(&plain(), "HASHTYPE", Malformed, &["not a hash"]);
}

#[test]
fn an_error_shows_the_first_bad_cell_as_it_was_written() {
    let error = refusal("DECIMAL(3,1)", texts(&["1", "1e2", "x"]));
    assert_eq!((error.row(), error.reason()), (Some(1), "\"1e2\" is out of range"));
}

#[test]
fn damaged_text_is_refused_or_survives_a_round_trip() {
    for (declaration, text) in [
        ("DECIMAL(36,4)", "-1,234,567.125e+2"),
        ("DOUBLE", "-1 234.125e+2"),
        (LOCAL, "Sun, 27 Oct 2024 02:30:00.0 AM +01:00"),
        ("TIMESTAMP(9)", "20240305T143000.123456789Z"),
        ("INTERVAL YEAR(9) TO MONTH", "INTERVAL '-2-6' YEAR(4) TO MONTH"),
        ("INTERVAL DAY(9) TO SECOND(9)", "-3 04:05:06.789"),
        ("HASHTYPE", "{fbff8400-e29b-41d4-a716-446655440000}"),
        ("GEOMETRY(1)", "SRID=1;GEOMETRYCOLLECTION(MULTIPOINT(1 2,(3 4)),POLYGON EMPTY)"),
    ] {
        let read = |text: &str| shown_in(&berlin(), declaration, &texts(&[text]));
        read(text).unwrap();
        for clean in damaged(text).filter_map(|text| read(&text).ok()).filter(|clean| clean != "~")
        {
            assert_eq!(read(&clean).unwrap(), clean);
        }
    }
}

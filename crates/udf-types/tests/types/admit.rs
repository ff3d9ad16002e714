use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::*;
use arrow_buffer::{IntervalMonthDayNano, NullBuffer};
use udf_types::ValueErrorKind::{self, *};

use crate::support::{array, column, refusal, shown, texts};

/// `good` passes without a copy. `bad` fails at every position of a long array, but not under a NULL or outside a slice.
#[track_caller]
fn check_edge(declaration: &str, good_and_bad: ArrayRef, kind: ValueErrorKind) {
    const ROWS: usize = 70;
    let column = column(declaration);
    for bad_row in 0..ROWS {
        let picks = UInt8Array::from_iter_values((0..ROWS).map(|row| u8::from(row == bad_row)));
        let values = arrow_select::take::take(&good_and_bad, &picks, None).unwrap();
        let error = column.admit(&values).unwrap_err();
        assert_eq!((error.kind(), error.row(), error.column()), (kind, Some(bad_row), "c"));

        let nulls = NullBuffer::from_iter((0..ROWS).map(|row| row != bad_row));
        let hidden =
            make_array(values.to_data().into_builder().nulls(Some(nulls)).build().unwrap());
        for clean in
            [hidden, values.slice(0, bad_row), values.slice(bad_row + 1, ROWS - bad_row - 1)]
        {
            assert!(Arc::ptr_eq(&column.admit(&clean).unwrap(), &clean), "{declaration}");
        }
    }
}

/// Checks values given as 128-bit integers in the column's own storage.
#[track_caller]
fn check_integer_edge(declaration: &str, good: i128, bad: i128, kind: ValueErrorKind) {
    let data_type = column(declaration).sql_type.data_type();
    let stored = match data_type.primitive_width() {
        Some(4) => Int32Array::from(vec![good as i32, bad as i32]).into_data(),
        Some(8) => Int64Array::from(vec![good as i64, bad as i64]).into_data(),
        _ => Decimal128Array::from(vec![good, bad]).into_data(),
    };
    let values = make_array(stored.into_builder().data_type(data_type).build().unwrap());
    check_edge(declaration, values, kind);
}

#[test]
fn decimals_and_months_hold_exactly_their_digits() {
    for (declaration, most, widest) in [
        ("DECIMAL(1,0)", 9, i32::MAX.into()),
        ("DECIMAL(9,2)", 999_999_999, i32::MAX.into()),
        ("DECIMAL(18,0)", 10_i128.pow(18) - 1, i64::MAX.into()),
        ("DECIMAL(36,5)", 10_i128.pow(36) - 1, i128::MAX),
        ("INTERVAL YEAR(1) TO MONTH", 119, i32::MAX.into()),
        ("INTERVAL YEAR(8) TO MONTH", 1_199_999_999, i32::MAX.into()),
        ("INTERVAL YEAR(9) TO MONTH", 11_999_999_999, i64::MAX.into()),
    ] {
        for (good, bad) in [(most, most + 1), (-most, -most - 1), (0, widest), (0, -widest - 1)] {
            check_integer_edge(declaration, good, bad, OutOfRange);
        }
    }
}

#[test]
fn dates_and_timestamps_stay_in_the_calendar() {
    let (first_second, end_second) = (-62_135_596_800, 253_402_300_800);
    for (declaration, first, end) in [
        ("DATE", first_second / 86_400, end_second / 86_400),
        ("TIMESTAMP(0)", first_second, end_second),
        ("TIMESTAMP(3) WITH LOCAL TIME ZONE", first_second * 1_000, end_second * 1_000),
        ("TIMESTAMP(6)", first_second * 1_000_000, end_second * 1_000_000),
    ] {
        check_integer_edge(declaration, first, first - 1, OutOfRange);
        check_integer_edge(declaration, end - 1, end, OutOfRange);
    }
    check_integer_edge("TIMESTAMP(0)", 0, i64::MIN.into(), OutOfRange);
}

#[test]
fn timestamps_hold_no_more_digits_than_declared() {
    check_integer_edge("TIMESTAMP(1)", -100, -110, Inexact);
    check_integer_edge("TIMESTAMP(5)", 10, 11, Inexact);
    check_integer_edge("TIMESTAMP(7)", 100, i64::MAX.into(), Inexact);
}

#[test]
fn the_largest_date32_is_an_error() {
    assert_eq!(
        refusal("DATE", Date32Array::from(vec![2_147_483_647])).to_string(),
        "column \"c\" (DATE): day 2147483647 from 1970 is outside the years 0001 to 9999"
    );
}

#[test]
fn nan_is_null_and_infinity_is_refused() {
    let values =
        Float64Array::from(vec![Some(0.0), Some(f64::NAN), None, Some(-0.0), Some(-f64::NAN)]);
    assert_eq!(shown("DOUBLE", values.slice(1, 4)), "~|~|-0.0|~");
    for (good, bad) in [(f64::MAX, f64::INFINITY), (f64::MIN, f64::NEG_INFINITY)] {
        check_edge("DOUBLE", array(Float64Array::from(vec![good, bad])), OutOfRange);
    }
}

#[test]
fn lengths_count_characters() {
    check_edge("VARCHAR(3)", texts(&["abc", "abcd"]), WrongLength);
    check_edge("VARCHAR(3)", texts(&["ä€😀", "ääää"]), WrongLength);
    check_edge("CHAR(3)", texts(&["abc", "abc "]), WrongLength);
    check_edge("CHAR(2)", texts(&["ää", "abc"]), WrongLength);
    check_edge("VARCHAR(9) ASCII", texts(&["\u{7f}", "\u{80}"]), WrongCharset);
}

#[test]
fn a_short_char_is_padded() {
    assert_eq!(shown("CHAR(17)", texts(&["123456789"])), "123456789        ");
    assert_eq!(shown("CHAR(2)", texts(&["ä", "ab"])), "ä |ab");
    assert_eq!(shown("CHAR(2)", StringArray::from(vec![Some(""), None, Some(" ")])), "~|~|  ");
}

#[test]
fn characters_are_counted_wherever_a_value_starts_and_ends() {
    let values: Vec<String> =
        (1..=70).map(|chars| "aä€😀".chars().cycle().skip(chars).take(chars).collect()).collect();
    let all = StringArray::from_iter_values(&values);
    for first in 0..70 {
        let padded: Vec<_> = values[first..].iter().map(|value| format!("{value:70}")).collect();
        assert_eq!(shown("CHAR(70)", all.slice(first, 70 - first)), padded.join("|"));
        let error = refusal("VARCHAR(69)", all.slice(first, 70 - first));
        assert_eq!((error.kind(), error.row()), (WrongLength, Some(69 - first)));
    }
}

#[test]
fn padding_past_one_array_is_refused() {
    let error = refusal("CHAR(2000)", StringArray::new_repeated("a", 1_100_000));
    assert_eq!((error.kind(), error.row()), (LimitExceeded, None));
}

#[test]
fn empty_strings_become_null_without_a_copy_of_the_text() {
    let values = array(StringArray::from(vec![Some("x"), Some("a"), None, Some(""), Some(" ")]));
    let admitted = column("VARCHAR(1)").admit(&values.slice(1, 4)).unwrap();
    let (before, after) = (values.as_string::<i32>(), admitted.as_string::<i32>());
    assert_eq!(after.iter().collect::<Vec<_>>(), [Some("a"), None, None, Some(" ")]);
    assert_eq!(after.values().as_ptr(), before.values().as_ptr());

    // Text under a NULL must not make up for an empty string.
    let (offsets, bytes, _) = StringArray::from(vec!["a", ""]).into_parts();
    let hidden = StringArray::new(offsets, bytes, Some(vec![false, true].into()));
    assert_eq!(shown("VARCHAR(1)", hidden), "~|~");
}

#[test]
fn day_time_intervals_are_checked_and_normalised() {
    const HOUR: i64 = 3_600_000_000_000;
    let intervals = |parts: [(i32, i32, i64); 2]| {
        let values =
            parts.map(|(months, days, nanos)| IntervalMonthDayNano::new(months, days, nanos));
        array(IntervalMonthDayNanoArray::from(values.to_vec()))
    };
    let declaration = "INTERVAL DAY(2) TO SECOND(3)";
    assert_eq!(
        shown(declaration, intervals([(0, 1, -HOUR), (0, 0, -49 * HOUR)])),
        "+00 23:00:00.000|-02 01:00:00.000"
    );
    let most = (0, 99, 24 * HOUR - 1_000_000);
    check_edge(declaration, intervals([most, (0, 99, 24 * HOUR)]), OutOfRange);
    check_edge(declaration, intervals([most, (0, i32::MIN, i64::MIN)]), OutOfRange);
    check_edge(declaration, intervals([most, (0, 0, 1)]), Inexact);
    check_edge(declaration, intervals([most, (1, 0, 0)]), Inexact);
}

#[test]
fn admit_takes_only_the_mapped_type() {
    let error = column("DECIMAL(18,0)").admit(&array(Int64Array::from(vec![1]))).unwrap_err();
    assert_eq!((error.kind(), error.row()), (WrongType, None));
}

#[test]
fn errors_quote_a_short_escaped_piece() {
    let value = format!("\u{1b}[2J\"\n{}", "x".repeat(10_000));
    let expected =
        format!(r#""\u{{1b}}[2J\"\n{}..." is too long: 10006 characters"#, "x".repeat(42));
    assert_eq!(refusal("VARCHAR(5)", texts(&[&value])).reason(), expected);
}

use arrow_array::builder::StringViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::i256;
use arrow_cast::cast;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use udf_types::ValueErrorKind::*;
use udf_types::{Column, TextFormat};

use crate::support::*;

fn decimals(units: &[i128], scale: i8) -> Decimal128Array {
    Decimal128Array::from(units.to_vec()).with_precision_and_scale(38, scale).unwrap()
}

#[test]
fn an_integer_that_does_not_fit_names_its_column() {
    for value in [2_147_483_648, 1_000_000_000, -1_234_567_890] {
        let error = refusal("DECIMAL(9,0)", Int64Array::from(vec![1, value]));
        assert_eq!(
            error.to_string(),
            format!("column \"c\" (DECIMAL(9,0)): {value} is out of range")
        );
        assert_eq!(error.row(), Some(1));
    }
    assert_eq!(refusal("DECIMAL(18,0)", UInt64Array::from(vec![u64::MAX])).kind(), OutOfRange);
    assert_eq!(refusal("DECIMAL(9,0)", UInt32Array::from(vec![u32::MAX])).kind(), OutOfRange);
    assert_eq!(refusal("DECIMAL(36,36)", Int64Array::from(vec![i64::MAX])).kind(), OutOfRange);
}

#[test]
fn integers_beside_a_null_stay_exact_and_are_not_copied() {
    let values = Int64Array::from(vec![Some(9_007_199_254_740_993), None]);
    assert_eq!(shown("DECIMAL(18,0)", values.clone()), "9007199254740993|~");
    let converted = column("INT").convert(&array(values.clone()), &TextFormat::default()).unwrap();
    assert_eq!(
        converted.as_primitive::<Decimal64Type>().values().as_ptr(),
        values.values().as_ptr()
    );
}

#[test]
fn every_numeric_type_converts_to_every_other() {
    use DataType::*;
    let values = Int8Array::from(vec![Some(9), Some(1), None, Some(0)]);
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    let decimals = [Decimal32(5, 2), Decimal64(12, 0), Decimal128(38, 20), Decimal256(76, 50)];
    for source in integers.into_iter().chain(decimals).chain([Float16, Float32, Float64, Boolean]) {
        let values = cast(&values, &source).unwrap().slice(1, 3);
        for (declaration, expected) in [
            ("DECIMAL(3,0)", "1|~|0"),
            ("DECIMAL(12,2)", "1.00|~|0.00"),
            ("DECIMAL(30,1)", "1.0|~|0.0"),
            ("DOUBLE", "1.0|~|0.0"),
            ("BOOLEAN", "true|~|false"),
        ] {
            assert_eq!(shown(declaration, values.clone()), expected, "{source}");
        }
    }
    assert_eq!(refusal("BOOLEAN", Int8Array::from(vec![2])).reason(), "2 is neither 0 nor 1");
}

#[test]
fn decimals_rescale_exactly() {
    assert_eq!(shown("DECIMAL(4,1)", decimals(&[-1_500, 0], 3)), "-1.5|0.0");
    assert_eq!(shown("DECIMAL(9,1)", decimals(&[12], -3)), "12000.0");
    assert_eq!(shown("DECIMAL(9,1)", decimals(&[0], -100)), "0.0");
    assert_eq!(refusal("DECIMAL(9,1)", decimals(&[1], -100)).kind(), OutOfRange);
    let error = refusal("DECIMAL(4,1)", decimals(&[1_501], 3));
    assert_eq!(error.reason(), "1.501 has more fractional digits than the type keeps");
    assert_eq!(refusal("BIGINT", decimals(&[10_i128.pow(36)], 0)).kind(), OutOfRange);
    let huge = Decimal256Array::from(vec![i256::from_parts(5, 1)]).with_precision_and_scale(76, 0);
    assert_eq!(refusal("BIGINT", huge.unwrap()).kind(), OutOfRange);
}

#[test]
fn narrow_floats_keep_their_value() {
    assert_eq!(shown("DOUBLE", Float32Array::from(vec![1.0, 0.5, f32::NAN])), "1.0|0.5|~");
    assert_eq!(shown("DECIMAL(3,2)", Float32Array::from(vec![0.1, f32::NAN])), "0.10|~");
    assert_eq!(shown("VARCHAR(9)", Float32Array::from(vec![0.1, f32::NAN])), "0.1|~");
}

#[test]
fn floats_become_decimals_only_without_rounding() {
    assert_eq!(shown("DECIMAL(9,2)", Float64Array::from(vec![19.99, -3.0])), "19.99|-3.00");
    assert_eq!(shown("BIGINT", Float64Array::from(vec![2_f64.powi(63)])), "9223372036854775808");
    for (value, kind) in
        [(0.1 + 0.2, Inexact), (1e-300, Inexact), (1e300, OutOfRange), (f64::INFINITY, OutOfRange)]
    {
        assert_eq!(refusal("DECIMAL(36,2)", Float64Array::from(vec![value])).kind(), kind);
    }
}

#[test]
fn exact_numbers_become_doubles_only_if_their_digits_survive() {
    assert_eq!(shown("DOUBLE", decimals(&[1, -1_999], 2)), "0.01|-19.99");
    assert_eq!(shown("DOUBLE", decimals(&[10_i128.pow(29)], 30)), "0.1");
    assert_eq!(shown("DOUBLE", Int64Array::from(vec![i64::MIN])), "-9.223372036854776e18");
    assert_eq!(refusal("DOUBLE", Int64Array::from(vec![(1 << 53) + 1])).kind(), Inexact);
    assert_eq!(refusal("DOUBLE", Int64Array::from(vec![i64::MAX])).kind(), Inexact);
    assert_eq!(refusal("DOUBLE", decimals(&[10_i128.pow(29) + 1], 30)).kind(), Inexact);
}

#[test]
fn every_text_layout_converts() {
    use DataType::*;
    let values = StringArray::from(vec![Some("unused"), Some("0012"), None, Some(""), Some("7")]);
    let dictionary = Dictionary(Box::new(Int8), Box::new(LargeUtf8));
    let ends = Field::new("run_ends", Int32, false);
    let runs = RunEndEncoded(ends.into(), Field::new("values", Utf8, true).into());
    for layout in [LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView, dictionary, runs] {
        let values = cast(&values, &layout).unwrap().slice(1, 4);
        assert_eq!(shown("VARCHAR(4)", values.clone()), "0012|~|~|7", "{layout}");
        assert_eq!(shown("INT", values), "12|~|~|7", "{layout}");
    }
}

#[test]
fn bytes_are_text_only_if_each_value_is_utf8() {
    let halves = BinaryArray::from(vec![&b"a"[..], b"\xc3", b"\xa4"]);
    let error = refusal("VARCHAR(9)", halves.clone());
    assert_eq!((error.kind(), error.row()), (Malformed, Some(1)));
    assert_eq!(shown("VARCHAR(9)", halves.slice(0, 1)), "a");
}

#[test]
fn text_past_32_bit_offsets_is_refused_before_it_is_copied() {
    let value = "x".repeat(2_000_000);
    let mut views = StringViewBuilder::new();
    let block = views.append_block(value.as_bytes().into());
    (0..1_100).for_each(|_| views.try_append_view(block, 0, 2_000_000).unwrap());
    let views = views.finish();
    assert_eq!(shown("CLOB", views.slice(0, 2)).len(), 4_000_001);
    assert_eq!(refusal("CLOB", views).kind(), LimitExceeded);
    let repeated = DictionaryArray::new(Int8Array::from(vec![0; 1_100]), texts(&[&value]));
    assert_eq!(refusal("CLOB", repeated).kind(), LimitExceeded);
}

#[test]
fn hashes_take_bytes_of_their_width() {
    let bytes = LargeBinaryArray::from(vec![Some(&b"\x01\xff"[..]), None, Some(b"abc")]);
    assert_eq!(shown("HASHTYPE(2 BYTE)", bytes.slice(0, 2)), "01ff|~");
    assert_eq!(refusal("HASHTYPE(2 BYTE)", bytes).reason(), "the value has 3 bytes, not 2");
}

#[test]
fn timestamps_change_unit_exactly() {
    let millis = TimestampMillisecondArray::from(vec![-1, 86_400_000]);
    assert_eq!(shown("TIMESTAMP(4)", millis.slice(0, 1)), "1969-12-31 23:59:59.9990");
    assert_eq!(shown("DATE", millis.slice(1, 1)), "1970-01-02");
    assert_eq!(refusal("TIMESTAMP(0)", millis.clone()).kind(), Inexact);
    assert_eq!(refusal("DATE", millis).kind(), Inexact);
    assert_eq!(shown("TIMESTAMP(0)", Date32Array::from(vec![-1])), "1969-12-31 00:00:00");
    assert_eq!(shown("DATE", Date64Array::from(vec![-86_400_000])), "1969-12-31");
    let error = refusal("TIMESTAMP(9)", Date32Array::from(vec![2_932_896]));
    assert!(
        error.reason().starts_with("9999-12-31 is outside 1677-09-21 to 2262-04-11"),
        "{error}"
    );
}

#[test]
fn the_time_zone_links_instants_to_wall_clocks() {
    let noon = TimestampSecondArray::from(vec![1_719_835_200]);
    let (wall_clock, instant) = (array(noon.clone()), array(noon.with_timezone("Asia/Tokyo")));
    assert_eq!(shown_in(&berlin(), "TIMESTAMP(0)", &instant).unwrap(), "2024-07-01 14:00:00");
    assert_eq!(shown_in(&berlin(), "TIMESTAMP(0)", &wall_clock).unwrap(), "2024-07-01 12:00:00");
    let local = column("TIMESTAMP(0) WITH LOCAL TIME ZONE");
    for (values, seconds) in [(instant, 1_719_835_200), (wall_clock, 1_719_835_200 - 7_200)] {
        let converted = local.convert(&values, &berlin()).unwrap();
        assert_eq!(converted.as_primitive::<TimestampSecondType>().value(0), seconds);
    }
}

#[test]
fn durations_and_intervals_convert() {
    let (day_time, year_month) = ("INTERVAL DAY TO SECOND", "INTERVAL YEAR TO MONTH");
    assert_eq!(
        shown(day_time, DurationMillisecondArray::from(vec![-90_000_001])),
        "-01 01:00:00.001"
    );
    assert_eq!(refusal(day_time, DurationMicrosecondArray::from(vec![1])).kind(), Inexact);
    let mixed = IntervalDayTimeArray::from(vec![IntervalDayTime::new(2, -1)]);
    assert_eq!(shown(day_time, mixed), "+01 23:59:59.999");
    assert_eq!(shown(year_month, IntervalYearMonthArray::from(vec![-14])), "-01-02");
    assert_eq!(shown(year_month, Int64Array::from(vec![14])), "+01-02");
    let months = [IntervalMonthDayNano::new(3, 0, 0), IntervalMonthDayNano::new(3, 1, 0)];
    let error = refusal(year_month, IntervalMonthDayNanoArray::from(months.to_vec()));
    assert_eq!((error.kind(), error.row()), (Inexact, Some(1)));
}

#[test]
fn other_values_become_their_text() {
    assert_eq!(shown("VARCHAR(20)", UInt64Array::from(vec![u64::MAX])), "18446744073709551615");
    assert_eq!(shown("CLOB", decimals(&[10_i128.pow(37) + 1], 37)), format!("1.{:037}", 1));
    assert_eq!(shown("CHAR(11)", Date32Array::from(vec![0])), "1970-01-01 ");
    assert_eq!(
        shown("CLOB", Time32MillisecondArray::from(vec![Some(1_500), None])),
        "00:00:01.500|~"
    );
    assert_eq!(refusal("VARCHAR(2)", Int32Array::from(vec![123])).kind(), WrongLength);
}

#[test]
fn unrelated_types_are_refused_unless_all_is_null() {
    for (declaration, values) in [
        ("DATE", array(Int32Array::from(vec![19_000]))),
        ("INT", array(Date32Array::from(vec![1]))),
        ("GEOMETRY", array(Float64Array::from(vec![1.0]))),
        ("CLOB", array(ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1)])]))),
    ] {
        assert_eq!(shown(declaration, new_null_array(values.data_type(), 2)), "~|~");
        assert_eq!(refusal(declaration, values).kind(), WrongType);
    }
    for declaration in DECLARATIONS {
        assert_eq!(shown(declaration, NullArray::new(3)), "~|~|~");
    }
}

#[test]
fn extreme_values_are_refused_or_survive_as_text() {
    use DataType::*;
    let units =
        [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
    let mut sources = vec![Int32, Int64, UInt64, Float16, Float32, Float64, Date32, Date64];
    sources.extend([Decimal32(9, -128), Decimal128(38, 0), Decimal256(76, 76), Time64(units[3])]);
    sources.extend(
        [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval),
    );
    sources.extend(units.into_iter().flat_map(|unit| {
        [Duration(unit), Timestamp(unit, None), Timestamp(unit, Some("Nowhere".into()))]
    }));
    let mut survivors = 0;
    for source in sources {
        let own = Column::for_field(&Field::new("c", source.clone(), true)).unwrap();
        let columns: Vec<_> = DECLARATIONS.iter().map(|it| column(it)).chain([own]).collect();
        for (fill, top) in [(0xff, 0x7f), (0, 0x80), (0xff, 0xff), (0, 0)] {
            let mut bytes = vec![fill; source.primitive_width().unwrap()];
            *bytes.last_mut().unwrap() = top;
            let data = new_null_array(&source, 1).to_data().into_builder().nulls(None);
            let values = make_array(data.buffers(vec![(&bytes[..]).into()]).build().unwrap());
            for column in &columns {
                let Ok(converted) = column.convert(&values, &berlin()) else { continue };
                let text = column.to_text(&converted, &berlin()).unwrap();
                assert_eq!(&column.convert(&text, &berlin()).unwrap(), &converted, "{source}");
                survivors += 1;
            }
        }
    }
    assert!(survivors > 200, "{survivors}");
}

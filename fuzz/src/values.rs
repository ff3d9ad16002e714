//! Values of the SQL types. The input is a byte for the type, a byte for the format, and then
//! lines of text, one binary value such as WKB, or the type's own memory.

use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, StringArray, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use fastrand::Rng;
use udf_types::{Column, SqlType, TextFormat};

use crate::{accepted, within_memory};

const GEOMETRIES: &str = "POINT (1 -2.5e3)\nLINESTRING (0 0, 1 1)\nPOINT EMPTY\n\
    POLYGON ((0 0, 1 0, 1 1, 0 0))\nMULTIPOINT ((1 2), EMPTY)\nMULTILINESTRING ((0 0, 1 1))\n\
    MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)))\nGEOMETRYCOLLECTION (POINT (1 2), POLYGON EMPTY)";
const MOMENTS: &str = "2024-10-27 02:30:00+02:00\n1969-12-31T23:59:59Z\n2024-02-29";

/// Declarations, each with lines of its values.
const EXAMPLES: [(&str, &str); 24] = [
    ("BOOLEAN", "true\nN\nNULL"),
    ("DECIMAL(1,1)", "-.5\n0"),
    ("DECIMAL(9,2)", "1234567.89\n-1e2"),
    ("DECIMAL(18,0)", "999999999999999999\n+12.0"),
    ("DECIMAL(36,0)", "-999999999999999999999999999999999999"),
    ("DECIMAL(36,36)", "0.123456789012345678901234567890123456\n1e-36"),
    ("DOUBLE", "1.7976931348623157e308\n-0.0\n5e-324\nNaN"),
    ("CHAR(3) ASCII", "a\nabc"),
    ("CHAR(5)", "日本\n"),
    ("VARCHAR(4)", "é\n 日本語"),
    ("VARCHAR(2000000) ASCII", "text"),
    ("DATE", "0001-01-01\n9999-12-31"),
    ("TIMESTAMP(0)", MOMENTS),
    ("TIMESTAMP(5)", "9999-12-31 23:59:59.99999"),
    ("TIMESTAMP(9)", "2262-04-11 23:47:16.854775807"),
    ("TIMESTAMP(3) WITH LOCAL TIME ZONE", MOMENTS),
    ("TIMESTAMP(8) WITH LOCAL TIME ZONE", "1893-04-01 00:06:32.12345678"),
    ("INTERVAL YEAR(2) TO MONTH", "-99-11\n0-1"),
    ("INTERVAL YEAR(9) TO MONTH", "999999999-11"),
    ("INTERVAL DAY(2) TO SECOND(3)", "-1 02:03:04.567"),
    ("INTERVAL DAY(9) TO SECOND(9)", "999999999 23:59:59.999999999"),
    ("HASHTYPE(16 BYTE)", "550e8400-e29b-11d4-a716-446655440000"),
    ("GEOMETRY", GEOMETRIES),
    ("GEOMETRY(4326)", GEOMETRIES),
];
const ZONES: [&str; 4] = ["+00:00", "Europe/Berlin", "-09:30", "Pacific/Apia"];

const DECIMAL_COMMA: u8 = 4;
const AS_BINARY: u8 = 8;
const AS_MEMORY: u8 = 16;

static TYPES: LazyLock<[SqlType; EXAMPLES.len()]> =
    LazyLock::new(|| EXAMPLES.map(|(declaration, _)| declaration.parse().unwrap()));

/// Types of every family, and of every Arrow type that one maps to.
pub(crate) fn types() -> impl Iterator<Item = SqlType> {
    TYPES.iter().copied()
}

pub(crate) fn type_for(choice: u8) -> SqlType {
    TYPES[usize::from(choice) % TYPES.len()]
}

/// A value is refused, or else fits its column and survives as text. A number is never altered.
pub fn check(input: &[u8]) -> bool {
    let [choice, flags, data @ ..] = input else { return false };
    let column = Column::new("c", type_for(*choice));
    let format = TextFormat {
        time_zone: ZONES[usize::from(*flags) % ZONES.len()].parse().unwrap(),
        decimal_comma: flags & DECIMAL_COMMA != 0,
    };
    let array = array_of(column.sql_type, *flags, data);
    let convert = || check_conversion(&column, &array, &format);
    let Some(texts) = within_memory((16 << 10) + 512 * data.len(), convert) else { return false };

    let is_number = matches!(column.sql_type, SqlType::Decimal { .. } | SqlType::Double);
    if let Some(cells) = array.as_string_opt::<i32>().filter(|_| is_number && !format.decimal_comma)
    {
        let number = |text: Option<&str>| text?.trim().parse().ok().filter(|n: &f64| !n.is_nan());
        for (cell, text) in cells.iter().zip(texts.as_string::<i32>()) {
            assert!(number(cell).is_none() || number(cell) == number(text), "{cell:?}, {text:?}");
        }
    }
    true
}

fn array_of(sql_type: SqlType, flags: u8, data: &[u8]) -> ArrayRef {
    match sql_type.data_type().primitive_width() {
        _ if flags & AS_BINARY != 0 => Arc::new(BinaryArray::from_vec(vec![data])),
        Some(width) if flags & AS_MEMORY != 0 => {
            let array = ArrayData::builder(sql_type.data_type()).len(data.len() / width);
            make_array(array.add_buffer(Buffer::from_slice_ref(data)).build().unwrap())
        }
        _ => Arc::new(StringArray::from_iter_values(String::from_utf8_lossy(data).split('\n'))),
    }
}

/// Returns the values as text, unless the column refuses them.
pub(crate) fn check_conversion(
    column: &Column,
    array: &ArrayRef,
    format: &TextFormat,
) -> Option<ArrayRef> {
    let converted = column.convert(array, format);
    if let Some(row) = converted.as_ref().err().and_then(|error| error.row()) {
        assert!(row < array.len());
    }
    let values = accepted(converted)?;
    values.to_data().validate_full().unwrap();
    assert_eq!((values.len(), values.data_type()), (array.len(), &column.sql_type.data_type()));
    assert!(Arc::ptr_eq(&column.admit(&values).unwrap(), &values));

    // A zone can move an instant out of the calendar.
    let texts = match column.sql_type {
        SqlType::LocalTimestamp { .. } => accepted(column.to_text(&values, format))?,
        _ => column.to_text(&values, format).unwrap(),
    };
    let read_back = column.convert(&texts, format).unwrap();
    if matches!(column.sql_type, SqlType::Geometry { .. }) {
        // WKB has two byte orders, so one geometry has several spellings.
        assert_eq!(&column.to_text(&read_back, format).unwrap(), &texts);
    } else {
        assert_eq!(&read_back, &values, "through {texts:?}");
    }
    Some(texts)
}

/// Each example as it was written in each zone, as we write it, and in binary.
pub fn seeds(_: &mut Rng) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (choice, (_, lines)) in (0..).zip(EXAMPLES) {
        let column = Column::new("c", type_for(choice));
        let mut add = |flags: u8, data: &[u8]| seeds.push([&[choice, flags], data].concat());
        (0..).zip(ZONES).for_each(|(zone, _)| add(zone, lines.as_bytes()));
        let format = TextFormat::default();
        for line in lines.split('\n') {
            let value = column.convert(&array_of(column.sql_type, 0, line.as_bytes()), &format);
            let value = value.unwrap();
            let text = column.to_text(&value, &TextFormat { decimal_comma: true, ..format });
            add(DECIMAL_COMMA, text.unwrap().as_string::<i32>().value(0).as_bytes());
            let layout = if value.data_type().is_primitive() { AS_MEMORY } else { AS_BINARY };
            add(layout, value.to_data().buffers().last().unwrap());
        }
    }
    seeds
}

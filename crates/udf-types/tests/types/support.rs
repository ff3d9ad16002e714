use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use udf_types::{Column, TextFormat, ValueError, ValueErrorKind};

/// One declaration of each family and of each Arrow type that it can map to.
pub(crate) const DECLARATIONS: &[&str] = &[
    "BOOLEAN",
    "DECIMAL(9,2)",
    "DECIMAL(18,0)",
    "DECIMAL(36,36)",
    "DOUBLE PRECISION",
    "CHAR(3) ASCII",
    "VARCHAR(20)",
    "DATE",
    "TIMESTAMP(0)",
    "TIMESTAMP(2)",
    "TIMESTAMP(9)",
    "TIMESTAMP(6) WITH LOCAL TIME ZONE",
    "INTERVAL YEAR(8) TO MONTH",
    "INTERVAL YEAR(9) TO MONTH",
    "INTERVAL DAY(6) TO SECOND(9)",
    "HASHTYPE(4 BYTE)",
    "GEOMETRY(4326)",
];

pub(crate) fn column(declaration: &str) -> Column {
    Column::new("c", declaration.parse().unwrap())
}

pub(crate) fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub(crate) fn texts(texts: &[&str]) -> ArrayRef {
    array(StringArray::from(texts.to_vec()))
}

pub(crate) fn berlin() -> TextFormat {
    TextFormat { time_zone: "Europe/Berlin".parse().unwrap(), ..TextFormat::default() }
}

/// The converted values as text, with `|` between them and `~` for NULL.
pub(crate) fn shown_in(
    format: &TextFormat,
    declaration: &str,
    values: &ArrayRef,
) -> Result<String, ValueError> {
    let column = column(declaration);
    let converted = column.convert(values, format)?;
    assert_eq!(*converted.data_type(), column.sql_type.data_type());
    converted.to_data().validate_full().unwrap();
    let texts = column.to_text(&converted, format)?;
    let cells: Vec<_> = texts.as_string::<i32>().iter().map(|text| text.unwrap_or("~")).collect();
    Ok(cells.join("|"))
}

#[track_caller]
pub(crate) fn shown(declaration: &str, values: impl Array + 'static) -> String {
    shown_in(&TextFormat::default(), declaration, &array(values)).unwrap()
}

#[track_caller]
pub(crate) fn refusal(declaration: &str, values: impl Array + 'static) -> ValueError {
    shown_in(&TextFormat::default(), declaration, &array(values)).unwrap_err()
}

/// Checks that each spelling reads as the `clean` one.
#[track_caller]
pub(crate) fn reads(format: &TextFormat, declaration: &str, clean: &str, spellings: &[&str]) {
    for spelling in spellings {
        let read = shown_in(format, declaration, &texts(&[spelling]));
        assert_eq!(read.as_deref(), Ok(clean), "{spelling:?}");
    }
}

#[track_caller]
pub(crate) fn refuses(
    format: &TextFormat,
    declaration: &str,
    kind: ValueErrorKind,
    cells: &[&str],
) {
    for cell in cells {
        let read = shown_in(format, declaration, &texts(&[cell]));
        assert_eq!(
            read.map_err(|error| (error.kind(), error.row())),
            Err((kind, Some(0))),
            "{cell:?}"
        );
    }
}

/// Every text that lacks one character of `text`, has one replaced, or stops early.
pub(crate) fn damaged(text: &str) -> impl Iterator<Item = String> {
    text.char_indices().flat_map(move |(at, char)| {
        let (start, end) = (&text[..at], &text[at + char.len_utf8()..]);
        let patches =
            ["", "é", "\"", "'", "-", ".", "\\", "0", "99999999999999999999999999999999999999999"];
        patches.into_iter().map(move |patch| format!("{start}{patch}{end}")).chain([start.into()])
    })
}

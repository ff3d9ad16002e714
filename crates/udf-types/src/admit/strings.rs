//! Checks of `CHAR` and `VARCHAR`. Offsets settle most of them, without a look at the text.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::NullBuffer;

use super::char_counts::CharCounts;
use super::with_nulls_where;
use crate::error::{Excerpt, Fault, Flaw};
use crate::{Charset, ValueErrorKind};

pub(super) fn admit_varchar(
    array: &ArrayRef,
    length: u32,
    charset: Charset,
) -> Result<ArrayRef, Fault> {
    let strings = array.as_string::<i32>();
    let survey = Survey::of(strings, length);
    check_charset(strings, charset, length)?;
    // A value has no more characters than bytes.
    if survey.has_more_bytes {
        count_missing(strings, length)?;
    }
    Ok(without_empty_strings(array, &survey))
}

pub(super) fn admit_char(
    array: &ArrayRef,
    length: u32,
    charset: Charset,
) -> Result<ArrayRef, Fault> {
    let strings = array.as_string::<i32>();
    let survey = Survey::of(strings, length);
    check_charset(strings, charset, length)?;
    let array = without_empty_strings(array, &survey);
    let strings = array.as_string::<i32>();
    if !survey.has_more_bytes && !survey.has_fewer_bytes && strings.is_ascii() {
        return Ok(array);
    }
    match count_missing(strings, length)? {
        0 => Ok(array),
        missing => padded(strings, length as usize, missing),
    }
}

fn without_empty_strings(array: &ArrayRef, survey: &Survey) -> ArrayRef {
    let strings = array.as_string::<i32>();
    if survey.empty_rows == 0 || survey.empty_rows == empty_nulls(strings) {
        return Arc::clone(array);
    }
    let offsets = strings.value_offsets();
    with_nulls_where(array, |row| offsets[row] == offsets[row + 1])
}

fn padded(strings: &StringArray, length: usize, missing: usize) -> Result<ArrayRef, Fault> {
    let bytes = missing + strings.iter().flatten().map(str::len).sum::<usize>();
    Fault::check_array_size(bytes)?;
    let (mut padded, spaces) =
        (StringBuilder::with_capacity(strings.len(), bytes), " ".repeat(length));
    for (text, chars) in strings.iter().zip(CharCounts::new(strings).rows()) {
        match text {
            Some(text) => {
                padded.write_str(text).expect("a builder takes any text");
                padded.append_value(&spaces[chars..]);
            }
            None => padded.append_null(),
        }
    }
    Ok(Arc::new(padded.finish()))
}

/// How the byte lengths of all rows, NULL or not, compare to a declared length.
struct Survey {
    has_more_bytes: bool,
    /// Leaves out empty rows.
    has_fewer_bytes: bool,
    empty_rows: usize,
}

impl Survey {
    // Inlined, so that each caller's loop computes only the fields that it reads.
    #[inline(always)]
    fn of(strings: &StringArray, length: u32) -> Self {
        let (offsets, length) = (strings.value_offsets(), length.cast_signed());
        let (mut more, mut fewer, mut empty) = (0_u32, 0_u32, 0_u32);
        for (end, start) in offsets[1..].iter().zip(offsets) {
            let bytes = end.wrapping_sub(*start);
            more |= u32::from(bytes > length);
            fewer |= u32::from(bytes < length) & u32::from(bytes != 0);
            empty = empty.wrapping_add(u32::from(bytes == 0));
        }
        Self { has_more_bytes: more != 0, has_fewer_bytes: fewer != 0, empty_rows: empty as usize }
    }
}

/// How many NULL rows are empty. If that is all the empty rows, there is no empty string to turn into NULL.
fn empty_nulls(strings: &StringArray) -> usize {
    let offsets = strings.value_offsets();
    let null_rows = strings.nulls().map(NullBuffer::inner).map(|valid| !valid);
    null_rows.map_or(0, |rows| {
        rows.set_indices().filter(|&row| offsets[row] == offsets[row + 1]).count()
    })
}

fn check_charset(strings: &StringArray, charset: Charset, length: u32) -> Result<(), Fault> {
    if charset != Charset::Ascii || strings.is_ascii() {
        return Ok(());
    }
    let Some(row) = strings.iter().position(|text| text.is_some_and(|it| !it.is_ascii())) else {
        return Ok(());
    };
    // The first bad row is the one to report.
    count_missing(&strings.slice(0, row), length)?;
    let flaw = Flaw(ValueErrorKind::WrongCharset, "has characters outside ASCII");
    Err(flaw.at(row, Excerpt(strings.value(row))))
}

/// How many characters all the values lack to have `length`. None may have more.
fn count_missing(strings: &StringArray, length: u32) -> Result<usize, Fault> {
    let mut missing = 0;
    for (row, chars) in CharCounts::new(strings).rows().enumerate() {
        if strings.is_valid(row) {
            missing += (length as usize).checked_sub(chars).ok_or_else(|| {
                let predicate = format!("is too long: {chars} characters");
                Fault::at(row, ValueErrorKind::WrongLength, Excerpt(strings.value(row)), predicate)
            })?;
        }
    }
    Ok(missing)
}

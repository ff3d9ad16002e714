//! Checks of `CHAR` and `VARCHAR`. Offsets settle most of them, without a look at the text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::NullBuffer;

use super::with_nulls_where;
use crate::arrays::write_texts;
use crate::error::{Excerpt, Fault, Flaw};
use crate::{Charset, ValueErrorKind};

pub(super) fn admit_varchar(
    array: &ArrayRef,
    length: u32,
    charset: Charset,
) -> Result<ArrayRef, Fault> {
    let strings = array.as_string::<i32>();
    let survey = Survey::of(strings, length);
    // A value has no more characters than bytes.
    if survey.has_more_bytes || (charset == Charset::Ascii && !strings.is_ascii()) {
        check_rows(strings, length as usize, charset)?;
    }
    if survey.empty_rows == 0 || survey.empty_rows == empty_nulls(strings) {
        return Ok(Arc::clone(array));
    }
    let offsets = strings.value_offsets();
    Ok(with_nulls_where(array, |row| offsets[row] == offsets[row + 1]))
}

pub(super) fn admit_char(
    array: &ArrayRef,
    length: u32,
    charset: Charset,
) -> Result<ArrayRef, Fault> {
    let array = admit_varchar(array, length, charset)?;
    let strings = array.as_string::<i32>();
    if !Survey::of(strings, length).has_fewer_bytes && strings.is_ascii() {
        return Ok(array);
    }
    let padding = |text: &str| length as usize - text.chars().count();
    let added: usize = strings.iter().flatten().map(padding).sum();
    if added == 0 {
        return Ok(array);
    }
    let bytes = added + strings.iter().flatten().map(str::len).sum::<usize>();
    let spaces = " ".repeat(length as usize);
    write_texts(strings, bytes, |row, out| {
        let text = strings.value(row);
        out.push_str(text);
        out.push_str(&spaces[..padding(text)]);
        Ok(())
    })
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

fn check_rows(strings: &StringArray, length: usize, charset: Charset) -> Result<(), Fault> {
    for (row, text) in strings.iter().enumerate() {
        let Some(text) = text else { continue };
        if charset == Charset::Ascii && !text.is_ascii() {
            let flaw = Flaw(ValueErrorKind::WrongCharset, "has characters outside ASCII");
            return Err(flaw.at(row, Excerpt(text)));
        }
        if text.len() > length && text.chars().count() > length {
            let predicate = format!("is too long: {} characters", text.chars().count());
            return Err(Fault::at(row, ValueErrorKind::WrongLength, Excerpt(text), predicate));
        }
    }
    Ok(())
}

//! Values as text.

use arrow_array::ArrayRef;
use arrow_array::timezone::Tz;

use crate::SqlType;
use crate::error::Fault;

/// How values are spelled as text.
#[derive(Clone, Copy, Debug)]
pub struct TextFormat {
    /// The zone whose clocks link instants to wall-clock times. Parse one from `Europe/Berlin` or `+05:30`.
    pub time_zone: Tz,
    /// Whether numbers are written as `1,5`.
    pub decimal_comma: bool,
}

/// UTC, and a decimal point.
impl Default for TextFormat {
    fn default() -> Self {
        Self { time_zone: "+00:00".parse().expect("a valid offset"), decimal_comma: false }
    }
}

pub(crate) fn print(_: SqlType, array: &ArrayRef, _: &TextFormat) -> Result<ArrayRef, Fault> {
    arrow_cast::cast(array, &arrow_schema::DataType::Utf8)
        .map_err(|error| Fault::of_array(crate::ValueErrorKind::WrongType, error.to_string()))
}

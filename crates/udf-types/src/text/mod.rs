//! Values as text: read as people save them, and written as Exasol does.

mod datetime;
mod hash;
mod interval;
pub(crate) mod number;
mod parse;
mod print;
mod scanner;

use arrow_array::timezone::Tz;

pub(crate) use parse::parse;
pub(crate) use print::print;

/// How values are spelled as text.
#[derive(Clone, Copy, Debug)]
pub struct TextFormat {
    /// The zone whose clocks link instants to wall-clock times. Parse one from `Europe/Berlin` or `+05:30`.
    pub time_zone: Tz,
    /// Whether numbers are written as `1,5`.
    pub decimal_comma: bool,
}

impl TextFormat {
    pub(crate) fn decimal_mark(&self) -> char {
        if self.decimal_comma { ',' } else { '.' }
    }
}

/// UTC, and a decimal point.
impl Default for TextFormat {
    fn default() -> Self {
        Self { time_zone: "+00:00".parse().expect("a valid offset"), decimal_comma: false }
    }
}

//! Learns from a column's unmistakable cells how to read those that could mean two things.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use udf_types::{Column, SqlType, TextFormat, Tz, ValueError};

use crate::bytes_of;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum DateOrder {
    /// The day comes first
    Dmy,
    /// The month comes first
    Mdy,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl DecimalMark {
    fn char(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    /// Whether `number` is like `1,234`, with this mark.
    fn may_split_thousands(self, number: &str) -> bool {
        let parts =
            number.trim().trim_start_matches(['-', '+', '\u{2212}']).split_once(self.char());
        parts.is_some_and(|(lead, rest)| {
            matches!((lead.len(), rest.len()), (1..=3, 3))
                && !lead.starts_with('0')
                && lead.bytes().chain(rest.bytes()).all(|byte| byte.is_ascii_digit())
        })
    }
}

/// What is known of a column's decimal mark.
#[derive(Clone, Copy)]
pub(super) enum MarkEvidence {
    None,
    /// Semicolons between cells are the habit of those who write decimal commas.
    Semicolons,
    Seen(DecimalMark),
    Stated(DecimalMark),
}

/// How one column spells its numbers and dates.
#[derive(Clone)]
pub(super) struct Spelling {
    pub time_zone: Tz,
    pub mark: MarkEvidence,
    pub date_order: Option<DateOrder>,
}

impl Spelling {
    pub(super) fn convert(
        &mut self,
        column: &Column,
        cells: &ArrayRef,
    ) -> Result<ArrayRef, ValueError> {
        use SqlType::{Date, Decimal, Double, LocalTimestamp, Timestamp};
        let mut format = TextFormat { time_zone: self.time_zone, decimal_comma: false };
        let respelled = match (cells.as_string_opt::<i32>(), column.sql_type) {
            (Some(texts), Decimal { .. } | Double) => {
                let mark = self.learn_mark(texts);
                format.decimal_comma = mark == DecimalMark::Comma;
                matches!(self.mark, MarkEvidence::Stated(_)).then(|| with_decimals(texts, mark))
            }
            (Some(texts), Date | Timestamp { .. } | LocalTimestamp { .. }) => {
                let dates = texts.iter().flatten().filter_map(YearLast::parse);
                self.date_order =
                    self.date_order.or_else(|| agreed(dates.filter_map(|date| date.order())));
                self.date_order.map(|order| year_first(texts, order))
            }
            _ => None,
        };
        column.convert(respelled.as_ref().unwrap_or(cells), &format)
    }

    /// Conversion refuses a lone mark that is not this one and may split thousands.
    fn learn_mark(&mut self, texts: &StringArray) -> DecimalMark {
        let habit = match self.mark {
            MarkEvidence::Seen(mark) | MarkEvidence::Stated(mark) => return mark,
            MarkEvidence::Semicolons => DecimalMark::Comma,
            MarkEvidence::None => DecimalMark::Point,
        };
        if memchr::memchr2(b'.', b',', bytes_of(texts)).is_none() {
            return habit;
        }
        let marks = || texts.iter().flatten().filter_map(decimal_mark);
        let has_points =
            || texts.iter().flatten().any(|it| DecimalMark::Point.may_split_thousands(it));
        let mark = match agreed(marks()) {
            Some(mark) => mark,
            None if marks().next().is_none() && has_points() => habit,
            None => DecimalMark::Point,
        };
        self.mark = MarkEvidence::Seen(mark);
        mark
    }
}

/// The value of a cell that is plainly a number, with either decimal mark.
pub fn number_in(cell: &str) -> Option<f64> {
    let cell = cell.trim();
    let number: Result<f64, _> =
        if cell.contains(',') { cell.replace(',', ".").parse() } else { cell.parse() };
    number.ok().filter(|number| number.is_finite())
}

/// What all the witnesses say, if there are any.
fn agreed<T: PartialEq>(mut witnesses: impl Iterator<Item = T>) -> Option<T> {
    witnesses.next().filter(|first| witnesses.all(|other| other == *first))
}

/// The number's last mark, if it cannot stand between thousands.
pub(super) fn decimal_mark(number: &str) -> Option<DecimalMark> {
    let at = number.rfind([',', '.'])?;
    let mark = if number[at..].starts_with(',') { DecimalMark::Comma } else { DecimalMark::Point };
    (!mark.may_split_thousands(number) && !number[..at].contains(mark.char())).then_some(mark)
}

/// Adds `mark` to each `1,234` or `1.234` that has the other one, which leaves it a single meaning.
fn with_decimals(texts: &StringArray, mark: DecimalMark) -> ArrayRef {
    let respelled = texts.iter().map(|text| {
        text.map(|text| match mark.other().may_split_thousands(text) {
            true => Cow::Owned(format!("{}{}0", text.trim_end(), mark.char())),
            false => Cow::Borrowed(text),
        })
    });
    Arc::new(respelled.collect::<StringArray>())
}

/// A date such as `01/02/2026`, and what follows it.
struct YearLast<'a> {
    first: u8,
    second: u8,
    year: &'a str,
    time: &'a str,
}

impl<'a> YearLast<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        if text
            .as_bytes()
            .first_chunk::<3>()
            .is_some_and(|lead| lead.iter().all(u8::is_ascii_digit))
        {
            return None;
        }
        let mut parts = text.trim().splitn(3, ['/', '-', '.']);
        let mut number = || parts.next().filter(|part| part.len() <= 2)?.parse().ok();
        let (first, second) = (number()?, number()?);
        let rest = parts.next()?;
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        (digits == 4).then(|| Self { first, second, year: &rest[..4], time: &rest[4..] })
    }

    fn order(&self) -> Option<DateOrder> {
        match (self.first, self.second) {
            (13.., ..=12) => Some(DateOrder::Dmy),
            (..=12, 13..) => Some(DateOrder::Mdy),
            _ => None,
        }
    }
}

fn year_first(texts: &StringArray, order: DateOrder) -> ArrayRef {
    let mut respelled = StringBuilder::new();
    for text in texts {
        let Some(YearLast { first, second, year, time }) = text.and_then(YearLast::parse) else {
            respelled.append_option(text);
            continue;
        };
        let (month, day) = if order == DateOrder::Dmy { (second, first) } else { (first, second) };
        write!(respelled, "{year}-{month:02}-{day:02}").expect("a builder takes any text");
        respelled.append_value(time);
    }
    Arc::new(respelled.finish())
}

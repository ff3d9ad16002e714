//! Learns from a column's unmistakable cells how to read those that could mean two things.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use udf_types::{Column, SqlType, TextFormat, Tz, ValueError};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum DateOrder {
    /// The day comes first
    Dmy,
    /// The month comes first
    Mdy,
}

/// How one column spells its numbers and dates.
#[derive(Clone)]
pub(super) struct Spelling {
    format: TextFormat,
    date_order: Option<DateOrder>,
    has_learned: bool,
}

impl Spelling {
    pub(super) fn new(time_zone: Tz, decimal_comma: bool, date_order: Option<DateOrder>) -> Self {
        Self { format: TextFormat { time_zone, decimal_comma }, date_order, has_learned: false }
    }

    pub(super) fn convert(
        &mut self,
        column: &Column,
        cells: &ArrayRef,
    ) -> Result<ArrayRef, ValueError> {
        match (cells.as_string_opt::<i32>(), column.sql_type) {
            (Some(texts), SqlType::Decimal { .. } | SqlType::Double) => {
                if !self.has_learned && !self.format.decimal_comma {
                    let mark = agreed(texts.iter().flatten().filter_map(decimal_mark));
                    self.has_learned = mark.is_some();
                    self.format.decimal_comma = mark == Some(',');
                }
                column.convert(cells, &self.format)
            }
            (
                Some(texts),
                SqlType::Date | SqlType::Timestamp { .. } | SqlType::LocalTimestamp { .. },
            ) => {
                let dates = texts.iter().flatten().filter_map(YearLast::parse);
                self.date_order =
                    self.date_order.or_else(|| agreed(dates.filter_map(|date| date.order())));
                match self.date_order {
                    Some(order) => column.convert(&year_first(texts, order), &self.format),
                    None => column.convert(cells, &self.format),
                }
            }
            // Values that become text always get a decimal point.
            _ => column.convert(cells, &TextFormat { decimal_comma: false, ..self.format }),
        }
    }
}

/// The value of a cell that is plainly a number, with either decimal mark.
pub(crate) fn number_in(cell: &str) -> Option<f64> {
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
fn decimal_mark(number: &str) -> Option<char> {
    let at = number.rfind([',', '.'])?;
    let (whole, mark) = (number[..at].trim_start_matches([' ', '-', '+']), number.as_bytes()[at]);
    let decimals = number[at + 1..].bytes().take_while(u8::is_ascii_digit).count();
    let may_be_thousands = decimals == 3 && (1..=3).contains(&whole.len()) && whole != "0";
    (!may_be_thousands && !whole.contains(char::from(mark))).then_some(mark.into())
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

//! Intervals as Exasol's literals: `+02-06`, `-3 04:05:06.789`, or in full, `INTERVAL '90' MINUTE`.

use arrow_buffer::IntervalMonthDayNano;

use super::datetime::write_clock;
use super::number::write_padded;
use super::scanner::{Scanner, value_of};
use crate::error::Flaw;
use crate::time::NANOS_PER_SECOND;

/// One field of a literal.
struct Unit {
    name: &'static str,
    /// What stands before it, unless it leads.
    separator: char,
    /// Its length in the smallest unit.
    size: i64,
}

const YEAR_MONTH: &[Unit] = &[
    Unit { name: "YEAR", separator: ' ', size: 12 },
    Unit { name: "MONTH", separator: '-', size: 1 },
];
const DAY_TIME: &[Unit] = &[
    Unit { name: "DAY", separator: ' ', size: 86_400 },
    Unit { name: "HOUR", separator: ' ', size: 3_600 },
    Unit { name: "MINUTE", separator: ':', size: 60 },
    Unit { name: "SECOND", separator: ':', size: 1 },
];

const NOT_YEAR_MONTH: Flaw =
    Flaw::malformed("is not an interval such as 2-06 or INTERVAL '30' MONTH");
const NOT_DAY_TIME: Flaw =
    Flaw::malformed("is not an interval such as 3 04:05:06.789 or INTERVAL '90' MINUTE");

pub(super) fn parse_months(text: &str) -> Result<i128, Flaw> {
    let (value, units) = full_literal(text, YEAR_MONTH).unwrap_or((text, YEAR_MONTH));
    let mut scanner = Scanner(value);
    let sign = if scanner.sign() { -1 } else { 1 };
    let months = fields(&mut scanner, units, NOT_YEAR_MONTH)?;
    if scanner.is_done() { Ok(sign * months) } else { Err(NOT_YEAR_MONTH) }
}

pub(super) fn parse_nanos(text: &str) -> Result<i128, Flaw> {
    let (value, units) = match full_literal(text, DAY_TIME) {
        Some(literal) => literal,
        None => match (text.contains(' '), text.matches(':').count()) {
            (true, colons @ 1..=2) => (text, &DAY_TIME[..2 + colons]),
            (false, 2) => (text, &DAY_TIME[1..]),
            (false, 1) => {
                return Err(Flaw::ambiguous(
                    "is ambiguous: it may be HH:MM or MM:SS; write HH:MM:SS",
                ));
            }
            _ => return Err(NOT_DAY_TIME),
        },
    };
    let mut scanner = Scanner(value);
    let sign = if scanner.sign() { -1 } else { 1 };
    let seconds = fields(&mut scanner, units, NOT_DAY_TIME)?;
    let nanos = if matches!(units, [.., Unit { size: 1, .. }]) { scanner.nanos()? } else { 0 };
    let total = seconds * i128::from(NANOS_PER_SECOND) + i128::from(nanos);
    if scanner.is_done() { Ok(sign * total) } else { Err(NOT_DAY_TIME) }
}

/// The quoted value and the units of `INTERVAL 'value' FIRST [TO LAST]`. The column's precisions apply, not its own.
fn full_literal<'a>(text: &'a str, units: &'static [Unit]) -> Option<(&'a str, &'static [Unit])> {
    let mut scanner = Scanner(text);
    scanner.take_word("INTERVAL").then_some(())?;
    let (value, qualifier) = scanner.0.trim_start().strip_prefix('\'')?.split_once('\'')?;
    let unit = |scanner: &mut Scanner| {
        scanner.skip_spaces();
        let position = units.iter().position(|unit| scanner.take_word(unit.name))?;
        scanner.skip_spaces();
        if scanner.take('(') {
            scanner.take_while(|byte| byte.is_ascii_digit() || b", ".contains(byte));
            scanner.take(')').then_some(())?;
            scanner.skip_spaces();
        }
        Some(position)
    };
    let mut scanner = Scanner(qualifier);
    let first = unit(&mut scanner)?;
    let last = if scanner.take_word("TO") { unit(&mut scanner)? } else { first };
    (scanner.is_done() && first <= last).then(|| (value.trim(), &units[first..=last]))
}

/// The total of one field for each of `units`. Only the first may exceed the unit above it.
fn fields(scanner: &mut Scanner, units: &[Unit], malformed: Flaw) -> Result<i128, Flaw> {
    let mut total = 0;
    let mut above: Option<&Unit> = None;
    for unit in units {
        let is_separated = above.is_none() || scanner.take(unit.separator);
        let digits = Some(scanner.digits()).filter(|digits| is_separated && !digits.is_empty());
        let amount = i128::from(value_of(digits.ok_or(malformed)?)) * i128::from(unit.size);
        if above.is_some_and(|above| amount >= above.size.into()) {
            return Err(Flaw::malformed(
                "has more than 11 months, 23 hours, 59 minutes or 59 seconds",
            ));
        }
        (total, above) = (total + amount, Some(unit));
    }
    Ok(total)
}

pub(super) fn write_months(months: i64, precision: u8, out: &mut String) {
    out.push(if months < 0 { '-' } else { '+' });
    write_padded(months.unsigned_abs() / 12, precision.into(), out);
    out.push('-');
    write_padded(months.unsigned_abs() % 12, 2, out);
}

/// Writes a normalised interval.
pub(super) fn write_day_time(
    value: IntervalMonthDayNano,
    precision: u8,
    fraction: u8,
    out: &mut String,
) {
    out.push(if value.days < 0 || value.nanoseconds < 0 { '-' } else { '+' });
    write_padded(value.days.unsigned_abs().into(), precision.into(), out);
    out.push(' ');
    let (nanos, second) = (value.nanoseconds.unsigned_abs(), NANOS_PER_SECOND.unsigned_abs());
    write_clock(nanos / second, (nanos % second) as u32, fraction, out);
}

//! Dates and timestamps as text.

use chrono::{Datelike, Month, NaiveDate, Weekday};

use super::number::{write_padded, write_two_digits};
use super::scanner::{Scanner, value_of};
use crate::error::Flaw;
use crate::time::{Moment, OUTSIDE_CALENDAR, SECONDS_PER_DAY};

const NOT_A_DATE: Flaw = Flaw::malformed("is not a date such as 2024-12-31");
const NOT_A_TIME: Flaw = Flaw::malformed("does not end in a time such as 23:59:59.999+01:00");

/// A date and time as written.
pub(super) struct Written {
    pub wall_clock: Moment,
    /// Seconds ahead of UTC, if the text says.
    pub offset: Option<i32>,
}

pub(super) fn parse(text: &str) -> Result<Written, Flaw> {
    let mut scanner = Scanner(text);
    let mut wall_clock = Moment::from_days(date(&mut scanner)?.to_epoch_days());
    if scanner.is_done() {
        return Ok(Written { wall_clock, offset: None });
    }
    if !scanner.take_word("T") {
        scanner.take(',');
        scanner.skip_spaces();
    }
    let (seconds, nanos) = time_of_day(&mut scanner)?;
    wall_clock = Moment { seconds: wall_clock.seconds + seconds, nanos };
    let offset = offset(&mut scanner)?;
    if scanner.is_done() { Ok(Written { wall_clock, offset }) } else { Err(NOT_A_TIME) }
}

/// One of a date's three parts.
#[derive(Clone, Copy)]
enum Part {
    /// One or two digits.
    Short(u32),
    Year(i64),
    MonthName(u32),
}

fn date(scanner: &mut Scanner) -> Result<NaiveDate, Flaw> {
    let mut ahead = *scanner;
    let name = Some(ahead.letters()).filter(|name| !name.is_empty());
    let weekday = name.and_then(|name| name.parse::<Weekday>().ok());
    if weekday.is_some() {
        separator(&mut ahead);
        *scanner = ahead;
    }
    let (year, month, day) = year_month_day(scanner)?;
    // The years next to the calendar's ends can still be within it in another zone.
    if year > 10_000 {
        return Err(OUTSIDE_CALENDAR);
    }
    match NaiveDate::from_ymd_opt(year as i32, month, day) {
        None => Err(Flaw::malformed("is not a day of the calendar")),
        Some(date) if weekday.is_some_and(|weekday| weekday != date.weekday()) => {
            Err(Flaw::malformed("names the wrong day of the week"))
        }
        Some(date) => Ok(date),
    }
}

fn year_month_day(scanner: &mut Scanner) -> Result<(i64, u32, u32), Flaw> {
    use Part::{MonthName, Short, Year};
    if let Some([century, year, month, day]) = scanner.take_pairs(b"0000-00-00") {
        return Ok(((century * 100 + year).into(), month, day));
    }
    let mut ahead = *scanner;
    if let compact = ahead.digits()
        && compact.len() == 8
    {
        *scanner = ahead;
        let digits = value_of(compact);
        return Ok((digits / 10_000, (digits / 100 % 100) as u32, (digits % 100) as u32));
    }
    let first = part(scanner)?;
    let has_dots = separator(scanner) == ".";
    let second = part(scanner)?;
    separator(scanner);
    match (first, second, part(scanner)?) {
        (Year(year), Short(month) | MonthName(month), Short(day))
        | (Short(day), MonthName(month), Year(year))
        | (MonthName(month), Short(day), Year(year)) => Ok((year, month, day)),
        (Short(day), Short(month), Year(year)) if has_dots || day > 12 || day == month => {
            Ok((year, month, day))
        }
        (Short(month), Short(day), Year(year)) if day > 12 => Ok((year, month, day)),
        (Short(_), Short(_), Year(_)) => Err(Flaw::ambiguous(
            "is ambiguous: the day or the month may come first; write it as YYYY-MM-DD",
        )),
        (Short(_), Short(_) | MonthName(_), Short(_)) | (MonthName(_), Short(_), Short(_)) => {
            Err(Flaw::ambiguous("is ambiguous: its year needs four digits"))
        }
        _ => Err(NOT_A_DATE),
    }
}

fn part(scanner: &mut Scanner) -> Result<Part, Flaw> {
    let digits = scanner.digits();
    match digits.len() {
        0 => {
            let name = scanner.letters();
            let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
            let month: Month = name.parse().map_err(|_| NOT_A_DATE)?;
            Ok(Part::MonthName(month.number_from_month()))
        }
        1 | 2 => {
            let _ordinal = ["st", "nd", "rd", "th"].into_iter().any(|end| scanner.take_word(end));
            Ok(Part::Short(value_of(digits) as u32))
        }
        3 => Err(NOT_A_DATE),
        _ => Ok(Part::Year(value_of(digits))),
    }
}

/// Takes one mark and any spaces, and returns the mark.
fn separator<'a>(scanner: &mut Scanner<'a>) -> &'a str {
    let mark = ["-", "/", ".", ","].into_iter().find(|mark| scanner.take_word(mark));
    scanner.skip_spaces();
    mark.unwrap_or_default()
}

/// Reads `H:MM[:SS]` or `HHMM[SS]` or `H`, and says how many of the fields are there.
fn clock(scanner: &mut Scanner) -> Result<([i64; 3], usize), Flaw> {
    let (fields, count) = match scanner.take_pairs(b"00:00:00") {
        Some(fields) => (fields.map(i64::from), 3),
        None => other_clock(scanner)?,
    };
    match fields {
        [..24, ..60, ..60] => Ok((fields, count)),
        _ => Err(Flaw::malformed("has a time that is not between 00:00:00 and 23:59:59")),
    }
}

fn other_clock(scanner: &mut Scanner) -> Result<([i64; 3], usize), Flaw> {
    let digits = scanner.digits();
    let (mut fields, mut count) = ([value_of(digits), 0, 0], 1);
    match digits.len() {
        1 | 2 => {
            while count < 3 && scanner.take(':') {
                let field = Some(scanner.digits()).filter(|field| field.len() == 2);
                fields[count] = value_of(field.ok_or(NOT_A_TIME)?);
                count += 1;
            }
        }
        4 | 6 => {
            count = digits.len() / 2;
            (0..count).for_each(|index| fields[index] = value_of(&digits[2 * index..][..2]));
        }
        _ => return Err(NOT_A_TIME),
    }
    Ok((fields, count))
}

fn time_of_day(scanner: &mut Scanner) -> Result<(i64, u32), Flaw> {
    let ([hour, minute, second], fields) = clock(scanner)?;
    let nanos = if fields == 3 { scanner.nanos()? } else { 0 };
    scanner.skip_spaces();
    let half_day = [("AM", 0), ("PM", 12)].into_iter().find(|(word, _)| scanner.take_word(word));
    let hour = match half_day {
        Some((_, start)) if (1..=12).contains(&hour) => start + hour % 12,
        None if fields > 1 => hour,
        _ => return Err(NOT_A_TIME),
    };
    scanner.skip_spaces();
    Ok((hour * 3_600 + minute * 60 + second, nanos))
}

fn offset(scanner: &mut Scanner) -> Result<Option<i32>, Flaw> {
    let names_utc = match scanner.letters() {
        "" => false,
        name if ["Z", "UTC", "GMT"].iter().any(|utc| name.eq_ignore_ascii_case(utc)) => true,
        _ => {
            return Err(Flaw::ambiguous(
                "names a zone other than UTC; write an offset such as +01:00",
            ));
        }
    };
    if !scanner.0.starts_with(['+', '-', '\u{2212}']) {
        return Ok(names_utc.then_some(0));
    }
    let sign = if scanner.sign() { -1 } else { 1 };
    let ([hours, minutes, seconds], _) = clock(scanner)?;
    Ok(Some(sign * (hours * 3_600 + minutes * 60 + seconds) as i32))
}

pub(super) fn write_date(moment: Moment, out: &mut String) -> Result<(), Flaw> {
    let date = moment.civil()?;
    match date.year().try_into().map_err(|_| OUTSIDE_CALENDAR)? {
        year @ ..10_000 => [year / 100, year].into_iter().for_each(|it| write_two_digits(it, out)),
        year => write_padded(u64::from(year), 4, out),
    }
    for field in [date.month(), date.day()] {
        out.push('-');
        write_two_digits(field, out);
    }
    Ok(())
}

pub(super) fn write_timestamp(moment: Moment, precision: u8, out: &mut String) -> Result<(), Flaw> {
    write_date(moment, out)?;
    out.push(' ');
    write_clock(moment.seconds.rem_euclid(SECONDS_PER_DAY) as u64, moment.nanos, precision, out);
    Ok(())
}

/// Writes less than a day as `HH:MM:SS` and `precision` digits of a fraction.
pub(super) fn write_clock(seconds: u64, nanos: u32, precision: u8, out: &mut String) {
    write_two_digits((seconds / 3_600) as u32, out);
    for field in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        write_two_digits(field as u32, out);
    }
    if precision > 0 {
        out.push('.');
        write_padded((nanos / 10_u32.pow(9 - u32::from(precision))).into(), precision.into(), out);
    }
}

/// Writes `+HH:MM`, and seconds only if there are any.
pub(super) fn write_offset(seconds: i64, out: &mut String) {
    out.push(if seconds < 0 { '-' } else { '+' });
    write_clock(seconds.unsigned_abs(), 0, 0, out);
    if seconds % 60 == 0 {
        out.truncate(out.len() - ":00".len());
    }
}

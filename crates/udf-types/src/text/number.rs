//! Numbers as text.

use core::fmt::NumBuffer;

use super::scanner::{Scanner, value_of};
use crate::ValueErrorKind;
use crate::error::Flaw;

const NOT_A_NUMBER: Flaw = Flaw::malformed("is not a number");
pub(crate) const NOT_A_DOUBLE: Flaw =
    Flaw(ValueErrorKind::Inexact, "has more digits than DOUBLE PRECISION keeps");

/// Reads numbers with one kind of decimal mark, and with or without marks between thousands.
pub(super) struct NumberReader {
    decimal_comma: bool,
    respelled: String,
}

impl NumberReader {
    pub(super) fn new(decimal_comma: bool) -> Self {
        Self { decimal_comma, respelled: String::new() }
    }

    #[inline]
    pub(super) fn decimal(&mut self, text: &str, scale: u8) -> Result<i128, Flaw> {
        match short_decimal(text, self.mark() as u8, scale) {
            Some(units) => Ok(units),
            None => parse_decimal(self.plain(text)?, scale),
        }
    }

    pub(super) fn double(&mut self, text: &str) -> Result<f64, Flaw> {
        if !self.decimal_comma
            && let Ok(value) = parse_double(text)
        {
            return Ok(value);
        }
        parse_double(self.plain(text)?)
    }

    fn mark(&self) -> char {
        if self.decimal_comma { ',' } else { '.' }
    }

    /// `text` with a decimal point, an ASCII sign and no marks between thousands.
    fn plain<'a>(&'a mut self, text: &'a str) -> Result<&'a str, Flaw> {
        let (mark, other_mark) = (self.mark(), if self.decimal_comma { '.' } else { ',' });
        let is_plain = |byte: u8| {
            byte.is_ascii_alphanumeric()
                || matches!(byte, b'-' | b'+')
                || (byte == b'.' && !self.decimal_comma)
        };
        if text.bytes().all(is_plain) {
            return Ok(text);
        }
        self.respelled.clear();
        let mut scanner = Scanner(text);
        self.respelled.push(if scanner.sign() { '-' } else { '+' });
        let lead = scanner.digits();
        self.respelled.push_str(lead);
        let separators = [other_mark, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];
        let separator = separators.into_iter().find(|&separator| scanner.0.starts_with(separator));
        let mut groups = 0;
        if let Some(separator) = separator
            && (1..=3).contains(&lead.len())
            && !lead.starts_with('0')
        {
            let mut ahead = scanner;
            while ahead.take(separator)
                && let group = ahead.digits()
                && group.len() == 3
            {
                self.respelled.push_str(group);
                (scanner, groups) = (ahead, groups + 1);
            }
        }
        let has_other_mark = separator == Some(other_mark);
        if has_other_mark && groups == 1 && !scanner.0.starts_with(mark) {
            return Err(Flaw::ambiguous(match self.decimal_comma {
                true => {
                    "is ambiguous: beside decimal commas, its point may mark decimals or thousands"
                }
                false => "is ambiguous: its comma may mark decimals or thousands",
            }));
        }
        // A point that cannot stand between thousands has only one meaning left.
        if scanner.take(mark) || ((groups == 0 || !has_other_mark) && scanner.take('.')) {
            self.respelled.push('.');
        } else if scanner.0.contains(',') && !self.decimal_comma {
            return Err(Flaw::malformed("has a comma, but the decimal mark here is a point"));
        }
        if scanner.0.contains('.') {
            return Err(NOT_A_NUMBER);
        }
        self.respelled.push_str(scanner.0);
        Ok(&self.respelled)
    }
}

/// The usual spelling, such as `-12.50`, in one pass. Anything else is left to [`parse_decimal`].
#[inline]
fn short_decimal(text: &str, mark: u8, scale: u8) -> Option<i128> {
    let digits = text.trim_prefix('-').as_bytes();
    if digits.len() > 18 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    let (mut value, mut fraction) = (0_i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value * 10 + i64::from(byte - b'0'),
            _ if byte == mark && fraction.is_none() => fraction = Some(digits.len() - at - 1),
            _ => return None,
        }
    }
    let factor = 10_i64.checked_pow(u32::from(scale).checked_sub(fraction.unwrap_or(0) as u32)?)?;
    Some(i128::from(if digits.len() < text.len() { -value } else { value }) * i128::from(factor))
}

/// The exact value of a plain number such as `-1.25e3`, in units of `10^-scale`.
pub(crate) fn parse_decimal(text: &str, scale: u8) -> Result<i128, Flaw> {
    let mut scanner = Scanner(text);
    let negative = scanner.sign();
    let whole = scanner.digits();
    let fraction = if scanner.take('.') { scanner.digits() } else { "" };
    let mut exponent = 0;
    if scanner.take('e') || scanner.take('E') {
        let sign = if scanner.sign() { -1 } else { 1 };
        match scanner.digits() {
            "" => return Err(NOT_A_NUMBER),
            digits => exponent = sign * value_of(digits).min(1 << 40),
        }
    }
    if !scanner.is_done() || whole.len() + fraction.len() == 0 {
        return Err(NOT_A_NUMBER);
    }
    // Without the zeros at either end, what is left must all be kept.
    let fraction = fraction.trim_end_matches('0');
    let kept_whole = if fraction.is_empty() { whole.trim_end_matches('0') } else { whole };
    let zeros = (whole.len() - kept_whole.len()) as i64;
    let shift = exponent + i64::from(scale) + zeros - fraction.len() as i64;
    let whole = kept_whole.trim_start_matches('0');
    let fraction = if whole.is_empty() { fraction.trim_start_matches('0') } else { fraction };
    match (whole.len() + fraction.len()) as i64 {
        0 => Ok(0),
        _ if shift < 0 => Err(Flaw::TOO_FINE),
        digits if digits + shift > 38 => Err(Flaw::OUT_OF_RANGE),
        _ => {
            let digits = whole.bytes().chain(fraction.bytes());
            let value = digits.fold(0, |value, digit| value * 10 + i128::from(digit - b'0'));
            Ok(if negative { -value } else { value } * 10_i128.pow(shift as u32))
        }
    }
}

/// The nearest double. A number written with digits alone, such as an id, has to keep them all.
fn parse_double(text: &str) -> Result<f64, Flaw> {
    let value: f64 = text.parse().map_err(|_| NOT_A_NUMBER)?;
    let is_nonzero = |byte: u8| (b'1'..=b'9').contains(&byte);
    let mut significand = text.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if value.is_infinite() {
        Err(Flaw(ValueErrorKind::OutOfRange, "is not a finite number in DOUBLE PRECISION"))
    } else if value == 0.0 && significand.any(is_nonzero) {
        Err(Flaw(ValueErrorKind::OutOfRange, "is too close to zero for DOUBLE PRECISION"))
    } else if value.abs() >= 1e15 && !text.contains(['.', 'e', 'E']) && !keeps_digits(value, text) {
        Err(NOT_A_DOUBLE)
    } else {
        Ok(value)
    }
}

/// Whether `value` prints as the plain number `text` again: exactly, or in the shortest form that identifies it.
pub(crate) fn keeps_digits(value: f64, text: &str) -> bool {
    fn significant(text: &str) -> impl Iterator<Item = u8> {
        let significand = text.split('e').next().unwrap_or(text);
        significand.trim_matches(['+', '-', '0', '.']).bytes().filter(u8::is_ascii_digit)
    }
    let prints_alike = |printed: &str| significant(printed).eq(significant(text));
    prints_alike(zmij::Buffer::new().format(value))
        || (value.fract() == 0.0 && prints_alike(&format!("{value:.0}")))
}

/// Writes `units` of `10^-scale` with all of the scale's digits.
pub(super) fn write_decimal(units: i128, scale: u8, mark: char, out: &mut String) {
    let (mut narrow_digits, mut wide_digits) = (NumBuffer::new(), NumBuffer::new());
    let digits = match u64::try_from(units.unsigned_abs()) {
        Ok(narrow) => narrow.format_into(&mut narrow_digits),
        Err(_) => units.unsigned_abs().format_into(&mut wide_digits),
    };
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    if units < 0 {
        out.push('-');
    }
    out.push_str(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.push(mark);
        (fraction.len()..scale.into()).for_each(|_| out.push('0'));
        out.push_str(fraction);
    }
}

/// Writes the shortest number that identifies `value`.
pub(crate) fn write_double(value: f64, mark: char, out: &mut String) {
    let mut buffer = zmij::Buffer::new();
    match buffer.format(value) {
        plain if value.abs() < 1e16 => write_with_mark(plain, mark, out),
        with_exponent => write_with_mark(&with_exponent.replace('+', ""), mark, out),
    }
}

/// Writes a plain number with `mark` for its point.
pub(crate) fn write_with_mark(plain: &str, mark: char, out: &mut String) {
    match mark {
        '.' => out.push_str(plain),
        _ => out.extend(plain.chars().map(|char| if char == '.' { mark } else { char })),
    }
}

/// Writes `value` with zeros before it to fill `width`.
pub(super) fn write_padded(value: u64, width: usize, out: &mut String) {
    let mut buffer = NumBuffer::new();
    let digits = value.format_into(&mut buffer);
    (digits.len()..width).for_each(|_| out.push('0'));
    out.push_str(digits);
}

/// Writes the last two digits of `value`.
#[inline]
pub(super) fn write_two_digits(value: u32, out: &mut String) {
    for digit in [value / 10 % 10, value % 10] {
        out.push(char::from(b'0' + digit as u8));
    }
}

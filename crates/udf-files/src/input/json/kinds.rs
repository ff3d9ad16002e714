//! Finds the type that holds every value of a JSON key.

use arrow_schema::DataType;

const MAX_DECIMAL_DIGITS: usize = 36;
/// A double keeps any number of this many digits.
const SAFE_DOUBLE_DIGITS: usize = 15;

#[derive(Default)]
pub(super) struct Kinds {
    has_text: bool,
    has_booleans: bool,
    has_numbers: bool,
    has_exponents: bool,
    outgrows_double: bool,
    whole_digits: usize,
    scale: usize,
}

impl Kinds {
    /// Takes account of one value, given as valid JSON.
    pub(super) fn observe(&mut self, value: &str) {
        match value.as_bytes().first() {
            Some(b'n') => {}
            Some(b't' | b'f') => self.has_booleans = true,
            Some(b'-' | b'0'..=b'9') => self.observe_number(value.trim_start_matches('-')),
            _ => self.has_text = true,
        }
    }

    fn observe_number(&mut self, number: &str) {
        let significand = significand(number);
        let whole = significand.bytes().take_while(u8::is_ascii_digit).count();
        let fraction = significand.len().saturating_sub(whole + 1);
        let has_exponent = significand.len() < number.len();
        self.has_numbers = true;
        self.has_exponents |= has_exponent;
        self.whole_digits = self.whole_digits.max(whole);
        self.scale = self.scale.max(fraction);
        if has_exponent || whole + fraction > SAFE_DOUBLE_DIGITS {
            self.outgrows_double = self.outgrows_double || !survives_as_double(number);
        }
    }

    /// Text where no other type keeps all the values.
    pub(super) fn data_type(&self) -> DataType {
        let digits = self.whole_digits + self.scale;
        let fits_decimal = !self.has_exponents && digits <= MAX_DECIMAL_DIGITS;
        match (self.has_text, self.has_booleans, self.has_numbers) {
            (false, true, false) => DataType::Boolean,
            (false, false, true) if fits_decimal && (self.scale == 0 || self.outgrows_double) => {
                DataType::Decimal128(if digits <= 18 { 18 } else { 36 }, self.scale as i8)
            }
            (false, false, true) if !self.outgrows_double => DataType::Float64,
            _ => DataType::Utf8,
        }
    }
}

fn significand(number: &str) -> &str {
    &number[..number.bytes().take_while(|byte| !matches!(byte, b'e' | b'E')).count()]
}

fn survives_as_double(number: &str) -> bool {
    fn digits(number: &str) -> impl Iterator<Item = u8> {
        significand(number).trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit)
    }
    let prints_alike = |value| digits(zmij::Buffer::new().format(value)).eq(digits(number));
    number.parse().is_ok_and(|value: f64| value.is_finite() && prints_alike(value))
}

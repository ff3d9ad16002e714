//! The pieces that numbers, dates and intervals are read from.

use crate::error::Flaw;

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a>(pub &'a str);

impl<'a> Scanner<'a> {
    pub(super) fn is_done(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn take(&mut self, prefix: char) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    /// Takes an ASCII word in any letter case.
    #[inline]
    pub(super) fn take_word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Takes a run of the ASCII characters that `accepts`.
    #[inline]
    pub(super) fn take_while(&mut self, accepts: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(accepts).count());
        self.0 = rest;
        taken
    }

    #[inline]
    pub(super) fn digits(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_digit)
    }

    /// Takes text shaped like `layout`, where 0 stands for any digit, and gives the value of each pair of digits.
    /// Neither a digit nor a word may follow. It reads the usual spellings without a branch for each byte.
    #[inline(always)]
    pub(super) fn take_pairs<const N: usize, const PAIRS: usize>(
        &mut self,
        layout: &[u8; N],
    ) -> Option<[u32; PAIRS]> {
        let (bytes, rest) = self.0.as_bytes().split_first_chunk::<N>()?;
        let (mut pairs, mut digits, mut fits) = ([0; PAIRS], 0, true);
        for (&byte, &wanted) in bytes.iter().zip(layout) {
            if wanted == b'0' {
                pairs[digits / 2] = pairs[digits / 2] * 10 + u32::from(byte & 0xf);
                digits += 1;
            }
            fits &= if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        }
        let goes_on = matches!(rest, [b'0'..=b'9', ..] | [b'A'..=b'z', b'A'..=b'z', ..]);
        (fits && !goes_on).then(|| {
            self.0 = &self.0[N..];
            pairs
        })
    }

    pub(super) fn letters(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_alphabetic)
    }

    #[inline]
    pub(super) fn skip_spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    /// Takes any sign, and says whether it is a minus.
    pub(super) fn sign(&mut self) -> bool {
        !self.take('+') && (self.take('-') || self.take('\u{2212}'))
    }

    /// Takes any fraction of a second, as nanoseconds.
    pub(super) fn nanos(&mut self) -> Result<u32, Flaw> {
        if !self.take('.') && !self.take(',') {
            return Ok(0);
        }
        let digits = self.digits().trim_end_matches('0');
        let missing = 9_usize.checked_sub(digits.len()).ok_or(Flaw::TOO_FINE)?;
        Ok(value_of(digits) as u32 * 10_u32.pow(missing as u32))
    }
}

/// The value of ASCII digits. It saturates, so that a huge one fails every range check.
pub(super) fn value_of(digits: &str) -> i64 {
    let push =
        |value: i64, digit: u8| value.saturating_mul(10).saturating_add((digit - b'0').into());
    digits.bytes().fold(0, push)
}

//! Hashes as hex, UUIDs and Base64.

use arrow_cast::base64::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};

use crate::ValueErrorKind;
use crate::error::Flaw;

/// Fills all of `hash` from `text`.
pub(super) fn parse(text: &str, hash: &mut [u8]) -> Result<(), Flaw> {
    let wrong_length =
        Flaw(ValueErrorKind::WrongLength, "does not have the type's number of bytes");
    let hex = text.trim_prefix("0x");
    let uuid = text.strip_circumfix('{', '}').unwrap_or(text);
    // Hex digits are Base64 digits too. Hex of the wrong length must not pass as Base64 of the right one.
    let is_hex = hex.bytes().fold(true, |all, byte| all & (nibble(byte) < 16));
    let (hex, bytes) = if is_hex {
        (hex, hex.len().is_multiple_of(2).then_some(hex.len() / 2))
    } else if is_uuid(uuid) {
        (uuid, Some(16))
    } else {
        let engine =
            if text.contains(['-', '_']) { BASE64_URL_SAFE_NO_PAD } else { BASE64_STANDARD_NO_PAD };
        let digits = text.trim_end_matches('=');
        return match engine.decode_slice(digits, hash) {
            Ok(written) if written == hash.len() => Ok(()),
            _ if engine.decode(digits).is_ok() => Err(wrong_length),
            _ => Err(Flaw::malformed("is not hex, a UUID or Base64")),
        };
    };
    if bytes != Some(hash.len()) {
        return Err(wrong_length);
    }
    let mut nibbles = hex.bytes().filter(|&byte| byte != b'-').map(nibble);
    let mut next = || nibbles.next().unwrap_or(0);
    hash.fill_with(|| next() << 4 | next());
    Ok(())
}

/// The value of a hex digit, or more than 15. It has no branch, which random digits would mislead.
fn nibble(byte: u8) -> u8 {
    let (digit, letter) = (byte.wrapping_sub(b'0'), (byte | 0x20).wrapping_sub(b'a'));
    std::hint::select_unpredictable(digit < 10, digit, letter.saturating_add(10))
}

fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte)| match at {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => nibble(byte) < 16,
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

pub(super) fn write_hex(hash: &[u8], out: &mut String) {
    let nibbles = hash.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    out.extend(nibbles.map(|nibble| char::from(b"0123456789abcdef"[usize::from(nibble)])));
}

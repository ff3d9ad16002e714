//! The handle of a value that is too large for a cell.

use std::fmt;

/// Stands for a value of any size that the DB holds, in a HASHTYPE(16 BYTE) cell. It is valid during its call.
///
/// As text it is 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LargeValue(pub [u8; 16]);

impl LargeValue {
    /// A good size for the chunks in which a value travels: several fit into the default window.
    pub const CHUNK_BYTES: usize = 256 << 10;

    /// Reads what `Display` writes.
    pub fn from_hex(text: &str) -> Option<Self> {
        let is_hex = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let number = u128::from_str_radix(text, 16).ok().filter(|_| is_hex)?;
        Some(Self(number.to_be_bytes()))
    }
}

impl fmt::Display for LargeValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

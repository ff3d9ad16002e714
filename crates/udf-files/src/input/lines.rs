//! The lines of a text file, which end in LF, CRLF or CR.

use std::io::Read;

use anyhow::{Result, anyhow, ensure};
use memchr::memchr2;

/// The longest row of a text file. It also stops a quote that is never closed from filling memory.
pub(super) const MAX_ROW_BYTES: usize = 64 << 20;
/// UTF-8 is checked a block at a time, which is far faster than line by line.
const BLOCK_BYTES: u64 = 64 << 10;

pub(super) struct Lines<R> {
    bytes: R,
    /// What has been read but is no text: the start of a character, or everything from an invalid byte on.
    unchecked: Vec<u8>,
    text: String,
    /// Where the next line starts in `text`.
    start: usize,
    number: u64,
}

impl<R: Read> Lines<R> {
    pub(super) fn new(bytes: R) -> Self {
        Self { bytes, unchecked: Vec::new(), text: String::new(), start: 0, number: 0 }
    }

    /// The number of the last line, from 1.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// The next line with its ending, and its number.
    pub(super) fn next(&mut self) -> Result<Option<(&str, u64)>> {
        self.number += 1;
        let mut searched = 0;
        let length = loop {
            let rest = &self.text.as_bytes()[self.start..];
            let length = rest.len();
            searched = memchr2(b'\n', b'\r', &rest[searched..]).map_or(length, |at| searched + at);
            ensure!(searched <= MAX_ROW_BYTES, too_long(self.number));
            match rest[searched..] {
                [b'\r', b'\n', ..] => break searched + 2,
                [b'\n', ..] | [b'\r', _, ..] => break searched + 1,
                _ => {}
            }
            if !self.read_block()? {
                ensure!(searched < length || self.unchecked.is_empty(), not_utf8(self.number));
                break length;
            }
        };
        self.start += length;
        Ok((length > 0).then(|| (&self.text[self.start - length..self.start], self.number)))
    }

    /// Returns whether there is more text.
    fn read_block(&mut self) -> Result<bool> {
        self.text.drain(..std::mem::take(&mut self.start));
        self.bytes.by_ref().take(BLOCK_BYTES).read_to_end(&mut self.unchecked)?;
        let text = simdutf8::compat::from_utf8(&self.unchecked)
            .or_else(|error| simdutf8::compat::from_utf8(&self.unchecked[..error.valid_up_to()]))?;
        self.text.push_str(text);
        Ok(self.unchecked.drain(..text.len()).len() > 0)
    }
}

fn not_utf8(line: u64) -> anyhow::Error {
    anyhow!("line {line} is not UTF-8; name its encoding, for example with --encoding windows-1252")
}

pub(super) fn too_long(line: u64) -> anyhow::Error {
    anyhow!("the row on line {line} is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20)
}

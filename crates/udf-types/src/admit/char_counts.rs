//! Counts the characters of many short texts in one pass over their bytes.

use arrow_array::StringArray;

const BLOCK: usize = u64::BITS as usize;

/// A text has a character for each byte that does not continue one.
pub(super) struct CharCounts<'a> {
    offsets: &'a [i32],
    /// For each block of the texts, and one more: a bit for each continuing byte, and how many came before.
    blocks: Vec<(u64, u32)>,
}

impl<'a> CharCounts<'a> {
    pub(super) fn new(strings: &'a StringArray) -> Self {
        let offsets = strings.offsets();
        let bytes = &strings.value_data()[offsets.first() as usize..offsets.last() as usize];
        let (whole, rest) = bytes.as_chunks::<BLOCK>();
        let mut last = [0; BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        let (mut blocks, mut before) = (Vec::with_capacity(whole.len() + 1), 0);
        for bits in whole.iter().chain([&last]).map(continuing) {
            blocks.push((bits, before));
            before += bits.count_ones();
        }
        Self { offsets, blocks }
    }

    /// The count for each row.
    pub(super) fn rows(&self) -> impl Iterator<Item = usize> {
        let mut start = 0;
        self.offsets[1..].iter().map(move |end| {
            let bytes = (end - self.offsets[0]) as usize;
            let (bits, before) = self.blocks[bytes / BLOCK];
            let end =
                bytes - (before + (bits & !(u64::MAX << (bytes % BLOCK))).count_ones()) as usize;
            end - std::mem::replace(&mut start, end)
        })
    }
}

/// A bit for each byte that starts with the bits 10.
fn continuing(block: &[u8; BLOCK]) -> u64 {
    block.as_chunks().0.iter().rfold(0, |bits, &word| {
        let word = u64::from_le_bytes(word);
        let flags = (word >> 7) & !(word >> 6) & 0x0101_0101_0101_0101;
        // The product has each byte's flag once in its top byte.
        bits << 8 | flags.wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

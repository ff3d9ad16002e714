//! What the readers of text formats share.

use std::io::{BufReader, Read};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::bytes::Stream;
use super::{BATCH_BYTES, BATCH_ROWS, Chunk, Chunks};

pub(super) type Text = BufReader<Stream>;

pub(super) fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .context("expected a name such as windows-1252, utf-16le or shift_jis")
}

/// Gives UTF-8 without a byte-order mark. Invalid UTF-8 passes through, so that its line can be named.
pub(super) fn decode(
    bytes: impl Read + Send + 'static,
    encoding: Option<&'static Encoding>,
) -> Text {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    BufReader::new(Box::new(decoder))
}

/// Gathers rows of text cells.
pub(super) struct ChunkBuilder {
    columns: Vec<StringBuilder>,
    lines: Vec<u64>,
    bytes: usize,
}

impl ChunkBuilder {
    /// Adds a row. An empty cell is NULL.
    #[inline]
    pub(super) fn push<'a>(&mut self, line: u64, cells: impl Iterator<Item = &'a str>) {
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            column.append_option(Some(cell).filter(|cell| !cell.is_empty()));
            self.bytes += cell.len() + size_of::<i32>();
        }
        self.lines.push(line);
    }
}

/// Makes chunks of `width` columns by calling `read_row` until it returns false.
pub(super) fn chunks(
    width: usize,
    mut read_row: impl FnMut(&mut ChunkBuilder) -> Result<bool> + Send + 'static,
) -> Chunks {
    let mut has_more = true;
    // A chunk is likely to be as large as the one before.
    let (mut rows, mut text_bytes) = (0, vec![0; width]);
    let mut next = move || {
        let columns = text_bytes
            .iter()
            .map(|&bytes| StringBuilder::with_capacity(rows, bytes + bytes / 8))
            .collect();
        let mut chunk = ChunkBuilder { columns, lines: Vec::with_capacity(rows), bytes: 0 };
        while has_more && chunk.lines.len() < BATCH_ROWS && chunk.bytes < BATCH_BYTES {
            has_more = read_row(&mut chunk)?;
        }
        rows = chunk.lines.len();
        text_bytes = chunk.columns.iter().map(|cells| cells.values_slice().len()).collect();
        let columns = chunk.columns.iter_mut().map(|cells| Arc::new(cells.finish()) as ArrayRef);
        Ok((rows > 0).then(|| Chunk { columns: columns.collect(), rows, lines: Some(chunk.lines) }))
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

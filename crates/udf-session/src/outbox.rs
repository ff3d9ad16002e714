//! From frames and buffers to vectored writes.

use std::collections::VecDeque;
use std::io::IoSlice;

use arrow_buffer::Buffer;
use udf_wire::FrameEncoder;

use crate::Transmit;

/// Below this, copying a buffer is cheaper than giving it a slice of its own.
const SHARED_BYTES: usize = 2 << 10;
/// Enough for an efficient write. What has not been pushed yet can still be overtaken.
const FULL_BYTES: usize = 256 << 10;

/// The bytes that wait for the transport. Large buffers stay where their arrays keep them.
#[derive(Default)]
pub struct Outbox {
    encoder: FrameEncoder,
    copied: Vec<u8>,
    pieces: VecDeque<Piece>,
    /// How much of the first piece has been written.
    written: usize,
    pushed_bytes: usize,
}

enum Piece {
    Copied(std::ops::Range<usize>),
    Shared(Buffer),
}

impl Outbox {
    /// Whether everything has been written.
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Whether it should be written out before more is pushed.
    pub fn is_full(&self) -> bool {
        self.pushed_bytes >= FULL_BYTES
    }

    /// Appends a frame and its buffers.
    pub fn push(&mut self, transmit: Transmit) {
        let frame = self.encoder.encode(&transmit.frame);
        self.pushed_bytes += frame.len();
        Self::copy(&mut self.copied, &mut self.pieces, frame);
        for buffer in transmit.buffers {
            self.pushed_bytes += buffer.len();
            if buffer.len() >= SHARED_BYTES {
                self.pieces.push_back(Piece::Shared(buffer));
            } else if !buffer.is_empty() {
                Self::copy(&mut self.copied, &mut self.pieces, &buffer);
            }
        }
    }

    fn copy(copied: &mut Vec<u8>, pieces: &mut VecDeque<Piece>, bytes: &[u8]) {
        let start = copied.len();
        copied.extend_from_slice(bytes);
        match pieces.back_mut() {
            Some(Piece::Copied(range)) => range.end = copied.len(),
            _ => pieces.push_back(Piece::Copied(start..copied.len())),
        }
    }

    /// The unwritten bytes, in order.
    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let mut written = self.written;
        self.pieces
            .iter()
            .map(move |piece| IoSlice::new(&self.bytes_of(piece)[std::mem::take(&mut written)..]))
    }

    /// Says that `count` more bytes have been written.
    pub fn advance(&mut self, count: usize) {
        self.written += count;
        while let Some(length) = self.pieces.front().map(|piece| self.bytes_of(piece).len()) {
            if self.written < length {
                return;
            }
            self.written -= length;
            self.pieces.pop_front();
        }
        self.pushed_bytes = 0;
        self.copied.clear();
        self.copied.shrink_to(2 * FULL_BYTES);
    }

    fn bytes_of<'a>(&'a self, piece: &'a Piece) -> &'a [u8] {
        match piece {
            Piece::Copied(range) => &self.copied[range.clone()],
            Piece::Shared(buffer) => buffer,
        }
    }
}

//! What a runner prints.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::background::signalling;

const TAIL_BYTES: usize = 4096;

/// Reads a pipe on a thread of its own, so that a runner never waits for our runtime to print.
#[derive(Debug)]
pub(crate) struct Output {
    tail: Arc<Mutex<VecDeque<u8>>>,
    ended: CancellationToken,
}

impl Output {
    pub(crate) fn capture(is_shown: bool) -> io::Result<(Self, PipeWriter)> {
        let (pipe, writer) = io::pipe()?;
        let tail = Arc::<Mutex<VecDeque<u8>>>::default();
        let kept = tail.clone();
        let ended = signalling("udf-output", move || read_lines(pipe, &kept, is_shown))?;
        Ok((Self { tail, ended }, writer))
    }

    /// Waits until every writer has gone, and all has been read.
    pub(crate) async fn ended(&self) {
        self.ended.cancelled().await;
    }

    pub(crate) fn tail(&self) -> String {
        printable(self.tail.lock().make_contiguous()).trim().to_owned()
    }
}

fn read_lines(pipe: PipeReader, tail: &Mutex<VecDeque<u8>>, is_shown: bool) {
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    while let Ok(1..) = pipe.by_ref().take(TAIL_BYTES as u64).read_until(b'\n', &mut line) {
        if is_shown {
            let _ = io::stderr().write_all(printable(&line).as_bytes());
        }
        let mut tail = tail.lock();
        tail.extend(line.drain(..));
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }
}

fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for character in String::from_utf8_lossy(bytes).chars() {
        match character {
            '\n' | '\t' => text.push(character),
            _ if character.is_control() => text.extend(character.escape_default()),
            _ => text.push(character),
        }
    }
    text
}

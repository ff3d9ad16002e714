//! Values of any size, which rows only point to.

use std::io::{self, BufRead, Read, Write};
use std::mem;
use std::task::Poll;

use arrow_buffer::Buffer;
use futures_channel::mpsc::{Sender, channel};
use futures_util::future::{BoxFuture, poll_fn};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use udf_types::LargeValue;

use crate::{Context, Error, Result};

impl<'a> Context<'a> {
    /// Reads a large value, a chunk at a time.
    pub fn read_value(&self, value: LargeValue) -> ValueReader<'a> {
        let chunks = self.host.read_value(value).fuse().boxed();
        ValueReader { cx: *self, chunks: Ok(chunks), chunk: Buffer::default() }
    }

    /// Begins a large value, which goes to the DB as it is written.
    pub fn write_value(&self) -> ValueWriter<'a> {
        let (sender, receiver) = channel(0);
        // Only `finish` ends the value, so that a writer which is dropped stores no part of one.
        let chunks = receiver.chain(stream::iter([Some(Err(Error::cancelled()))]));
        let chunks = chunks.scan((), |(), chunk| std::future::ready(chunk));
        let upload = Ok(self.host.write_value(chunks.boxed()));
        ValueWriter { cx: *self, sender, upload, chunk: Vec::new() }
    }
}

/// The bytes of a large value.
pub struct ValueReader<'a> {
    cx: Context<'a>,
    /// A failure stays, so that it is never followed by what looks like the value's end.
    chunks: Result<BoxStream<'static, Result<Buffer>>>,
    chunk: Buffer,
}

impl BufRead for ValueReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.is_empty() {
            let chunks = self.chunks.as_mut().map_err(|error| error.clone().into_io())?;
            match self.cx.check_cancelled().and_then(|()| self.cx.wait(chunks.try_next())?) {
                Ok(Some(chunk)) => self.chunk = chunk,
                Ok(None) => break,
                Err(error) => self.chunks = Err(error),
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.advance(bytes.min(self.chunk.len()));
    }
}

impl Read for ValueReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

/// A large value that is being written. Dropping it abandons the value.
#[must_use = "the value exists only after `finish`"]
pub struct ValueWriter<'a> {
    cx: Context<'a>,
    /// `None` marks the value's end.
    sender: Sender<Option<Result<Vec<u8>>>>,
    upload: Result<BoxFuture<'static, Result<LargeValue>>>,
    chunk: Vec<u8>,
}

impl ValueWriter<'_> {
    /// Ends the value, and gives the handle to put in an output row.
    pub fn finish(mut self) -> Result<LargeValue> {
        self.send_chunk()?;
        self.send(None)?;
        self.cx.wait(self.upload?)?
    }

    fn send_chunk(&mut self) -> Result<()> {
        match mem::take(&mut self.chunk) {
            chunk if chunk.is_empty() => Ok(()),
            chunk => self.send(Some(chunk)),
        }
    }

    /// Drives the upload until it has taken the chunk before this one.
    fn send(&mut self, chunk: Option<Vec<u8>>) -> Result<()> {
        let upload = self.upload.as_mut().map_err(|error| error.clone())?;
        let has_room = poll_fn(|task| match upload.as_mut().poll(task) {
            Poll::Ready(Ok(_)) => Poll::Ready(Err("the DB ended a large value early".into())),
            Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
            // An upload that stops taking chunks is about to say why.
            Poll::Pending => match self.sender.poll_ready(task) {
                Poll::Ready(Ok(())) => Poll::Ready(Ok(())),
                _ => Poll::Pending,
            },
        });
        let sent = self.cx.check_cancelled().and_then(|()| self.cx.wait(has_room)?);
        let sent = sent.and_then(|()| Ok(self.sender.start_send(chunk.map(Ok))?));
        sent.inspect_err(|error| self.upload = Err(error.clone()))
    }
}

impl Write for ValueWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() == LargeValue::CHUNK_BYTES {
            self.flush()?;
            self.chunk.reserve_exact(LargeValue::CHUNK_BYTES);
        }
        self.chunk.write(&bytes[..bytes.len().min(LargeValue::CHUNK_BYTES - self.chunk.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send_chunk().map_err(Error::into_io)
    }
}

//! What one end of a connection has done.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt};
use udf_calls::{Limits, Role};
use udf_wire::{Frame, FrameDecoder};

pub(super) struct Event {
    /// Counts from 1, in the order in which DBs connected.
    pub connection: u32,
    pub sender: Role,
    /// Since the relay started.
    pub time: Duration,
    pub deed: Deed,
}

pub(super) enum Deed {
    Sent(Box<Message>),
    /// Something that is no frame, in words.
    Note(String),
}

/// A frame, and the bytes that it and its buffers take on the wire.
pub(super) struct Message {
    pub frame: Frame,
    pub bytes: Vec<u8>,
    pub body_start: usize,
}

pub(super) struct MessageReader {
    decoder: FrameDecoder,
    /// What has been read of a message that is not whole.
    pub partial: Vec<u8>,
}

impl MessageReader {
    pub(super) fn new() -> Self {
        Self { decoder: FrameDecoder::new(Limits::default()), partial: Vec::new() }
    }

    /// The next message, or `None` if the bytes end before it begins.
    pub(super) async fn read(
        &mut self,
        source: &mut (impl AsyncRead + Unpin),
    ) -> Result<Option<Message>> {
        if source.take(1).read_to_end(&mut self.partial).await? == 0 {
            return Ok(None);
        }
        self.read_more(source, 3).await?;
        let length = self.decoder.frame_len(self.partial[..].try_into()?)?;
        self.read_more(source, length as u64).await?;
        let frame = self.decoder.decode(&self.partial[4..])?;
        let body_start = self.partial.len();
        if let Some(header) = frame.batch.as_ref().filter(|header| header.body_len() > 0) {
            header.check(&Limits::default())?;
            self.read_more(source, header.body_len()).await?;
        }
        Ok(Some(Message { frame, bytes: std::mem::take(&mut self.partial), body_start }))
    }

    async fn read_more(&mut self, source: &mut (impl AsyncRead + Unpin), count: u64) -> Result<()> {
        let read = source.take(count).read_to_end(&mut self.partial).await?;
        ensure!(read as u64 == count, "the bytes end in the middle of a frame");
        Ok(())
    }
}

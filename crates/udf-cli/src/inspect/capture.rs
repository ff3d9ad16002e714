//! The capture file.
//!
//! After its first line, each event is a little-endian `u32` connection, `u64` microseconds, a
//! byte for the sender (0 DB, 1 runner) and a `u32` length. A note of that length follows, or if
//! it is 0, a frame and its buffers as they are on the wire.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use udf_calls::Role;

use super::event::{Deed, Event, MessageReader};

pub(super) const FIRST_LINE: &str = "udf capture 1\n";
const CUT_SHORT: &str = "it ends in the middle of an event";

pub(super) fn write(file: &mut impl Write, event: &Event) -> io::Result<()> {
    let (note_length, content) = match &event.deed {
        Deed::Sent(message) => (0, &message.bytes[..]),
        Deed::Note(note) => (note.len() as u32, note.as_bytes()),
    };
    file.write_all(&event.connection.to_le_bytes())?;
    file.write_all(&(event.time.as_micros() as u64).to_le_bytes())?;
    file.write_all(&[u8::from(event.sender == Role::Runner)])?;
    file.write_all(&note_length.to_le_bytes())?;
    file.write_all(content)
}

pub(super) struct Reader {
    file: BufReader<File>,
    messages: MessageReader,
}

impl Reader {
    pub(super) async fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path).await?);
        let mut start = Vec::new();
        (&mut file).take(FIRST_LINE.len() as u64).read_to_end(&mut start).await?;
        ensure!(
            start == FIRST_LINE.as_bytes(),
            "it is not a capture of this version of udf inspect"
        );
        Ok(Self { file, messages: MessageReader::new() })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Event>> {
        let file = &mut self.file;
        if file.fill_buf().await?.is_empty() {
            return Ok(None);
        }
        let connection = file.read_u32_le().await.context(CUT_SHORT)?;
        let time = Duration::from_micros(file.read_u64_le().await.context(CUT_SHORT)?);
        let sender = match file.read_u8().await.context(CUT_SHORT)? {
            0 => Role::Db,
            1 => Role::Runner,
            other => bail!("an event has the unknown sender {other}"),
        };
        let deed = match file.read_u32_le().await.context(CUT_SHORT)? {
            0 => Deed::Sent(Box::new(self.messages.read(file).await?.context(CUT_SHORT)?)),
            length => {
                let mut note = String::new();
                ensure!(
                    file.take(length.into()).read_to_string(&mut note).await? == length as usize,
                    CUT_SHORT
                );
                Deed::Note(note)
            }
        };
        Ok(Some(Event { connection, sender, time, deed }))
    }
}

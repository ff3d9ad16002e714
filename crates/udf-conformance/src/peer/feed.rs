//! Sending rows as a correct end does: cut to the credit, and again after a seek.

use anyhow::{Context, Result, ensure};
use udf_wire::{Batch, DataSchema};

use super::Message;
use super::call::Credit;

#[derive(Debug)]
pub(super) struct Feed {
    schema: DataSchema,
    batches: Vec<Batch>,
    /// The batch, and the row in it, that go next.
    position: (usize, usize),
    replay_from: Option<u64>,
    ends_data: bool,
    has_sent_end: bool,
}

impl Feed {
    pub(super) fn new(schema: DataSchema) -> Self {
        let (batches, position) = (Vec::new(), (0, 0));
        Self { schema, batches, position, replay_from: None, ends_data: false, has_sent_end: false }
    }

    pub(super) fn push(&mut self, batches: &[Batch]) {
        self.batches.extend_from_slice(batches);
    }

    pub(super) fn end(&mut self) {
        self.ends_data = true;
    }

    /// Remembers what a case has sent by hand, so that it can be replayed.
    pub(super) fn note_sent(&mut self, message: &Message, ends_data: bool) {
        if let Some(batch) = &message.batch {
            self.batches.push(batch.clone());
            self.position = (self.batches.len(), 0);
        }
        self.ends_data |= ends_data;
        self.has_sent_end |= ends_data;
    }

    pub(super) fn is_drained(&self) -> bool {
        self.position.0 == self.batches.len()
    }

    pub(super) fn seek(&mut self, row_id: u64) -> Result<()> {
        ensure!(self.replay_from.is_none(), "it sought again before the first seek was answered");
        let position = self.batches.iter().enumerate().find_map(|(index, batch)| {
            Some((index, batch.row_ids.as_ref()?.iter().position(|id| id == row_id)?))
        });
        self.position = position.with_context(|| format!("it sought the unknown row {row_id}"))?;
        (self.replay_from, self.has_sent_end) = (Some(row_id), false);
        Ok(())
    }

    /// The next message that the credit allows.
    pub(super) fn next(&mut self, stream: u64, credit: &Credit) -> Result<Option<Message>> {
        let message = Message::on(stream);
        if let Some(row_id) = self.replay_from.take() {
            return Ok(Some(message.replay_from(row_id)));
        }
        let (index, start) = self.position;
        let Some(batch) = self.batches.get(index) else {
            let is_due = self.ends_data && !std::mem::replace(&mut self.has_sent_end, true);
            return Ok(is_due.then(|| message.end_of_data()));
        };
        let room = match credit {
            Credit { has_sent_first: false, .. } => u64::MAX,
            Credit { bytes: 1.., .. } => credit.bytes.unsigned_abs(),
            _ => return Ok(None),
        };
        let rows = self.schema.encode_from(batch, start, room, usize::MAX)?.header.rows();
        let is_last = start + rows == batch.rows();
        self.position = if is_last { (index + 1, 0) } else { (index, start + rows) };
        let piece = if start == 0 && is_last { batch } else { &batch.slice(start, rows) };
        Ok(Some(message.batch(piece)))
    }
}

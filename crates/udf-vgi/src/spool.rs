//! The input of a buffering function, which waits in its execution's journal whichever process gets it.
//!
//! A state id is the number of rows so far, so that a loss of rows cannot go unseen. It cannot name a batch, since
//! DuckDB hands back only each thread's last.

use arrow_array::RecordBatch;

use crate::journal::{Journal, Kind};
use crate::records::TableBufferingProcessResult;
use crate::scratch::Scratch;
use crate::{Codec, Reply, Request, Result};

const LOST: &str = "the query's state is incomplete: the stored rows are not those that were sent";

/// Answers a request that brings `batch`. The execution may keep `limit` bytes, which `setting` sets.
pub(crate) fn store(
    request: &Request,
    scratch: &Scratch,
    batch: &RecordBatch,
    limit: u64,
    setting: &str,
) -> Result<Reply> {
    let entry = request.codec().write_batch(batch)?;
    let mut journal = Journal::lock(scratch)?;
    journal.tally.end = journal.tally.end.saturating_add(batch.num_rows() as u64);
    let state_id = state_id(usize::try_from(journal.tally.end)?);
    let reply = request.reply(&TableBufferingProcessResult { state_id })?;
    if batch.num_rows() == 0 {
        return Ok(reply);
    }
    journal.check_room(&entry, limit, setting)?;
    journal.append(Kind::Rows, &entry, reply)
}

pub(crate) fn state_id(rows: usize) -> Vec<u8> {
    rows.to_le_bytes().into()
}

/// How many rows were stored, by the state ids that a client hands back.
pub(crate) fn rows_in(state_ids: &[Vec<u8>]) -> Result<usize> {
    state_ids.iter().try_fold(0, |rows: usize, id| {
        let count = id[..].try_into().map_err(|_| "the state id is not one of this worker's")?;
        Ok(rows.max(usize::from_le_bytes(count)))
    })
}

/// The stored batches, none of them empty, in the order of their arrival.
pub(crate) struct Spool {
    journal: Journal,
    codec: Codec,
    offset: u64,
    /// The rows before `offset`, and in all.
    read: usize,
    pub rows: usize,
}

impl Spool {
    /// Fails unless the journal has just this many rows.
    pub(crate) fn open(scratch: &Scratch, rows: usize, codec: Codec) -> Result<Self> {
        let journal = Journal::lock(scratch)?;
        if journal.tally.floor > 0 {
            return Err(journal.loss());
        }
        if journal.tally.end != rows as u64 {
            return Err(LOST.into());
        }
        journal.unlock_to_read()?;
        Ok(Self { journal, codec, offset: 0, read: 0, rows })
    }

    pub(crate) fn has_more(&self) -> bool {
        self.read < self.rows
    }

    pub(crate) fn rewind(&mut self) {
        (self.offset, self.read) = (0, 0);
    }

    pub(crate) fn next_batch(&mut self) -> Result<RecordBatch> {
        let Some((Kind::Rows, bytes)) = self.journal.read(&mut self.offset)? else {
            return Err(LOST.into());
        };
        let batch = self.codec.read_batch(&bytes)?;
        self.read += batch.num_rows();
        let is_last = self.offset == self.journal.len;
        if batch.num_rows() == 0 || self.read > self.rows || is_last == self.has_more() {
            return Err(LOST.into());
        }
        Ok(batch)
    }
}

//! A stable sort of batches in bounded memory.
//!
//! Rows gather until they fill a third of the memory. A second thread then orders them, which takes another third,
//! and writes them out as a run while the next rows gather. The runs are merged at the end.

mod digits;
mod order;
mod spill;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use arrow_array::{Array, RecordBatch};
use arrow_schema::SortOptions;
use arrow_select::concat::concat_batches;

use self::order::{Entry, Ordered, RowSizes};
use self::spill::{Merge, Run};

/// The most runs that are merged at once. Each holds a block in memory and a file open.
const FAN_IN: usize = 128;
/// A run becomes one batch, whose offsets have 31 bits.
const MAX_RUN_BYTES: usize = 1 << 30;

pub(crate) type Sorted = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A column to sort by, which holds admitted values of an Exasol type.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub position: usize,
    pub options: SortOptions,
}

/// Sorts within about `memory` bytes.
pub(crate) fn sort(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    keys: Arc<[Key]>,
    memory: usize,
) -> Result<Sorted> {
    let run_bytes = (memory / 3).min(MAX_RUN_BYTES);
    let block_bytes = (run_bytes / FAN_IN).clamp(1 << 10, 1 << 20);
    let mut runs = Runs { written: Vec::new(), writing: None, keys, block_bytes };
    let (mut parts, mut bytes) = (Vec::new(), 0);
    for batch in batches {
        let batch = batch?;
        let rows = batch.num_rows();
        let size = RowSizes::new(&batch).of(0..rows) + rows * size_of::<Entry>();
        if bytes + size > run_bytes && !parts.is_empty() {
            runs.spill(std::mem::take(&mut parts))?;
            bytes = 0;
        }
        parts.push(compact(batch, size)?);
        bytes += size;
    }
    if parts.is_empty() {
        return Ok(Box::new(std::iter::empty()));
    }
    if runs.writing.is_none() {
        return Ok(Box::new(Ordered::new(parts, &runs.keys, block_bytes)?));
    }
    runs.spill(parts)?;
    Ok(Box::new(runs.merge()?))
}

/// Copies a batch that keeps more than `size` bytes alive, as one that was read from a file may.
fn compact(batch: RecordBatch, size: usize) -> Result<RecordBatch> {
    if batch.columns().iter().map(|column| column.get_buffer_memory_size()).sum::<usize>() <= size {
        return Ok(batch);
    }
    // A lone batch would come back as it is.
    Ok(concat_batches(batch.schema_ref(), [&batch, &batch.slice(0, 0)])?)
}

struct Runs {
    /// In the order of their rows in the input, each with the number of merges that it has been through.
    written: Vec<(Run, u32)>,
    writing: Option<JoinHandle<Result<Run>>>,
    keys: Arc<[Key]>,
    block_bytes: usize,
}

impl Runs {
    fn spill(&mut self, parts: Vec<RecordBatch>) -> Result<()> {
        self.finish_writing()?;
        while let Some(first) = self.written.len().checked_sub(FAN_IN)
            && self.written[first].1 == self.written[first + FAN_IN - 1].1
        {
            self.merge_from(first)?;
        }
        let (keys, block_bytes) = (Arc::clone(&self.keys), self.block_bytes);
        let write = move || Run::write(Ordered::new(parts, &keys, block_bytes)?);
        self.writing = Some(thread::spawn(write));
        Ok(())
    }

    fn finish_writing(&mut self) -> Result<()> {
        if let Some(writing) = self.writing.take() {
            let run = writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.written.push((run, 0));
        }
        Ok(())
    }

    /// Replaces the runs from `first` on with one.
    fn merge_from(&mut self, first: usize) -> Result<()> {
        let merges = self.written[first].1 + 1;
        let runs = self.written.drain(first..).map(|(run, _)| run);
        let merge = Merge::new(runs, Arc::clone(&self.keys), self.block_bytes)?;
        self.written.push((Run::write(merge)?, merges));
        Ok(())
    }

    fn merge(mut self) -> Result<Merge> {
        self.finish_writing()?;
        while self.written.len() > FAN_IN {
            self.merge_from((self.written.len() - FAN_IN).max(FAN_IN - 1))?;
        }
        Merge::new(self.written.into_iter().map(|(run, _)| run), self.keys, self.block_bytes)
    }
}

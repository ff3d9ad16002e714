//! Sorted runs on disk, and their merging.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{BufReader, Seek};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_ord::ord::make_comparator;

use super::Key;
use super::order::Ordered;

/// Sorted rows in a file that has no name, so that it goes with the process however that ends.
pub(super) struct Run(File);

impl Run {
    /// Writes the blocks, of which there is at least one.
    pub(super) fn write(mut blocks: impl Iterator<Item = Result<RecordBatch>>) -> Result<Self> {
        let mut write = || -> Result<Self> {
            let first = blocks.next().context("the run is empty")??;
            let mut writer =
                StreamWriter::try_new_buffered(tempfile::tempfile()?, &first.schema())?;
            writer.write(&first)?;
            blocks.try_for_each(|block| anyhow::Ok(writer.write(&block?)?))?;
            let mut file = writer.into_inner()?.into_inner()?;
            file.rewind()?;
            Ok(Self(file))
        };
        write().with_context(|| {
            format!(
                "cannot sort in {}; set TMPDIR to a folder with room",
                std::env::temp_dir().display()
            )
        })
    }
}

/// A run that is being read, and the rows of its current block that are still to be merged.
struct Cursor {
    blocks: StreamReader<BufReader<File>>,
    rest: RecordBatch,
}

impl Cursor {
    /// Takes the leading rows that are `is_due`.
    fn take_while(&mut self, is_due: impl Fn(usize) -> bool) -> RecordBatch {
        let rows = self.rest.num_rows();
        let (mut low, mut high) = (0, rows);
        while low < high {
            let middle = low.midpoint(high);
            if is_due(middle) { low = middle + 1 } else { high = middle }
        }
        let due = self.rest.slice(0, low);
        self.rest = self.rest.slice(low, rows - low);
        due
    }
}

/// Compares any row of `block` to the last one of `bound`.
fn comparing(
    block: &RecordBatch,
    bound: &RecordBatch,
    keys: &[Key],
) -> Result<impl Fn(usize) -> Ordering + use<>> {
    let comparators = keys.iter().map(|&Key { position, options }| {
        make_comparator(block.column(position), bound.column(position), options)
    });
    let (comparators, last) = (comparators.collect::<Result<Vec<_>, _>>()?, bound.num_rows() - 1);
    Ok(move |row| {
        let mut orders = comparators.iter().map(|compare| compare(row, last));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    })
}

/// The rows of several runs in order. Of equal rows, those of the earlier run come first.
///
/// Each step takes from every run the rows up to the earliest end of a block, and orders those in memory, where
/// they fit the processor's cache.
pub(super) struct Merge {
    cursors: Vec<Cursor>,
    step: Option<Ordered>,
    keys: Arc<[Key]>,
    block_bytes: usize,
}

impl Merge {
    pub(super) fn new(
        runs: impl IntoIterator<Item = Run>,
        keys: Arc<[Key]>,
        block_bytes: usize,
    ) -> Result<Self> {
        let open = |Run(file)| {
            let blocks = StreamReader::try_new_buffered(file, None)?;
            Ok(Cursor { rest: RecordBatch::new_empty(blocks.schema()), blocks })
        };
        let cursors = runs.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Self { cursors, step: None, keys, block_bytes })
    }

    fn next_block(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(block) = self.step.as_mut().and_then(Ordered::next) {
            return block.map(Some);
        }
        self.step = None;
        for cursor in self.cursors.iter_mut().filter(|cursor| cursor.rest.num_rows() == 0) {
            if let Some(block) = cursor.blocks.next() {
                cursor.rest = block?;
            }
        }
        self.cursors.retain(|cursor| cursor.rest.num_rows() > 0);
        if self.cursors.is_empty() {
            return Ok(None);
        }
        let bounding = self.earliest_to_end()?;
        let bound = self.cursors[bounding].rest.clone();
        let mut parts = Vec::with_capacity(self.cursors.len());
        for (run, cursor) in self.cursors.iter_mut().enumerate() {
            let compare = comparing(&cursor.rest, &bound, &self.keys)?;
            // The bounding run's next block may repeat the bound, and later runs have to wait for those rows.
            parts.push(cursor.take_while(|row| compare(row).then(run.cmp(&bounding)).is_le()));
        }
        self.step.insert(Ordered::new(parts, &self.keys, self.block_bytes)?).next().transpose()
    }

    fn earliest_to_end(&self) -> Result<usize> {
        let mut earliest = 0;
        for (run, Cursor { rest, .. }) in self.cursors.iter().enumerate().skip(1) {
            let compare = comparing(rest, &self.cursors[earliest].rest, &self.keys)?;
            if compare(rest.num_rows() - 1).is_lt() {
                earliest = run;
            }
        }
        Ok(earliest)
    }
}

impl Iterator for Merge {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().transpose()
    }
}

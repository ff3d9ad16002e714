//! A queue of batches that lives in memory up to a cap, and then on disk up to a cap.

mod disk;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use tokio::task::{JoinHandle, spawn_blocking};
use udf_wire::Ids;

use self::disk::{Disk, Location};
use crate::{Error, ErrorCode};

/// How much of its input a `Run` may keep.
///
/// A DB keeps the rows that the runner may still seek to, and the pass-through columns and group
/// keys of input that has no output yet. The caps hold for each of the two. Past them, the oldest
/// rows can no longer be sought, and too many pass-through rows fail the call.
#[derive(Clone, Debug)]
pub struct Retention {
    /// The most bytes in memory.
    pub memory_bytes: usize,
    /// The most bytes on disk.
    pub disk_bytes: u64,
    /// Where the unnamed files go, or `None` for the system's temporary folder.
    pub folder: Option<PathBuf>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { memory_bytes: 32 << 20, disk_bytes: 64 << 30, folder: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overflow {
    Fail,
    DropOldest,
}

/// Rows, with a number for each.
#[derive(Clone)]
pub(super) struct Spooled {
    pub(super) columns: RecordBatch,
    pub(super) ids: Ids,
    pub(super) ends_group: bool,
}

/// The batch that holds a key.
pub(super) struct Found<'a> {
    /// The key of its first row.
    pub(super) first: u64,
    pub(super) rows: &'a Spooled,
    pub(super) bytes: usize,
    /// The first id of the batch after it.
    pub(super) next_id: Option<u64>,
}

/// Rows have consecutive keys. Files are read and written on tokio's blocking threads.
pub(super) struct Spool {
    retention: Retention,
    overflow: Overflow,
    entries: VecDeque<Entry>,
    memory_bytes: usize,
    disk_bytes: u64,
    disk: Disk,
    /// The newest entry on its way to disk. It stays in memory until it is there.
    writing: Option<(u64, Task<(Disk, Location)>)>,
    reading: Option<(u64, Task<Spooled>)>,
    last_read: Option<(u64, Spooled)>,
}

type Task<T> = JoinHandle<std::io::Result<T>>;

struct Entry {
    first: u64,
    end: u64,
    first_id: Option<u64>,
    bytes: usize,
    place: Place,
}

enum Place {
    Memory(Spooled),
    Disk(Location),
}

/// The bytes of a batch's own rows, even if it is a slice of a larger one.
pub(super) fn bytes_of(batch: &RecordBatch) -> usize {
    let bytes = |array: &arrow_array::ArrayRef| match array.data_type().primitive_width() {
        Some(width) => array.len() * width + array.len().div_ceil(8),
        None => array
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| array.get_buffer_memory_size()),
    };
    batch.columns().iter().map(bytes).sum()
}

impl Spool {
    pub(super) fn new(retention: &Retention, overflow: Overflow) -> Self {
        Self {
            retention: retention.clone(),
            overflow,
            entries: VecDeque::new(),
            memory_bytes: 0,
            disk_bytes: 0,
            disk: Disk::default(),
            writing: None,
            reading: None,
            last_read: None,
        }
    }

    /// Waits until another batch may be pushed.
    pub(super) fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let Some((first, task)) = &mut self.writing else { return Poll::Ready(Ok(())) };
        let (first, written) = (*first, ready!(poll_task(task, cx)));
        self.writing = None;
        let location;
        (self.disk, location) = written?;
        if let Some(entry) = self.entries.back_mut().filter(|entry| entry.first == first) {
            self.memory_bytes -= entry.footprint();
            self.disk_bytes += entry.footprint() as u64;
            entry.place = Place::Disk(location);
        }
        Poll::Ready(Ok(()))
    }

    pub(super) fn push(&mut self, first: u64, rows: Spooled) -> Result<(), Error> {
        let (end, first_id, bytes) =
            (first + rows.ids.len() as u64, rows.ids.first(), bytes_of(&rows.columns));
        let entry = Entry { first, end, first_id, bytes, place: Place::Memory(rows.clone()) };
        let footprint = entry.footprint();
        while !self.fits_in_memory(footprint)
            && self.disk_bytes + footprint as u64 > self.retention.disk_bytes
        {
            if self.overflow == Overflow::Fail {
                let limit = self.retention.disk_bytes;
                let message = format_args!(
                    "more than {limit} bytes of pass-through columns wait for their output"
                );
                return Err(Error::new(ErrorCode::LimitExceeded, message));
            }
            let Some(oldest) = self.entries.front() else { return Ok(()) };
            self.free_before(oldest.end);
        }
        if !self.fits_in_memory(footprint) {
            let (disk, retention) = (std::mem::take(&mut self.disk), self.retention.clone());
            self.writing = Some((first, spawn_blocking(move || disk.write(&rows, retention))));
        }
        self.memory_bytes += footprint;
        self.entries.push_back(entry);
        Ok(())
    }

    fn fits_in_memory(&self, bytes: usize) -> bool {
        self.memory_bytes + bytes <= self.retention.memory_bytes
    }

    pub(super) fn free_before(&mut self, key: u64) {
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.end <= key) {
            match entry.place {
                Place::Memory(_) => self.memory_bytes -= entry.footprint(),
                Place::Disk(_) => self.disk_bytes -= entry.footprint() as u64,
            }
        }
    }

    pub(super) fn poll_find(
        &mut self,
        cx: &mut Context<'_>,
        key: u64,
    ) -> Poll<Result<Option<Found<'_>>, Error>> {
        let index = self.entries.partition_point(|entry| entry.end <= key);
        let Some(entry @ &Entry { first, bytes, .. }) =
            self.entries.get(index).filter(|entry| entry.first <= key)
        else {
            return Poll::Ready(Ok(None));
        };
        let rows = match &entry.place {
            Place::Memory(rows) => rows,
            Place::Disk(location) => {
                self.last_read.take_if(|(read, _)| *read != first);
                self.reading.take_if(|(read, _)| *read != first);
                match &mut self.last_read {
                    Some((_, rows)) => &*rows,
                    unread => {
                        let (_, task) = self.reading.get_or_insert_with(|| {
                            let location = location.clone();
                            (first, spawn_blocking(move || location.read()))
                        });
                        let read = ready!(poll_task(task, cx));
                        self.reading = None;
                        &unread.insert((first, read?)).1
                    }
                }
            }
        };
        let next_id = self.entries.get(index + 1).and_then(|next| next.first_id);
        Poll::Ready(Ok(Some(Found { first, rows, bytes, next_id })))
    }
}

impl Entry {
    /// Counts the ids, and enough for the arrays themselves that tiny batches are bounded too.
    fn footprint(&self) -> usize {
        self.bytes + (self.end - self.first) as usize * size_of::<u64>() + 512
    }
}

fn poll_task<T>(task: &mut Task<T>, cx: &mut Context<'_>) -> Poll<Result<T, Error>> {
    let result = ready!(Pin::new(task).poll(cx)).unwrap_or_else(|error| Err(error.into()));
    Poll::Ready(result.map_err(|error| {
        Error::new(
            ErrorCode::Internal,
            format_args!("input could not be kept in a temporary file: {error}"),
        )
    }))
}

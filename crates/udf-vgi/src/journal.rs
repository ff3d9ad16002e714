//! The file in which the worker processes of one execution note what they were sent.
//!
//! An entry is its kind, its length, its bytes and a trailer. The trailer is written once the client has had its
//! reply. DuckDB repeats a call whose worker died, so an entry without one might count twice, and fails the query.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::scratch::{Scratch, failure, open_private};
use crate::{Error, Reply, Result};

const FILE_NAME: &str = "journal";
const HEAD_BYTES: u64 = 9;
/// A [`Tally`], and a mark.
const TRAILER_BYTES: u64 = 48;
const MARK: u64 = u64::from_le_bytes(*b"\xffwhole\xff\n");
const TORN: &str =
    "the query's state is incomplete: a worker process ended in the middle of a call";

/// What an entry holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A batch of the client's.
    Rows,
    /// Groups, each with a saved state to add.
    States,
    /// Pairs of groups, the first to be added to the second.
    Merges,
    /// Nothing to replay.
    Note,
}

/// The numbers of the groups or rows that a journal covers. Clients count upwards, over all runs of a statement.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    /// Lower numbers have been given up.
    pub floor: u64,
    /// The lowest number seen, and one more than the highest.
    pub first: u64,
    pub end: u64,
    /// How often a group has been finalized, or added to another.
    pub spent: u64,
    /// Whether the last call was the destructor.
    pub is_released: bool,
}

impl Tally {
    const fn from(floor: u64) -> Self {
        Self { floor, first: u64::MAX, end: floor, spent: 0, is_released: false }
    }
}

/// A journal as it was at one moment.
pub(crate) struct Journal {
    file: File,
    path: PathBuf,
    pub len: u64,
    pub tally: Tally,
}

impl Journal {
    /// Opens the journal, empty if there was none, and keeps other processes out until it is dropped.
    pub(crate) fn lock(scratch: &Scratch) -> Result<Self> {
        loop {
            if let Some(journal) = Self::lock_in(&scratch.folder()?)? {
                return Ok(journal);
            }
        }
    }

    /// Gives nothing if another process has meanwhile removed or replaced the journal.
    pub(crate) fn lock_in(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        let file = match open_private(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(failure)?,
        };
        let metadata = file.lock().and_then(|()| file.metadata()).map_err(failure)?;
        let (len, 1..) = (metadata.len(), metadata.nlink()) else { return Ok(None) };
        let mut journal = Self { file, path, len, tally: Tally::from(0) };
        if len > 0 {
            let trailer = journal.words(len.checked_sub(TRAILER_BYTES).ok_or(TORN)?)?;
            let [floor, first, end, spent, released, MARK] = trailer.map(u64::from_le_bytes) else {
                return Err(TORN.into());
            };
            journal.tally = Tally { floor, first, end, spent, is_released: released != 0 };
        }
        Ok(Some(journal))
    }

    /// How long the journal in `folder` has had no call.
    pub(crate) fn age(folder: &Path) -> Option<Duration> {
        folder.join(FILE_NAME).metadata().ok()?.modified().ok()?.elapsed().ok()
    }

    /// Lets other processes add entries, while this one reads those that are there.
    pub(crate) fn unlock_to_read(&self) -> Result<()> {
        self.file.set_modified(SystemTime::now()).and_then(|()| self.file.unlock()).map_err(failure)
    }

    /// Whether the journal has been removed or replaced.
    pub(crate) fn is_gone(&self) -> bool {
        !self.file.metadata().is_ok_and(|metadata| metadata.nlink() > 0)
    }

    /// Fails if an entry of these bytes would take the journal past `limit`, which `setting` sets.
    pub(crate) fn check_room(&self, bytes: &[u8], limit: u64, setting: &str) -> Result<()> {
        if self.len + bytes.len() as u64 <= limit {
            return Ok(());
        }
        Err(format!("the call's state is over the limit of {} MiB ({setting})", limit >> 20).into())
    }

    /// Adds an entry, which counts once `reply` has gone out.
    pub(crate) fn append(self, kind: Kind, bytes: &[u8], reply: Reply) -> Result<Reply> {
        write_entry(&self.file, kind, bytes).map_err(|error| {
            _ = self.file.set_len(self.len);
            failure(error)
        })?;
        // A trailer that cannot be written is found missing.
        Ok(reply.then(move || _ = self.write_trailer(&self.file)))
    }

    /// Puts one entry in the place of all.
    pub(crate) fn replace(self, kind: Kind, bytes: &[u8]) -> Result<()> {
        let next = self.path.with_extension("next");
        let replace = || {
            let file = open_private(&next)?;
            file.set_len(0)?;
            write_entry(&file, kind, bytes)?;
            self.write_trailer(&file)?;
            fs::rename(&next, &self.path)
        };
        replace().map_err(failure)
    }

    /// Frees the entries. A query that still needs them fails for this reason, but its statement can run again.
    pub(crate) fn give_up(mut self, reason: &str) -> Result<()> {
        self.tally = Tally { is_released: self.tally.is_released, ..Tally::from(self.tally.end) };
        self.replace(Kind::Note, reason.as_bytes())
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.tally.floor > 0 && self.tally.first == u64::MAX
    }

    /// Why the numbers below the floor were given up.
    pub(crate) fn loss(&self) -> Error {
        match self.read(&mut 0) {
            Ok(Some((Kind::Note, reason))) => String::from_utf8_lossy(&reason).into_owned().into(),
            _ => "the query's state has been freed".into(),
        }
    }

    /// Removes the journal, and its folder unless another process has begun a new one there.
    pub(crate) fn remove(self) -> Result<()> {
        fs::remove_file(&self.path).map_err(failure)?;
        _ = self.path.parent().map(fs::remove_dir);
        Ok(())
    }

    /// The length of the first entry.
    pub(crate) fn first_len(&self) -> Result<u64> {
        Ok(self.head(0)?.1)
    }

    /// Reads the entry at `offset`, and moves that to the next.
    pub(crate) fn read(&self, offset: &mut u64) -> Result<Option<(Kind, Vec<u8>)>> {
        if *offset >= self.len {
            return Ok(None);
        }
        let (kind, len) = self.head(*offset)?;
        let mut bytes = vec![0; usize::try_from(len)?];
        self.file.read_exact_at(&mut bytes, *offset + HEAD_BYTES).map_err(failure)?;
        *offset += HEAD_BYTES + len + TRAILER_BYTES;
        Ok(Some((kind, bytes)))
    }

    fn head(&self, offset: u64) -> Result<(Kind, u64)> {
        let room = self.len.checked_sub(offset + HEAD_BYTES + TRAILER_BYTES).ok_or(TORN)?;
        let [len, [kind, ..]] = self.words(offset)?;
        let kinds = [Kind::Rows, Kind::States, Kind::Merges, Kind::Note];
        let kind = kinds.into_iter().find(|known| *known as u8 == kind);
        Ok(kind.zip(Some(u64::from_le_bytes(len)).filter(|&len| len <= room)).ok_or(TORN)?)
    }

    fn words<const N: usize>(&self, offset: u64) -> Result<[[u8; 8]; N]> {
        let mut words = [[0; 8]; N];
        self.file.read_exact_at(words.as_flattened_mut(), offset).map_err(failure)?;
        Ok(words)
    }

    fn write_trailer(&self, mut file: &File) -> io::Result<()> {
        let Tally { floor, first, end, spent, is_released } = self.tally;
        file.write_all(
            [floor, first, end, spent, is_released.into(), MARK]
                .map(u64::to_le_bytes)
                .as_flattened(),
        )
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // Closing is not enough where a script has forked.
        _ = self.file.unlock();
    }
}

fn write_entry(mut file: &File, kind: Kind, bytes: &[u8]) -> io::Result<()> {
    file.write_all(&[&(bytes.len() as u64).to_le_bytes()[..], &[kind as u8], bytes].concat())
}

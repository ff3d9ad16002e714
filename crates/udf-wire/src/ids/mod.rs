//! Group ids and row ids, kept in runs.

mod builder;
mod column;

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, iter};

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
pub use builder::IdsBuilder;
pub(crate) use column::IdColumn;
pub use column::IdEncoding;

use crate::Error;

/// Rows whose ids are all the same, or count up by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdRun {
    /// The first row's id.
    pub first: u64,
    /// How many rows there are. Never zero.
    pub len: usize,
    /// Whether the ids count up. It says nothing about a run of one row.
    pub ascending: bool,
}

impl IdRun {
    /// The id of the run's row at `index`.
    #[inline]
    fn id(self, index: usize) -> u64 {
        self.first.wrapping_add(if self.ascending { index as u64 } else { 0 })
    }

    /// The id of the run's last row.
    #[inline]
    pub fn last(self) -> u64 {
        self.id(self.len.saturating_sub(1))
    }
}

/// An id for each row of a batch. Clones and slices share their memory, and runs stay runs.
///
/// Two are equal when their ids are, however each is stored.
#[derive(Clone)]
pub struct Ids {
    storage: Storage,
    /// The stored rows that this slice covers.
    offset: usize,
    len: usize,
}

#[derive(Clone)]
enum Storage {
    OneRun { first: u64, ascending: bool },
    Plain(ScalarBuffer<u64>),
    Runs(Arc<Runs>),
}

struct Runs {
    /// Positive and rising.
    ends: ScalarBuffer<i64>,
    firsts: ScalarBuffer<u64>,
    /// A flag for each run. Runs past its end share the last flag.
    ascending: Vec<bool>,
}

impl Ids {
    /// The same id for `len` rows.
    pub fn constant(id: u64, len: usize) -> Self {
        Self::new(Storage::OneRun { first: id, ascending: false }, len)
    }

    /// Ids that count up from `first`. Past `u64::MAX` they go on from zero.
    pub fn range(first: u64, len: usize) -> Self {
        Self::new(Storage::OneRun { first, ascending: true }, len)
    }

    /// Any ids, one for each row.
    pub fn plain(ids: ScalarBuffer<u64>) -> Self {
        let len = ids.len();
        Self::new(Storage::Plain(ids), len)
    }

    fn new(storage: Storage, len: usize) -> Self {
        Self { storage, offset: 0, len }
    }

    /// Checks a peer's runs, and takes the first `len` rows of them.
    pub(crate) fn from_runs<End: ArrowNativeType + Into<i64>>(
        ends: ScalarBuffer<End>,
        firsts: ScalarBuffer<u64>,
        ascending: bool,
        len: usize,
    ) -> Result<Self, Error> {
        if ends.len() != firsts.len() {
            return Err(Error::batch("the numbers of run ends and of ids differ"));
        }
        let ends = ends.iter().map(|&end| end.into());
        let mut start = 0;
        for (end, &first) in ends.clone().zip(&firsts) {
            if end <= start {
                return Err(Error::batch("run ends must be positive and rising"));
            }
            if ascending && first.checked_add((end - start - 1) as u64).is_none() {
                return Err(Error::batch("a range counts past the largest id"));
            }
            start = end;
        }
        if (start as u64) < len as u64 {
            return Err(Error::batch("the runs end before the last row"));
        }
        let storage = match *firsts {
            [first] => Storage::OneRun { first, ascending },
            _ => Storage::Runs(Arc::new(Runs {
                ends: ends.collect(),
                firsts,
                ascending: vec![ascending],
            })),
        };
        Ok(Self::new(storage, len))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The id of the row at `index`. It searches the runs, so iterate to visit many rows.
    pub fn get(&self, index: usize) -> Option<u64> {
        self.runs_in(index.min(self.len)..self.len).next().map(|run| run.first)
    }

    /// The first row's id.
    pub fn first(&self) -> Option<u64> {
        self.get(0)
    }

    /// The last row's id.
    pub fn last(&self) -> Option<u64> {
        self.get(self.len.checked_sub(1)?)
    }

    /// The ids of `len` rows from `offset` on.
    ///
    /// # Panics
    /// If those rows reach past the end.
    #[must_use]
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        assert!(offset <= self.len && len <= self.len - offset, "the slice reaches past the ids");
        Self { storage: self.storage.clone(), offset: self.offset + offset, len }
    }

    /// For group ids: whether the last of `rows` is the last of its group. Of the very last row,
    /// only the batch knows that, and says so in `batch_ends_group`.
    #[doc(hidden)]
    pub fn group_ends_with(&self, rows: &Range<usize>, batch_ends_group: bool) -> bool {
        match self.get(rows.end) {
            _ if rows.is_empty() => false,
            None => batch_ends_group,
            next => next != self.get(rows.end - 1),
        }
    }

    /// Each row's id.
    pub fn iter(&self) -> impl Iterator<Item = u64> + Clone + '_ {
        self.runs().flat_map(|run| (0..run.len).map(move |index| run.id(index)))
    }

    /// The rows in runs. A run may go on where the one before it stopped.
    pub fn runs(&self) -> impl Iterator<Item = IdRun> + Clone + '_ {
        self.runs_in(0..self.len)
    }

    /// Each longest stretch of rows with one id, and that id. For group ids, these are the groups.
    pub fn stretches(&self) -> impl Iterator<Item = (u64, Range<usize>)> + Clone + '_ {
        self.longest(0..self.len, false)
    }

    /// The ids of the rows at `indices`, which may repeat. It is quickest when they are sorted.
    ///
    /// # Panics
    /// If an index is past the end.
    #[must_use]
    pub fn take(&self, indices: &[u32]) -> Self {
        let mut taken = IdsBuilder::default();
        let (mut rows, mut run) = (0..0, IdRun { first: 0, len: 0, ascending: false });
        let mut runs = self.runs_in(0..self.len);
        for same in indices.chunk_by(|a, b| a == b) {
            let index = same[0] as usize;
            if !rows.contains(&index) {
                if index != rows.end {
                    runs = self.runs_in(index.min(self.len)..self.len);
                }
                run = runs.next().expect("an index is past the end of the ids");
                rows = index..index + run.len;
            }
            taken.push_repeated(run.id(index - rows.start), same.len());
        }
        taken.finish()
    }

    /// The first id of `rows`, if it is known at a glance that they make one run in `encoding`.
    pub(crate) fn sole_run(&self, rows: &Range<usize>, encoding: IdEncoding) -> Option<u64> {
        let run = self.runs_in(rows.clone()).next().filter(|run| run.len == rows.len())?;
        let fits = match encoding {
            IdEncoding::Plain => return None,
            IdEncoding::Repeated => !run.ascending,
            IdEncoding::Ranges => run.ascending && run.first <= run.last(),
        };
        (fits || run.len == 1).then_some(run.first)
    }

    /// The ids of `rows` one by one, borrowed if they are stored so.
    ///
    /// # Panics
    /// If those rows reach past the end.
    pub fn expanded(&self, rows: Range<usize>) -> ScalarBuffer<u64> {
        assert!(rows.start <= rows.end && rows.end <= self.len, "the rows reach past the ids");
        if let Storage::Plain(ids) = &self.storage {
            return ids.slice(self.offset + rows.start, rows.len());
        }
        let mut ids = Vec::with_capacity(rows.len());
        self.runs_in(rows).for_each(|run| ids.extend((0..run.len).map(|index| run.id(index))));
        ids.into()
    }

    /// Splits `rows` into the longest stretches that count up, or else that repeat one id. Each
    /// comes with its first id, and its rows counted from the start of `rows`.
    pub(crate) fn longest(
        &self,
        rows: Range<usize>,
        ascending: bool,
    ) -> impl Iterator<Item = (u64, Range<usize>)> + Clone + '_ {
        let mut runs = self.runs_in(rows);
        let mut pending = runs.next();
        let mut end = 0;
        iter::from_fn(move || {
            let (first, start) = (pending?.first, end);
            let step = |end: usize| if ascending { (end - start) as u64 } else { 0 };
            while let Some(run) = pending
                && first.checked_add(step(end)) == Some(run.first)
            {
                let len = match (run.ascending, ascending) {
                    (false, false) => run.len,
                    // A stretch stops at the largest id.
                    (true, true) => (run.len as u64 - 1).min(u64::MAX - run.first) as usize + 1,
                    _ => 1,
                };
                end += len;
                let rest = IdRun { first: run.id(len), len: run.len - len, ..run };
                pending = if rest.len > 0 { Some(rest) } else { runs.next() };
            }
            Some((first, start..end))
        })
    }

    fn runs_in(&self, rows: Range<usize>) -> RunsIn<'_> {
        let rows = self.offset + rows.start..self.offset + rows.end;
        let index = match &self.storage {
            Storage::Runs(runs) => runs.ends.partition_point(|&end| end as usize <= rows.start),
            _ => 0,
        };
        RunsIn { storage: &self.storage, rows, index }
    }
}

#[derive(Clone)]
struct RunsIn<'a> {
    storage: &'a Storage,
    rows: Range<usize>,
    /// The stored run that holds the first of the rows.
    index: usize,
}

impl Iterator for RunsIn<'_> {
    type Item = IdRun;

    #[inline]
    fn next(&mut self) -> Option<IdRun> {
        let Range { start: row, end } = self.rows;
        if row == end {
            return None;
        }
        let (start, whole) = match self.storage {
            &Storage::OneRun { first, ascending } => (0, IdRun { first, len: end, ascending }),
            Storage::Plain(ids) => (row, IdRun { first: ids[row], len: 1, ascending: false }),
            Storage::Runs(runs) => {
                let index = self.index;
                self.index += 1;
                let start = index.checked_sub(1).map_or(0, |before| runs.ends[before] as usize);
                let len = end.min(runs.ends[index] as usize) - start;
                let ascending = runs.ascending[index.min(runs.ascending.len() - 1)];
                (start, IdRun { first: runs.firsts[index], len, ascending })
            }
        };
        self.rows.start = start + whole.len;
        Some(IdRun { first: whole.id(row - start), len: self.rows.start - row, ..whole })
    }
}

impl PartialEq for Ids {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.stretches().eq(other.stretches())
    }
}

impl Eq for Ids {}

impl fmt::Debug for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.runs()).finish()
    }
}

//! Building ids run by run.

use std::mem;
use std::sync::Arc;

use super::{IdRun, Ids, Runs, Storage};

/// Collects ids, and joins those that continue a run. A single run allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct IdsBuilder {
    ends: Vec<i64>,
    firsts: Vec<u64>,
    ascending: Vec<bool>,
    /// The last run, which can still grow.
    open: Option<IdRun>,
    len: usize,
}

impl IdsBuilder {
    /// Adds `len` rows with the same id.
    #[inline]
    pub fn push_repeated(&mut self, id: u64, len: usize) {
        self.push(IdRun { first: id, len, ascending: false });
    }

    /// Adds `len` rows whose ids count up from `first`.
    #[inline]
    pub fn push_range(&mut self, first: u64, len: usize) {
        self.push(IdRun { first, len, ascending: true });
    }

    /// Adds all of `ids`.
    pub fn extend(&mut self, ids: &Ids) {
        ids.runs().for_each(|run| self.push(run));
    }

    /// The number of rows so far.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows yet.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the ids, and leaves the builder empty.
    pub fn finish(&mut self) -> Ids {
        let mut built = mem::take(self);
        if built.ends.is_empty() {
            let (first, ascending) =
                built.open.map_or((0, false), |run| (run.first, run.ascending));
            return Ids::new(Storage::OneRun { first, ascending }, built.len);
        }
        built.close_run();
        let Self { ends, firsts, ascending, len, .. } = built;
        let runs = Runs { ends: ends.into(), firsts: firsts.into(), ascending };
        Ids::new(Storage::Runs(Arc::new(runs)), len)
    }

    #[inline]
    fn push(&mut self, run: IdRun) {
        if run.len == 0 {
            return;
        }
        let joined = self.open.and_then(|open| joined(open, run));
        if joined.is_none() {
            self.close_run();
        }
        self.open = joined.or(Some(run));
        self.len += run.len;
    }

    fn close_run(&mut self) {
        if let Some(run) = self.open.take() {
            self.ends.push(self.len as i64);
            self.firsts.push(run.first);
            self.ascending.push(run.ascending);
        }
    }
}

/// Both runs as one, if the second continues the first.
#[inline]
fn joined(before: IdRun, after: IdRun) -> Option<IdRun> {
    let step = after.first.checked_sub(before.last()).filter(|&step| step <= 1)?;
    let ascending = step == 1;
    let agrees = |run: IdRun| run.len == 1 || run.ascending == ascending;
    let both = IdRun { first: before.first, len: before.len + after.len, ascending };
    (agrees(before) && agrees(after)).then_some(both)
}

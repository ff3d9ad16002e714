//! Functions of one group.

use super::binding::check_arguments;
use super::emitter::{Fetch, Link, Shared, Wiring};
use super::rows::{Next, Rows};
use crate::{Arguments, Context, Emitter, Exchange, InputBatch, Result, Row};

/// A cursor over the rows of one group, which may be larger than memory.
///
/// An error from any method fails the call, even if the script goes on.
pub struct Group<'a, A: Arguments> {
    cx: Context<'a>,
    link: &'a dyn Link,
    shared: &'a Shared,
    may_rewind: bool,
    batch: InputBatch,
    input: Rows<A>,
    /// How many of the batch's `group_starts` lie at or before this group.
    starts_passed: usize,
    /// The group's rows in this batch are `start..end`.
    start: usize,
    end: usize,
    next_row: usize,
    /// The group's rows in earlier batches.
    earlier_rows: u64,
    size: Option<u64>,
}

impl<A: Arguments> Group<'_, A> {
    /// The next row, or `None` at the group's end. Rows with a NULL that `A` cannot show are skipped.
    #[inline]
    #[allow(clippy::should_implement_trait, reason = "rows borrow from the cursor")]
    pub fn next(&mut self) -> Result<Option<A::Value<'_>>> {
        while self.next_row < self.end || self.continue_group()? {
            self.cx.check_cancelled()?;
            let row = self.next_row;
            self.next_row += 1;
            self.shared.row.set(row);
            if self.input.is_readable(row) {
                return Ok(Some(A::read(&self.input.arguments, row)));
            }
        }
        Ok(None)
    }

    /// Gives `update` each of the rows that [`Self::next`] would, without the cursor's work for each.
    #[inline]
    pub(super) fn fold(
        &mut self,
        mut update: impl FnMut(A::Value<'_>) -> Result<()>,
    ) -> Result<()> {
        while self.next_row < self.end || self.continue_group()? {
            let visit = |_, row: A::Value<'_>| update(row).map(|()| Next::Row);
            self.next_row = self.input.visit(&self.cx, self.next_row..self.end, visit)?;
            self.shared.row.set(self.end - 1);
        }
        Ok(())
    }

    /// Goes back to before the group's first row. What was emitted stays. It needs `#[set(rewinds)]`.
    pub fn reset(&mut self) -> Result<()> {
        self.check_may_rewind()?;
        if self.earlier_rows > 0 {
            self.load(|exchange| exchange.rewind().map(Some))?;
            self.earlier_rows = 0;
        }
        self.enter(self.start);
        Ok(())
    }

    /// The number of rows in the whole group, those with NULLs too. It needs `#[set(rewinds)]`.
    ///
    /// The cursor stays where it is. The first use reads a group that spans batches to its end, and goes back.
    pub fn size(&mut self) -> Result<u64> {
        self.check_may_rewind()?;
        if let Some(size) = self.size {
            return Ok(size);
        }
        let rows_read = self.earlier_rows + (self.next_row - self.start) as u64;
        let earlier_rows = self.earlier_rows;
        while self.continue_group()? {}
        let size = self.rows_loaded();
        if self.earlier_rows != earlier_rows {
            self.reset()?;
            while self.rows_loaded() < rows_read && self.continue_group()? {}
            self.next_row = self.end.min(self.start + (rows_read - self.earlier_rows) as usize);
            self.shared.row.set(self.next_row.saturating_sub(1).max(self.start));
        }
        Ok(*self.size.insert(size))
    }

    fn rows_loaded(&self) -> u64 {
        self.earlier_rows + (self.end - self.start) as u64
    }

    /// Refused for small groups too, so that a script does not first fail on a large one.
    fn check_may_rewind(&self) -> Result<()> {
        let undeclared = "`reset` and `size` need the script to declare `#[set(rewinds)]`";
        self.shared.record(if self.may_rewind { Ok(()) } else { Err(undeclared.into()) })
    }

    /// Moves to the group's rows in the next batch, if it has any.
    #[inline]
    fn continue_group(&mut self) -> Result<bool> {
        if self.end < self.batch.columns.num_rows() || self.batch.ends_group {
            return Ok(false);
        }
        self.load_more_of_group()
    }

    #[cold]
    fn load_more_of_group(&mut self) -> Result<bool> {
        let rows_loaded = self.rows_loaded();
        let continues = self.load(|exchange| exchange.continue_group())?;
        if continues {
            self.earlier_rows = rows_loaded;
        } else {
            self.batch.ends_group = true;
        }
        Ok(continues)
    }

    /// Skips what is left of this group, and moves to the next if there is one.
    #[inline]
    fn next_group(&mut self) -> Result<bool> {
        while self.continue_group()? {}
        (self.earlier_rows, self.size) = (0, None);
        if self.end == self.batch.columns.num_rows() {
            return self.load(|exchange| exchange.next_batch());
        }
        self.starts_passed += 1;
        self.enter(self.end);
        Ok(true)
    }

    #[cold]
    fn load(&mut self, fetch: Fetch) -> Result<bool> {
        let Some(batch) = self.link.fetch(fetch)? else { return Ok(false) };
        self.input = self.shared.record(Rows::of(&self.cx, &batch.columns))?;
        (self.batch, self.starts_passed) = (batch, 0);
        self.enter(0);
        Ok(true)
    }

    #[inline]
    fn enter(&mut self, start: usize) {
        self.end = self.batch.group_end(self.starts_passed);
        (self.start, self.next_row) = (start, start);
        self.shared.row.set(start);
    }
}

/// Runs a `SET` script: `function` once for each group. For `RETURNS`, it emits exactly one row.
pub fn run_set<A: Arguments, R: Row>(
    cx: &Context<'_>,
    exchange: &mut dyn Exchange,
    may_rewind: bool,
    mut function: impl FnMut(&mut Group<'_, A>, &mut Emitter<'_, R>) -> Result<()>,
) -> Result<()> {
    check_arguments::<A>(cx.call().input)?;
    let wiring = Wiring::of::<R>(cx, exchange)?;
    let Some(batch) = wiring.fetch(|exchange| exchange.next_batch())? else { return Ok(()) };
    let mut group = Group {
        cx: *cx,
        link: &wiring,
        shared: &wiring.shared,
        may_rewind,
        input: Rows::of(cx, &batch.columns)?,
        batch,
        starts_passed: 0,
        start: 0,
        end: 0,
        next_row: 0,
        earlier_rows: 0,
        size: None,
    };
    group.enter(0);
    let mut emitter = wiring.emitter();
    loop {
        cx.check_cancelled()?;
        function(&mut group, &mut emitter)?;
        wiring.shared.is_last.set(true);
        if !group.next_group()? {
            return Ok(());
        }
    }
}

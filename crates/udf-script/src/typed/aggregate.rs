//! Aggregates whose partial states can be merged.

use arrow_array::RecordBatch;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::binding::check_arguments;
use super::output::Output;
use super::rows::{Next, Rows};
use super::run_set;
use crate::{Accumulator, Arguments, Context, Error, ErrorKind, Exchange, GroupMap, Result, Row};

/// The state of one group of a `SET ... RETURNS` script. `#[aggregate]` implements it.
pub trait Aggregate: Default + Serialize + DeserializeOwned + Send + 'static {
    /// What `update` takes. Rows with a NULL that it cannot show are skipped.
    type Arguments: Arguments;
    /// What `finish` gives.
    type Output: Row;

    /// Adds a row.
    fn update(
        &mut self,
        cx: &Context<'_>,
        row: <Self::Arguments as Arguments>::Value<'_>,
    ) -> Result<()>;

    /// Adds the state of later rows.
    fn merge(&mut self, later: Self) -> Result<()>;

    /// Pushes the result. More rows may follow, and another `finish`.
    fn finish(
        &mut self,
        cx: &Context<'_>,
        writer: &mut <Self::Output as Row>::Writer,
    ) -> Result<()>;
}

/// Runs an aggregate over groups that arrive one after another, with one state at a time.
pub fn run_aggregate<S: Aggregate>(cx: &Context<'_>, exchange: &mut dyn Exchange) -> Result<()> {
    run_set::<S::Arguments, S::Output>(cx, exchange, false, |group, emitter| {
        let mut state = S::default();
        group.fold(|row| state.update(cx, row))?;
        emitter.push_with(|writer| state.finish(cx, writer))
    })
}

/// An accumulator of such states.
pub fn accumulator<S: Aggregate>() -> Box<dyn Accumulator> {
    Box::new(States::<S>(GroupMap::default()))
}

struct States<S>(GroupMap<S>);

impl<S: Aggregate> Accumulator for States<S> {
    fn update(&mut self, cx: &Context<'_>, batch: &RecordBatch, groups: &[u64]) -> Result<()> {
        check_arguments::<S::Arguments>(cx.call().input)?;
        if groups.len() != batch.num_rows() {
            let message = format!("{} group numbers for {} rows", groups.len(), batch.num_rows());
            return Err(Error::new(ErrorKind::Mismatch, message));
        }
        let (input, mut start) = (Rows::<S::Arguments>::of(cx, batch)?, 0);
        for stretch in groups.chunk_by(u64::eq) {
            let state = self.0.get_or_insert_with(stretch[0], S::default);
            let rows = start..start + stretch.len();
            start = input.visit(cx, rows, |_, row| state.update(cx, row).map(|()| Next::Row))?;
        }
        Ok(())
    }

    fn save(&self, group: u64) -> Result<Vec<u8>> {
        Ok(postcard::to_vec(self.0.get(group).unwrap_or(&S::default()))?)
    }

    fn merge(&mut self, group: u64, saved: &[u8]) -> Result<()> {
        let Ok(later) = postcard::from_bytes_exact(saved) else {
            return Err(Error::new(
                ErrorKind::Value,
                "the bytes are not a state of this aggregate",
            ));
        };
        self.0.get_or_insert_with(group, S::default).merge(later)
    }

    fn finish(&mut self, cx: &Context<'_>, groups: &[u64]) -> Result<Vec<RecordBatch>> {
        let mut output = Output::of::<S::Output>(cx.call())?;
        let mut batches = Vec::new();
        for group in groups {
            cx.check_cancelled()?;
            let finish = |writer: &mut _| {
                self.0.get_mut(*group).unwrap_or(&mut S::default()).finish(cx, writer)
            };
            if output.push_with(finish)? {
                batches.extend(output.take(cx.call())?);
            }
        }
        batches.extend(output.take(cx.call())?);
        Ok(batches)
    }

    fn discard(&mut self, group: u64) {
        self.0.remove(group);
    }
}

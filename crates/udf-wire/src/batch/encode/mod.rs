//! Batches to buffers, whole or cut to size.

mod arrays;
mod flat;
mod ids;
mod joined;
mod nested;
mod rows;
mod sink;

use std::ops::Range;
use std::slice;

use arrow_array::Array;
use arrow_schema::{DataType, Field};
use sink::Sink;

use crate::schema::{least_bits, travels_as};
use crate::{Batch, DataSchema, EncodedBatch, Error, Ids, Limits};

impl DataSchema {
    /// Encodes a whole batch. Of sliced arrays, only the slice is sent.
    ///
    /// Columns are matched by position and type. Ids are converted to this schema's encodings, and
    /// left out if it has no column for them.
    pub fn encode(&self, batch: &Batch) -> Result<EncodedBatch, Error> {
        self.check_batch(batch)?;
        Ok(self.write(batch, 0..batch.rows(), Sink::unbounded())?.finish())
    }

    /// Encodes the most rows from `start` on that fit both bounds, and at least one if any is left.
    /// The header says how many that was. They also fit a receiver's default [`Limits`].
    ///
    /// The work depends on the bounds and not on the batch, so call this with a rising `start` to
    /// cut a large batch into pieces. Slicing off the rest each time would recount its nulls.
    pub fn encode_from(
        &self,
        batch: &Batch,
        start: usize,
        max_bytes: u64,
        max_rows: usize,
    ) -> Result<EncodedBatch, Error> {
        self.check_batch(batch)?;
        let left = batch.rows().checked_sub(start);
        let left = left.ok_or_else(|| Error::unsendable("the start is past the last row"))?;
        let max_bytes = usize::try_from(max_bytes).unwrap_or(usize::MAX);
        let write = |rows, sink| self.write(batch, start..start + rows, sink);

        let mut rows = left.min(max_rows.clamp(1, Limits::default().batch_rows));
        if rows > 1 {
            match write(rows, Sink::bounded(max_bytes)) {
                Err(error) if error.is_limit() => {}
                written => return written.map(Sink::finish),
            }
            let cost = |rows| write(rows, Sink::measuring(max_bytes)).ok().map(|sink| sink.cost());
            rows = most_that_fit(rows, max_bytes, cost);
        }
        write(rows, Sink::unbounded()).map(Sink::finish)
    }

    fn check_batch(&self, batch: &Batch) -> Result<(), Error> {
        let (fields, arrays) = (self.columns().fields(), batch.columns.columns());
        if fields.len() != arrays.len() {
            let (has, needs) = (arrays.len(), fields.len());
            return Err(Error::unsendable(format!("it has {has} columns, but needs {needs}")));
        }
        for (field, array) in fields.iter().zip(arrays) {
            let (has, needs) = (array.data_type(), field.data_type());
            if !travels_as(has, needs) {
                let reason = format!("it is {has}, but needs to be {needs}");
                return Err(Error::unsendable(reason).in_column(field.name()));
            }
        }
        Ok(())
    }

    fn write(&self, batch: &Batch, rows: Range<usize>, mut sink: Sink) -> Result<Sink, Error> {
        let fields = self.columns().fields();
        // Giving up here spares a scan of the ids of far more rows than can fit.
        let row_bits = fields.iter().map(|field| least_bits(field.data_type()));
        sink.expect_room(rows.len(), row_bits.fold(0, usize::saturating_add))?;
        sink.start(rows.len(), fields.len(), batch.group_ends_with(&rows));

        self.write_ids([&batch.group_ids, &batch.row_ids], batch.rows(), rows.clone(), &mut sink)?;
        for (field, array) in fields.iter().zip(batch.columns.columns()) {
            sink.column(field, array, &rows).map_err(|error| error.in_column(field.name()))?;
        }
        Ok(sink)
    }

    /// Adds `rows` of the group ids and the row ids of a batch of `len` rows.
    fn write_ids(
        &self,
        ids: [&Option<Ids>; 2],
        len: usize,
        rows: Range<usize>,
        sink: &mut Sink,
    ) -> Result<(), Error> {
        let mut groups = None;
        for ((name, column), ids) in self.id_columns().into_iter().zip(ids) {
            let Some(column) = column else { continue };
            let Some(ids) = ids.as_ref().filter(|ids| ids.len() == len) else {
                return Err(Error::unsendable("it needs one id for each row").in_column(name));
            };
            sink.ids(column, ids, groups, rows.clone())?;
            groups = Some(ids);
        }
        Ok(())
    }
}

impl Sink {
    fn column(
        &mut self,
        field: &Field,
        array: &dyn Array,
        rows: &Range<usize>,
    ) -> Result<(), Error> {
        let node = self.header.nodes.len();
        self.array(array, slice::from_ref(rows))?;
        let may_be_null = field.is_nullable() || *field.data_type() == DataType::Null;
        if !may_be_null && self.header.nodes[node].null_count > 0 {
            return Err(Error::unsendable("it has nulls, but is not nullable"));
        }
        Ok(())
    }
}

/// The most rows below `too_many` that fit, or else one. `cost` is `None` for rows that do not.
///
/// Rows tend to be alike, so each fit suggests the answer. Growing steps, and then halving, keep
/// the number of tries logarithmic when they are not.
fn most_that_fit(
    mut too_many: usize,
    max_bytes: usize,
    cost: impl Fn(usize) -> Option<usize>,
) -> usize {
    let (mut fit, mut guess, mut step) = (1, 256, 1_usize);
    while too_many - fit > 1 {
        let rows = if fit < guess && guess < too_many { guess } else { fit.midpoint(too_many) };
        if let Some(cost) = cost(rows) {
            fit = rows;
            let in_proportion = rows.saturating_mul(max_bytes) / cost.max(1);
            guess = in_proportion.max(rows.saturating_add(step));
        } else {
            too_many = rows;
            guess = rows.saturating_sub(step);
        }
        step = step.saturating_mul(2);
    }
    fit
}

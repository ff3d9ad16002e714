//! Several small batches as one, without a copy of their values.
//!
//! A batch costs both ends about as much as moving 100 KiB, whatever its size.

use std::slice;

use super::Sink;
use super::flat::is_flat;
use crate::{Batch, DataSchema, EncodedBatch, Error, Ids, IdsBuilder, Limits};

/// Ids in more runs than this cost more to join than a batch costs to send.
const MAX_ID_RUNS: usize = 16;

impl DataSchema {
    /// Encodes the first of `batches` as one, as many as fit both bounds, and says how many that was.
    ///
    /// It returns `None` unless at least two can be joined. That takes columns without children
    /// or views, and ids in few runs. Use [`encode_from`](Self::encode_from) then, which also reports any fault.
    pub fn encode_joined<'a>(
        &self,
        batches: impl Iterator<Item = &'a Batch>,
        max_bytes: u64,
        max_rows: usize,
    ) -> Option<(EncodedBatch, usize)> {
        let max_bytes = usize::try_from(max_bytes).unwrap_or(usize::MAX);
        let max_rows = max_rows.min(Limits::default().batch_rows);
        let (mut parts, mut rows) = (Vec::<&Batch>::new(), 0);
        let mut columns = Sink::measuring(max_bytes);
        for batch in batches {
            rows += batch.rows();
            let hides_an_end = parts.last().is_some_and(|last| hides_an_end(last, batch));
            if rows > max_rows || hides_an_end || !self.can_join(batch, &mut columns) {
                break;
            }
            parts.push(batch);
        }
        // The ids and the bitmaps of parts without nulls have not been counted, and may not fit.
        while parts.len() > 1 {
            if let Ok(sink) = self.write_joined(&parts, Sink::bounded(max_bytes)) {
                return Some((sink.finish(), parts.len()));
            }
            parts.truncate(parts.len() / 2);
        }
        None
    }

    /// `columns` measures the batch beside those before it, and fails it if they do not fit.
    fn can_join(&self, batch: &Batch, columns: &mut Sink) -> bool {
        let (fields, arrays) = (self.columns().fields(), batch.columns.columns());
        let is_simple = |ids: &Option<Ids>| {
            ids.as_ref()
                .is_some_and(|it| it.len() == batch.rows() && it.runs().nth(MAX_ID_RUNS).is_none())
        };
        batch.rows() > 0
            && fields.len() == arrays.len()
            && is_simple(&batch.group_ids)
            && is_simple(&batch.row_ids)
            && fields.iter().zip(arrays).all(|(field, array)| {
                array.data_type() == field.data_type()
                    && is_flat(field.data_type())
                    && columns.column(field, array, &(0..batch.rows())).is_ok()
            })
    }

    fn write_joined(&self, parts: &[&Batch], mut sink: Sink) -> Result<Sink, Error> {
        let fields = self.columns().fields();
        let rows = parts.iter().map(|part| part.rows()).sum();
        sink.start(rows, fields.len(), parts.last().is_some_and(|last| last.ends_group));
        let join = |ids: fn(&Batch) -> &Option<Ids>| {
            let mut joined = IdsBuilder::default();
            parts.iter().flat_map(|part| ids(part)).for_each(|ids| joined.extend(ids));
            Some(joined.finish())
        };
        let ids = [&join(|part| &part.group_ids), &join(|part| &part.row_ids)];
        self.write_ids(ids, rows, 0..rows, &mut sink)?;
        let spans: Vec<_> = parts.iter().map(|part| 0..part.rows()).collect();
        let mut arrays = Vec::with_capacity(parts.len());
        for (position, field) in fields.iter().enumerate() {
            let columns = parts.iter().map(|part| part.columns.column(position).as_ref());
            arrays.clear();
            arrays.extend(columns.zip(spans.iter().map(slice::from_ref)));
            sink.claims.add_array(field.data_type(), rows)?;
            sink.node_with_validity(&arrays, rows)?;
            sink.flat_values(field.data_type(), &arrays, rows)?;
        }
        Ok(sink)
    }
}

/// Within one batch, only a change of id shows that a group has ended.
fn hides_an_end(before: &Batch, after: &Batch) -> bool {
    before.ends_group
        && before.group_ids.as_ref().map(Ids::last) == after.group_ids.as_ref().map(Ids::first)
}

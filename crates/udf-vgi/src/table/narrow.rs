//! Cuts a source's rows down to what the client asked for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_ord::ord::make_comparator;
use arrow_ord::sort::sort_limit;
use arrow_schema::{DataType, SchemaRef, SortOptions};
use arrow_select::concat::concat;
use arrow_select::filter::filter_record_batch;

use super::scan::Pushdown;
use super::{Batches, Order, Sample, Scan, Source};
use crate::Result;
use crate::arrays::batch_of;
use crate::filter::{Filter, normalize};

/// Beyond this, sorting the best keys again for each batch costs more than it saves.
const MOST_TOP_ROWS: u64 = 10_000;

/// The rows of these splits, with the output's columns. A split of `None` is the whole.
pub(super) fn rows(
    source: Box<dyn Source>,
    pushdown: Pushdown,
    splits: Vec<Option<Vec<u8>>>,
) -> Result<Batches> {
    let Pushdown { scan, output, order, limit } = pushdown;
    let needed = SchemaRef::new(source.columns().project(&scan.columns)?);
    let mut narrowing =
        Narrowing { filter: scan.filter.clone(), top: order.and_then(Top::new), limit, output };
    let mut splits = splits.into_iter();
    let mut reading: (Batches, Option<Sampler>) = (Box::new(iter::empty()), None);
    let mut next = move || {
        while narrowing.limit != Some(0) {
            let (batches, sampler) = &mut reading;
            if let Some(batch) = batches.next() {
                let batch = narrowing.apply(&by_name(&batch?, &needed)?, sampler.as_mut())?;
                // An empty batch goes out too: it is the client's chance to cancel.
                return Ok(Some(batch));
            }
            let Some(split) = splits.next() else { break };
            let mut scan = Scan { split, ..scan.clone() };
            let batches = source.scan(&mut scan)?;
            reading =
                (batches, scan.sample.map(|sample| Sampler::new(sample, scan.split.as_deref())));
        }
        Ok(None)
    };
    Ok(Box::new(iter::from_fn(move || next().transpose())))
}

/// Picks these columns out of a batch, and checks their types and NULLs.
pub(crate) fn by_name(batch: &RecordBatch, columns: &SchemaRef) -> Result<RecordBatch> {
    let column = |(position, name): (usize, &String)| {
        let in_place =
            batch.schema_ref().fields().get(position).filter(|field| field.name() == name);
        let column =
            in_place.map(|_| batch.column(position)).or_else(|| batch.column_by_name(name));
        column.cloned().ok_or_else(|| format!("a batch lacks the column {name:?}"))
    };
    let arrays = columns
        .fields()
        .iter()
        .map(|field| field.name())
        .enumerate()
        .map(column)
        .collect::<Result<_, _>>()?;
    batch_of(columns, arrays, batch.num_rows())
}

struct Narrowing {
    filter: Filter,
    top: Option<Top>,
    /// How many more rows may go out.
    limit: Option<u64>,
    output: SchemaRef,
}

impl Narrowing {
    fn apply(&mut self, batch: &RecordBatch, sampler: Option<&mut Sampler>) -> Result<RecordBatch> {
        let mut kept = self.filter.matches(batch)?.into_parts().0;
        if let Some(sampler) = sampler {
            kept &= &sampler.pick(batch.num_rows());
        }
        let mut batch = filter_record_batch(batch, &kept.into())?;
        if let Some(top) = &mut self.top {
            batch = top.contenders(batch)?;
        }
        if let Some(limit) = &mut self.limit {
            batch =
                batch.slice(0, batch.num_rows().min(usize::try_from(*limit).unwrap_or(usize::MAX)));
            *limit -= batch.num_rows() as u64;
        }
        by_name(&batch, &self.output)
    }
}

/// Picks each row by its own chance.
struct Sampler {
    fraction: f64,
    state: u64,
}

impl Sampler {
    fn new(sample: Sample, split: Option<&[u8]>) -> Self {
        let mut hasher = DefaultHasher::new();
        (sample.seed, split).hash(&mut hasher);
        Self { fraction: sample.fraction, state: hasher.finish() }
    }

    /// The generator is SplitMix64.
    fn pick(&mut self, rows: usize) -> BooleanBuffer {
        let bound = (self.fraction * (1_u64 << 53) as f64) as u64;
        BooleanBuffer::collect_bool(rows, |_| {
            self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            (mixed ^ mixed >> 31) >> 11 < bound
        })
    }
}

/// Drops the rows that can no longer be among the first of an order. It holds keys only, and the client sorts.
struct Top {
    column: String,
    options: SortOptions,
    count: usize,
    /// The first keys so far, sorted.
    best: Option<ArrayRef>,
}

impl Top {
    fn new(order: Order) -> Option<Self> {
        let count = order.limit.filter(|limit| (1..=MOST_TOP_ROWS).contains(limit))? as usize;
        let options = SortOptions { descending: order.descending, nulls_first: order.nulls_first };
        Some(Self { column: order.column, options, count, best: None })
    }

    fn contenders(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let keys = normalize(batch.column(batch.schema_ref().index_of(&self.column)?))?;
        let seen =
            self.best.take().map_or_else(|| Ok(keys.clone()), |best| concat(&[&best, &keys]))?;
        let best = sort_limit(&seen, Some(self.options), Some(self.count))?;
        let best = self.best.insert(compacted(best));
        if best.len() < self.count {
            return Ok(batch);
        }
        let compare = make_comparator(&keys, best, self.options)?;
        let kept =
            BooleanBuffer::collect_bool(keys.len(), |row| compare(row, self.count - 1).is_le());
        Ok(filter_record_batch(&batch, &kept.into())?)
    }
}

/// Views would keep the text of every batch alive.
fn compacted(keys: ArrayRef) -> ArrayRef {
    match keys.data_type() {
        DataType::Utf8View => Arc::new(keys.as_string_view().gc()),
        DataType::BinaryView => Arc::new(keys.as_binary_view().gc()),
        _ => keys,
    }
}

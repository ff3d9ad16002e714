//! What a client pushes down into a scan.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use crate::filter::{Filter, damaged, decode_and_count, is_ordered};
use crate::records::{NullOrder, OrderByDirection};
use crate::{Codec, Result};

/// A projection may repeat a column, so the source's width does not bound it.
const MOST_PROJECTED: usize = 10_000;

/// What the client wants of a [`Source`](super::Source). Only `split` binds it: the worker sees to the rest.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scan {
    /// The part to read, as [`Split::payload`](super::Split::payload) named it. None for all rows.
    ///
    /// It is known to come from this same call's splits.
    pub split: Option<Vec<u8>>,
    /// The positions of the columns that are needed, in ascending order. With none, only the rows are counted.
    pub columns: Vec<usize>,
    /// Rows that fail this may be left out.
    pub filter: Filter,
    /// The client sorts the rows by this.
    pub order: Option<Order>,
    /// Any this many rows will do. It is absent when a filter or a sample comes first.
    pub limit: Option<u64>,
    /// The worker takes this sample, unless the source does and sets this to `None`.
    pub sample: Option<Sample>,
}

/// The first key of an `ORDER BY`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Order {
    /// The column's name.
    pub column: String,
    /// Whether great values come first.
    pub descending: bool,
    /// Whether NULLs come first.
    pub nulls_first: bool,
    /// The first this many rows will do, together with all that tie with the last of them, as the client may have
    /// further keys. It is absent when a filter or a sample comes first.
    pub limit: Option<u64>,
}

/// A `TABLESAMPLE`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// Each row's chance, from 0 to 1.
    pub fraction: f64,
    /// The same seed picks the same rows.
    pub seed: u64,
}

/// The fields that the requests to plan and to start a scan have in common.
pub(super) struct Pushed<'a> {
    pub(super) projection: Option<&'a [i64]>,
    pub(super) filters: Option<&'a [u8]>,
    pub(super) join_keys: &'a [Vec<u8>],
    pub(super) order: Option<(&'a str, Option<OrderByDirection>, Option<NullOrder>)>,
    pub(super) order_limit: Option<i64>,
    pub(super) limit: Option<i64>,
    pub(super) sample: Option<(f64, Option<i64>)>,
}

macro_rules! pushed {
    ($request:expr) => {
        $crate::table::scan::Pushed {
            projection: $request.projection_ids.as_deref(),
            filters: $request.pushdown_filters.as_deref(),
            join_keys: $request.join_keys.as_deref().unwrap_or_default(),
            order: ($request.order_by_column_name.as_deref())
                .map(|column| (column, $request.order_by_direction, $request.order_by_null_order)),
            order_limit: $request.order_by_limit,
            limit: $request.row_limit,
            sample: $request
                .tablesample_percentage
                .map(|percentage| (percentage, $request.tablesample_seed)),
        }
    };
}
pub(super) use pushed;

/// A scan as the source sees it, and what is left for the worker to do.
pub(super) struct Pushdown {
    pub(super) scan: Scan,
    /// The columns that go to the client.
    pub(super) output: SchemaRef,
    /// These count the rows that pass the filter and the sample.
    pub(super) order: Option<Order>,
    pub(super) limit: Option<u64>,
}

impl Pushed<'_> {
    pub(super) fn decode(&self, columns: &Schema, codec: Codec) -> Result<Pushdown> {
        let position = |&id: &i64| {
            let position =
                usize::try_from(id).ok().filter(|&position| position < columns.fields().len());
            position.ok_or_else(|| {
                format!("the projection names column {id}, of {}", columns.fields().len())
            })
        };
        let projection: Vec<usize> = match self.projection {
            Some(ids) if ids.len() > MOST_PROJECTED => {
                return Err(format!(
                    "the projection exceeds the limit of {MOST_PROJECTED} columns"
                )
                .into());
            }
            Some(ids) => ids.iter().map(position).collect::<Result<_, _>>()?,
            None => (0..columns.fields().len()).collect(),
        };

        let (filter, sent) = match self.filters.filter(|filters| !filters.is_empty()) {
            Some(filters) => {
                let join_keys = self
                    .join_keys
                    .iter()
                    .map(|keys| codec.read_batch(keys))
                    .collect::<Result<Vec<_>>>()?;
                let filters = codec.read_batch(filters).map_err(damaged)?;
                decode_and_count(&filters, &join_keys, columns)?
            }
            None => Default::default(),
        };
        // Nothing says whether advice comes before a limit or after it, so neither limit is taken then.
        let count = |limit: Option<i64>| {
            u64::try_from(limit?).ok().filter(|_| sent == filter.required.len())
        };
        let limit = count(self.limit).filter(|_| self.order.is_none());
        let order = self.order.and_then(|(name, direction, nulls)| {
            Some(Order {
                column: columns
                    .fields()
                    .find(name)
                    .filter(|(_, column)| is_ordered(column))?
                    .1
                    .name()
                    .clone(),
                descending: direction? == OrderByDirection::Desc,
                nulls_first: nulls? == NullOrder::NullsFirst,
                limit: count(self.order_limit),
            })
        });
        let sample =
            self.sample.map(|(percentage, seed)| Sample::new(percentage, seed)).transpose()?;

        let mut names: BTreeSet<&str> =
            projection.iter().map(|&at| columns.field(at).name().as_str()).collect();
        names.extend(order.iter().map(|order| order.column.as_str()));
        filter
            .conditions()
            .for_each(|condition| condition.for_each_column(&mut |name| _ = names.insert(name)));
        let needed = (0..columns.fields().len())
            .filter(|&at| names.contains(columns.field(at).name().as_str()));

        let counts_source_rows = sent == 0 && sample.is_none();
        let scan = Scan {
            split: None,
            columns: needed.collect(),
            order: order
                .clone()
                .map(|order| Order { limit: order.limit.filter(|_| counts_source_rows), ..order }),
            limit: limit.filter(|_| counts_source_rows),
            sample,
            filter,
        };
        Ok(Pushdown { scan, output: Arc::new(columns.project(&projection)?), order, limit })
    }
}

impl Sample {
    fn new(percentage: f64, seed: Option<i64>) -> Result<Self> {
        if !(0.0..=100.0).contains(&percentage) {
            return Err(format!("a sample of {percentage} percent is not between 0 and 100").into());
        }
        let seed = seed.map_or_else(getrandom::u64, |seed| Ok(seed.cast_unsigned()))?;
        Ok(Self { fraction: percentage / 100.0, seed })
    }
}

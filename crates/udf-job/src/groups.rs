//! Brings the rows of each group together, in order.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_schema::SortOptions;

use udf_calls::db::GroupFinder;
use udf_types::{Column, SqlType, schema_of};

use crate::sort::{Key, sort};
use crate::{NumberReader, Piece, Pieces};

const ASCENDING: SortOptions = SortOptions { descending: false, nulls_first: false };

/// Positions refer to the columns that are read, which start with the arguments.
pub(crate) struct Grouping {
    pub arguments: usize,
    pub group_by: Vec<usize>,
    pub order_by: Vec<SortKey>,
}

#[derive(Clone, Copy)]
pub(crate) struct SortKey {
    pub position: usize,
    pub options: SortOptions,
    /// For text whose type nobody has declared, where 9 belongs before 10.
    pub numbers: Option<NumberReader>,
}

impl Grouping {
    pub(crate) fn pieces(
        self,
        columns: &[Column],
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
        memory: usize,
    ) -> Result<Pieces> {
        let arguments: Vec<_> = (0..self.arguments).collect();
        if self.group_by.is_empty() && self.order_by.is_empty() {
            return Ok(one_group(batches, arguments));
        }
        let mut carried =
            Carried { columns, sources: arguments.iter().map(|&at| (at, Form::Plain)).collect() };
        let ascending = |&position| SortKey { position, options: ASCENDING, numbers: None };
        let keys = self.group_by.iter().map(ascending).chain(self.order_by);
        let keys: Arc<[_]> = keys.flat_map(|key| carried.keys_for(key)).collect();
        let sorted = sort(batches.map(|batch| carried.of(&batch?)), Arc::clone(&keys), memory)?;
        if self.group_by.is_empty() {
            return Ok(one_group(sorted, arguments));
        }

        let group_columns: Vec<_> = self.group_by.iter().map(|&at| columns[at].clone()).collect();
        let (schema, mut finder) = (schema_of(&group_columns), GroupFinder::default());
        Ok(Box::new(sorted.map(move |batch| {
            let batch = batch?;
            let keys = keys[..group_columns.len()].iter().map(|key| batch.column(key.position));
            let keys = RecordBatch::try_new(Arc::clone(&schema), keys.cloned().collect())?;
            let (starts, keys) = finder.find(&keys)?;
            Ok(Piece::Groups { arguments: batch.project(&arguments)?, starts, keys: Some(keys) })
        })))
    }
}

fn one_group(
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    arguments: Vec<usize>,
) -> Pieces {
    let mut starts = vec![0];
    Box::new(batches.map(move |batch| {
        let starts = std::mem::take(&mut starts);
        Ok(Piece::Groups { arguments: batch?.project(&arguments)?, starts, keys: None })
    }))
}

/// The columns that go through the sort: the arguments, and then the keys that are not among them.
struct Carried<'a> {
    columns: &'a [Column],
    /// For each, a position among the columns that are read.
    sources: Vec<(usize, Form)>,
}

#[derive(Clone, Copy)]
enum Form {
    Plain,
    /// Doubles with 0 for -0, which SQL holds equal.
    OneZero,
    /// The numbers that texts spell, and infinity for other texts.
    Numbers(NumberReader),
}

impl Carried<'_> {
    fn keys_for(&mut self, SortKey { position, options, numbers }: SortKey) -> Vec<Key> {
        let is_double = self.columns[position].sql_type == SqlType::Double;
        let own_form = if is_double { Form::OneZero } else { Form::Plain };
        let forms = numbers.map(Form::Numbers).into_iter().chain([own_form]);
        forms.map(|form| Key { position: self.carry(position, form), options }).collect()
    }

    fn carry(&mut self, position: usize, form: Form) -> usize {
        let is_same = |&(at, other): &(usize, Form)| {
            at == position && matches!((form, other), (Form::Plain, Form::Plain))
        };
        self.sources.iter().position(is_same).unwrap_or_else(|| {
            self.sources.push((position, form));
            self.sources.len() - 1
        })
    }

    fn of(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let arrays = self.sources.iter().map(|&(at, form)| ("", form.of(batch.column(at)), true));
        Ok(RecordBatch::try_from_iter_with_nullable(arrays)?)
    }
}

impl Form {
    fn of(self, column: &ArrayRef) -> ArrayRef {
        let doubles: Float64Array = match self {
            Self::Plain => return Arc::clone(column),
            Self::OneZero => column.as_primitive::<Float64Type>().unary(|value| value + 0.0),
            Self::Numbers(number_in) => {
                Float64Array::from_unary(column.as_string::<i32>(), |text| {
                    number_in(text).unwrap_or(f64::INFINITY)
                })
            }
        };
        Arc::new(doubles)
    }
}

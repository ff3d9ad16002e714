//! SQL that the DB runs for a script.

use std::pin::Pin;
use std::task::{self, Poll};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use futures_util::stream::{BoxStream, Fuse, once};
use futures_util::{Stream, StreamExt, TryStreamExt};
use udf_payloads::{BoundParameter, Query};
use udf_types::{Column, TextFormat, schema_of};

use super::Pending;
use crate::typed::{Writer, check_arguments, reader, slots};
use crate::{Arguments, Context, Error, Result, Row};

/// The batches of a statement's result, as a `Stream` for async code. They come as fast as they are taken.
///
/// Dropping it cancels the statement.
#[must_use = "the statement runs only as its result is read; `.finish()` reads it all"]
pub struct QueryResult<'a> {
    cx: Context<'a>,
    batches: Fuse<BoxStream<'static, Result<RecordBatch>>>,
}

impl<'a> Context<'a> {
    /// Has the DB run a statement. `parameters` is `()`, a value or a tuple; they are bound, never spliced into the SQL.
    pub fn query<'p, P: Row<Value<'p> = P>>(&self, sql: &str, parameters: P) -> QueryResult<'a> {
        let batches = match bind(parameters) {
            Ok(parameters) => self.host.query(Query { parameters, ..Query::new(sql) }),
            Err(error) => once(async { Err(error) }).boxed(),
        };
        QueryResult { cx: *self, batches: batches.fuse() }
    }

    /// Like [`query`](Self::query), for parameters whose types are known only at run time.
    pub fn bound_query(&self, query: Query) -> QueryResult<'a> {
        QueryResult { cx: *self, batches: self.host.query(query).fuse() }
    }
}

fn bind<'p, P: Row<Value<'p> = P>>(parameters: P) -> Result<Vec<BoundParameter>> {
    let numbered = slots(P::slots).into_iter().zip(1..);
    let columns: Vec<_> = numbered
        .map(|(slot, number)| Column::new(format!("parameter {number}"), slot.default))
        .collect();
    let (mut writer, mut arrays) = (P::Writer::new(&mut columns.iter()), Vec::new());
    writer.make_room(1);
    P::push(&mut writer, parameters)?;
    writer.finish(None, &mut arrays);
    let bound = |(column, array): (&Column, &ArrayRef)| {
        let text = column.to_text(array, &TextFormat::default()).map_err(Error::of_value)?;
        let value = text.as_string::<i32>().iter().flatten().next().map(str::to_owned);
        Ok(BoundParameter { value, ..BoundParameter::new(column.sql_type.to_string()) })
    };
    columns.iter().zip(&arrays).map(bound).collect()
}

impl<'a> QueryResult<'a> {
    /// The next batch, or `None` once the statement has succeeded.
    pub fn next_batch(&mut self) -> Pending<'_, Option<RecordBatch>> {
        Pending { cx: self.cx, answer: Box::pin(self.batches.try_next()) }
    }

    /// Runs the statement to its end, and gives the number of rows that were not read.
    pub fn finish(self) -> Pending<'a, u64> {
        let count = self
            .batches
            .try_fold(0, |rows, batch| async move { Ok(rows + batch.num_rows() as u64) });
        Pending { cx: self.cx, answer: Box::pin(count) }
    }

    /// Calls `visit` with each row as the type `A`, and blocks meanwhile.
    ///
    /// Columns bind as a script's arguments do, and rows with a NULL that `A` cannot show are skipped.
    pub fn for_each_row<A: Arguments>(
        mut self,
        mut visit: impl FnMut(A::Value<'_>) -> Result<()>,
    ) -> Result<()> {
        while let Some(batch) = self.next_batch().wait()? {
            let (columns, batch) = admitted(&batch)?;
            check_arguments::<A>(&columns)?;
            let rows = reader::<A>(&columns, &batch)?;
            for row in (0..batch.num_rows()).filter(|&row| A::is_readable(&rows, row)) {
                self.cx.check_cancelled()?;
                visit(A::read(&rows, row))?;
            }
        }
        Ok(())
    }
}

/// A batch of any Arrow types, in Exasol's.
pub fn admitted(batch: &RecordBatch) -> Result<(Vec<Column>, RecordBatch)> {
    let fields = batch.schema_ref().fields().iter();
    let columns: Vec<_> = fields.map(|field| Column::for_field(field)).collect::<Result<_, _>>()?;
    let batch = crate::typed::conform(&columns, &schema_of(&columns), batch.columns())?;
    Ok((columns, batch))
}

impl Stream for QueryResult<'_> {
    type Item = Result<RecordBatch>;

    fn poll_next(
        mut self: Pin<&mut Self>,
        task: &mut task::Context<'_>,
    ) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(task)
    }
}

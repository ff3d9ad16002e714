//! The call `histogram` and the callback `report_progress`, and a runner's handler for them.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use udf_calls::{CallContext, CallExt, Error, ErrorCode};

use crate::calls::{Histogram, ReportProgress};
use crate::payloads::BinCounts;

include!(concat!(env!("OUT_DIR"), "/udf.rs"));

/// Answers [`Histogram`].
pub async fn histogram(call: Histogram, mut context: CallContext) -> Result<BinCounts, Error> {
    let edges = call.bins.edges;
    if !edges.is_sorted() {
        return Err(Error::new(ErrorCode::InvalidPayload, "the edges must rise"));
    }
    let (mut counts, mut rows) = (vec![0; edges.len() + 1], 0);
    while let Some(batch) = context.input.next().await? {
        let values = batch.columns().first().and_then(|x| x.as_primitive_opt::<Float64Type>());
        let no_numbers = || Error::new(ErrorCode::InvalidData, "the first column must be Float64");
        for value in values.ok_or_else(no_numbers)?.iter().flatten() {
            counts[edges.partition_point(|&edge| edge <= value)] += 1;
        }
        rows += batch.num_rows();
        match context.caller.invoke(ReportProgress { progress: format!("{rows} rows") }).await {
            // A DB that lacks the callback still gets its histogram.
            Err(error) if error.code() == ErrorCode::UnknownCall => {}
            reported => reported?,
        }
    }
    Ok(BinCounts::new(counts))
}

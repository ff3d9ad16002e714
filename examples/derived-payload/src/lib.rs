//! The call `plan_sample`, and a runner's handler for it.

use udf_calls::{CallContext, Error};

use crate::calls::PlanSample;
use crate::payloads::{Population, SamplePlan, SampleSize};

include!(concat!(env!("OUT_DIR"), "/udf.rs"));

#[cfg(doctest)]
#[doc = include_str!("../../../docs/codegen.md")]
mod manual {}

/// Answers [`PlanSample`].
pub async fn plan_sample(call: PlanSample, _: CallContext) -> Result<SamplePlan, Error> {
    let Population { rows: all, size, .. } = call.population;
    let wanted = match size {
        SampleSize::Rows(rows) => u64::from(rows),
        SampleSize::Percent(percent) => u64::from(all) * u64::from(percent) / 100,
    };
    let rows = wanted.min(all.into()) as u32;
    Ok(SamplePlan { step: all.checked_div(rows), ..SamplePlan::new(rows) })
}

//! The source of the payloads' schemas.

#![expect(dead_code, reason = "only the shapes of these types are used")]

use schemars::JsonSchema;

/// A table to draw a sample from.
#[derive(JsonSchema)]
pub(crate) struct Population {
    /// The number of rows.
    rows: u32,
    /// How large the sample should be.
    size: SampleSize,
}

/// The size of a sample.
#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SampleSize {
    /// This many rows, or all if there are fewer.
    Rows(u32),
    /// This share of all rows.
    Percent(u8),
}

/// Which rows to read.
#[derive(JsonSchema)]
pub(crate) struct SamplePlan {
    /// The size of the sample.
    rows: u32,
    /// The distance from one row of the sample to the next. An empty sample has none.
    step: Option<u32>,
}

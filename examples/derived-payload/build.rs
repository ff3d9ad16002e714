//! Derives JSON schemas from the types in `model.rs`, and generates the call from them.

mod model;

use schemars::schema_for;

fn main() -> Result<(), udf_codegen::Error> {
    udf_codegen::Builder::new()
        .schema("population.schema.json", schema_for!(model::Population).to_value())
        .schema("sample_plan.schema.json", schema_for!(model::SamplePlan).to_value())
        .catalog("calls.toml")
        .build()
}

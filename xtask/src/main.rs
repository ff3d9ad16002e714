//! Chores of this workspace.

fn main() -> Result<(), udf_codegen::Error> {
    std::fs::write(
        "crates/udf-payloads/src/generated.rs",
        udf_codegen::Builder::new().schemas("json_schema").generate()?.payloads,
    )
    .unwrap();
    std::fs::write(
        "crates/udf-calls/src/generated.rs",
        udf_codegen::Builder::new().catalog("schema/calls.toml").generate()?.calls,
    )
    .unwrap();
    Ok(())
}

//! Generates the calls and their payloads.

fn main() -> Result<(), udf_codegen::Error> {
    udf_codegen::Builder::new().schemas("json_schema").catalog("calls.toml").build()
}

//! The JSON payloads of the Exasol UDF protocol v2, as Rust types.

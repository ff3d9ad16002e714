//! Turns JSON schemas and a call catalog into Rust for the Exasol UDF protocol v2.

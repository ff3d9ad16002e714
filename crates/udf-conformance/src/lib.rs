//! Judges any runner or DB against the Exasol UDF protocol v2.

pub mod peer;

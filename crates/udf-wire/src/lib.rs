//! Frames and Arrow batches of the Exasol UDF protocol v2, to and from bytes.

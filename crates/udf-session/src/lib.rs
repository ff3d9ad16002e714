//! Streams, credit, liveness and close for the Exasol UDF protocol v2.

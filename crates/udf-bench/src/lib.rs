//! Benchmarks of the UDF endpoints beside their peers.

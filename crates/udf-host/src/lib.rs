//! Starts and supervises UDF runners.

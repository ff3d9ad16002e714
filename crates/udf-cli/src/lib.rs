//! The udf command: run user-defined functions over data files.

//! Write user-defined functions as typed Rust functions, and serve them.

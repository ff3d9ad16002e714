//! The example runner's scripts.

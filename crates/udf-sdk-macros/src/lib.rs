//! The attribute macros of udf-sdk.

//! Tests of udf-types through its public interface.

mod admit;
mod convert;
mod declarations;
mod geometry;
mod mapping;
#[cfg(feature = "payloads")]
mod payloads;
mod scripts;
mod support;
mod text;

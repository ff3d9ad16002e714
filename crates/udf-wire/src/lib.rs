#![doc = include_str!("../README.md")]

#[cfg(target_endian = "big")]
compile_error!("udf-wire shares Arrow's memory with a little-endian wire format");

mod batch;
mod error;
mod frame;
#[allow(warnings, unsafe_code, unreachable_pub, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated;
mod ids;
mod limits;
mod pool;
mod schema;
#[allow(unsafe_code)]
mod verified;

pub use batch::{Batch, BatchHeader, EncodedBatch};
pub use error::Error;
pub use frame::{
    ErrorPart, Frame, FrameDecoder, FrameEncoder, Name, Next, Payload, PayloadValue, Version,
};
pub use ids::{IdEncoding, IdRun, Ids, IdsBuilder};
pub use limits::{Limit, Limits};
pub use pool::{Body, BodyReader, BufferPool};
pub use schema::DataSchema;
pub use {arrow_array, arrow_buffer, arrow_schema};

use generated::exasol::udf::protocol as fb;

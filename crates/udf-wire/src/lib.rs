//! Frames and Arrow batches of the Exasol UDF protocol v2, to and from bytes.
//!
//! This crate does no I/O and keeps no stream state. It trusts nothing that it decodes: bad bytes
//! give an [`Error`], and [`Limits`] bound the time and memory that good ones can ask for.
//!
//! ```
//! use std::io::Read;
//! use std::sync::Arc;
//!
//! use arrow_array::{Int64Array, RecordBatch};
//! use udf_wire::{Batch, BufferPool, DataSchema, Frame, FrameDecoder, FrameEncoder, Limits};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let columns = RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(vec![1, 2])) as _)])?;
//!
//! // The sender writes a frame, and then the batch's buffers.
//! let schema = DataSchema::new(columns.schema())?;
//! let encoded = schema.encode(&Batch::from(columns.clone()))?;
//! let frame = Frame {
//!     stream_id: 1,
//!     data_schema: Some(Ok(schema)),
//!     batch: Some(encoded.header),
//!     ..Frame::default()
//! };
//! let mut bytes = FrameEncoder::default().encode(&frame).to_vec();
//! encoded.buffers.iter().for_each(|buffer| bytes.extend_from_slice(buffer));
//!
//! // The receiver reads the length, the frame, and then the body.
//! let (mut input, limits, pool) = (&bytes[..], Limits::default(), BufferPool::default());
//! let mut decoder = FrameDecoder::new(limits);
//! let mut prefix = [0; 4];
//! input.read_exact(&mut prefix)?;
//! let mut frame = vec![0; decoder.frame_len(prefix)?];
//! input.read_exact(&mut frame)?;
//! let frame = decoder.decode(&frame)?;
//!
//! let (schema, header) = (frame.data_schema.ok_or("no schema")??, frame.batch.ok_or("no batch")?);
//! let mut body = pool.body_for(&header);
//! while body.remaining() > 0 {
//!     let unfilled = body.unfilled();
//!     input.read_exact(unfilled)?;
//!     let filled = unfilled.len();
//!     body.advance(filled);
//! }
//! assert_eq!(schema.decode(&header, body.finish(), &limits)?.columns, columns);
//! # Ok(())
//! # }
//! ```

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

use generated::exasol::udf::protocol as fb;

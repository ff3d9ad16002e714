//! Bytes to frames.

use std::collections::VecDeque;

use bytes::Bytes;
use flatbuffers::{Follow, ForwardsUOffset, InvalidFlatbuffer, Verifiable, VerifierOptions};

use crate::verified::Parts;
use crate::{
    BatchHeader, DataSchema, Error, ErrorPart, Frame, Limit, Limits, Next, Payload, Version, fb,
};

const PREFIX_BYTES: usize = 4;
/// An empty payload takes ten times its bytes once decoded, so a frame's size is too weak a bound.
const MAX_PAYLOADS: usize = 1 << 16;
const REMEMBERED_SCHEMAS: usize = 8;
const MAX_REMEMBERED_SCHEMA_BYTES: usize = 64 << 10;

/// Verifies and decodes the frames of one connection.
///
/// It remembers the last few schemas, so that one which comes again is cheap to decode, and is
/// [`ptr_eq`](DataSchema::ptr_eq) to its first copy.
#[derive(Debug, Default)]
pub struct FrameDecoder {
    limits: Limits,
    schemas: VecDeque<DataSchema>,
}

impl FrameDecoder {
    /// A decoder that refuses whatever is past `limits`.
    pub fn new(limits: Limits) -> Self {
        Self { limits, schemas: VecDeque::new() }
    }

    /// How many bytes of frame follow this length prefix.
    pub fn frame_len(&self, prefix: [u8; PREFIX_BYTES]) -> Result<usize, Error> {
        let len = u32::from_le_bytes(prefix) as usize;
        Limit::FrameBytes.check(len, self.limits.frame_bytes)?;
        Ok(len)
    }

    /// Decodes a frame without its length prefix. After an error, the byte stream is lost.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<Frame, Error> {
        Limit::FrameBytes.check(bytes.len(), self.limits.frame_bytes)?;
        let options = self.verifier_options(bytes.len());
        let decoded = match self.frame(bytes, 0, &options) {
            // A peer that lets FlatBuffers write the prefix aligns the frame to that prefix.
            Err(Fault::Flatbuffer(InvalidFlatbuffer::Unaligned { .. })) => {
                self.frame(&[&[0; PREFIX_BYTES], bytes].concat(), PREFIX_BYTES, &options)
            }
            decoded => decoded,
        };
        decoded.map_err(|fault| self.explain(fault, &options, Error::frame))
    }

    fn verifier_options(&self, frame_len: usize) -> VerifierOptions {
        // The verifier counts a shared part on every visit. Honest sharing needs some slack, but
        // the work and the copies have to stay in proportion to the frame.
        let slack = frame_len.saturating_mul(16).clamp(4 << 10, 16 << 20);
        VerifierOptions {
            max_apparent_size: frame_len + slack,
            // Beside the nested fields: the two schema tables, the column, and the leaf's type.
            // One more level leaves room for run-end encoded ids.
            max_depth: self.limits.nesting.saturating_add(5),
            // Each table counts towards the apparent size.
            max_tables: usize::MAX,
            ignore_missing_null_terminator: false,
        }
    }

    fn explain(
        &self,
        fault: Fault,
        options: &VerifierOptions,
        invalid: fn(InvalidFlatbuffer) -> Error,
    ) -> Error {
        match fault {
            Fault::Flatbuffer(InvalidFlatbuffer::DepthLimitReached) => {
                Limit::Nesting.exceeded(self.limits.nesting)
            }
            Fault::Flatbuffer(InvalidFlatbuffer::ApparentSizeTooLarge) => {
                Limit::ExpandedFrameBytes.exceeded(options.max_apparent_size)
            }
            Fault::Flatbuffer(other) => invalid(other),
            Fault::Protocol(error) => error,
        }
    }

    fn frame(
        &mut self,
        bytes: &[u8],
        at: usize,
        options: &VerifierOptions,
    ) -> Result<Frame, Fault> {
        use fb::StreamMessage as Message;

        let parts = &mut Parts::new(bytes, options);
        let root = parts.target(at)?;
        let [id, message] = parts.fields(root, [fb::Frame::VT_STREAM_ID, fb::Frame::VT_MESSAGE])?;
        let stream_id = id.map_or(Ok(0), |at| parts.read::<u64>(at))?;
        let Some(message) = message else { return Ok(Frame { stream_id, ..Frame::default() }) };
        let message = parts.target(message)?;
        let [greeting, alive, open, payloads, schema, batch, next, error, close, goodbye] = parts
            .fields(
            message,
            [
                Message::VT_SERVER_CAPABILITIES,
                Message::VT_KEEP_ALIVE,
                Message::VT_OPEN_CALL,
                Message::VT_PAYLOADS,
                Message::VT_DATA_SCHEMA,
                Message::VT_DATA_RECORD_BATCH,
                Message::VT_NEXT,
                Message::VT_ERROR,
                Message::VT_CLOSE_CALL,
                Message::VT_CLOSE_CONNECTION,
            ],
        )?;
        let payloads = table::<fb::Payloads>(parts, payloads)?.and_then(|list| list.payloads());
        Limit::Payloads.check(payloads.map_or(0, |list| list.len()), MAX_PAYLOADS)?;
        let batch = table::<fb::DataRecordBatch>(parts, batch)?;
        Ok(Frame {
            stream_id,
            server_capabilities: table::<fb::ServerCapabilities>(parts, greeting)?.map(version),
            keep_alive: table::<fb::KeepAlive>(parts, alive)?.is_some(),
            open_call: table::<fb::OpenCall>(parts, open)?.map(|c| owned(c.call_name()).into()),
            payloads: payloads.unwrap_or_default().iter().map(payload).collect::<Result<_, _>>()?,
            batch: batch.map(|batch| BatchHeader::read(batch, &self.limits)).transpose()?,
            next: table::<fb::Next>(parts, next)?.map(|next| Next {
                byte_budget: next.byte_budget(),
                reset: next.reset(),
                row_id: next.row_id(),
            }),
            error: table::<fb::Error>(parts, error)?
                .map(|e| ErrorPart { code: owned(e.code()), message: owned(e.message()) }),
            close_call: table::<fb::CloseCall>(parts, close)?.is_some(),
            close_connection: table::<fb::CloseConnection>(parts, goodbye)?.is_some(),
            // Last, because a failure leaves the verifier unfit for any other part.
            data_schema: schema.map(|at| {
                let schema = self.schema(bytes, parts, at);
                schema.map_err(|fault| self.explain(fault, options, Error::schema))
            }),
        })
    }

    fn schema(&mut self, frame: &[u8], parts: &mut Parts, at: usize) -> Result<DataSchema, Fault> {
        let at = parts.target(at)?;
        if let Some(known) = self.schemas.iter().find(|known| known.bytes().is_at(frame, at)) {
            return Ok(known.clone());
        }
        let schema = DataSchema::read(parts.read::<fb::DataSchema>(at)?, &self.limits)?;
        // Another implementation lays the same schema out in other bytes than ours.
        if let Some(known) = self.schemas.iter().find(|&known| *known == schema) {
            return Ok(known.clone());
        }
        if schema.bytes().len() <= MAX_REMEMBERED_SCHEMA_BYTES {
            self.schemas.truncate(REMEMBERED_SCHEMAS - 1);
            self.schemas.push_front(schema.clone());
        }
        Ok(schema)
    }
}

/// Keeps FlatBuffers' error type out of the public [`Error`].
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Fault {
    Flatbuffer(#[from] InvalidFlatbuffer),
    Protocol(#[from] Error),
}

fn table<'a, T: Follow<'a> + Verifiable>(
    parts: &mut Parts<'a>,
    field: Option<usize>,
) -> Result<Option<T::Inner>, InvalidFlatbuffer> {
    field.map(|at| parts.read::<ForwardsUOffset<T>>(at)).transpose()
}

fn owned(text: Option<&str>) -> String {
    text.unwrap_or_default().to_owned()
}

fn version(capabilities: fb::ServerCapabilities<'_>) -> Version {
    let version = capabilities.supported_version();
    version.map(|v| Version { major: v.major(), minor: v.minor() }).unwrap_or_default()
}

fn payload(payload: fb::Payload<'_>) -> Result<Payload, Error> {
    let name = owned(payload.name());
    match payload.payload_type() {
        fb::PayloadValue::NONE | fb::PayloadValue::StringPayload => {
            let text = payload.payload_as_string_payload().and_then(|text| text.value());
            Ok(Payload::text(name, text.unwrap_or_default()))
        }
        fb::PayloadValue::BinaryPayload => {
            let bytes = payload.payload_as_binary_payload().and_then(|bytes| bytes.value());
            Ok(Payload::binary(name, Bytes::copy_from_slice(bytes.unwrap_or_default().bytes())))
        }
        fb::PayloadValue(kind) => Err(Error::frame(format!("unknown kind of payload {kind}"))),
    }
}

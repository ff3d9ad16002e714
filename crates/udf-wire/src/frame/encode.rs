//! Frames to bytes.

use flatbuffers::{FlatBufferBuilder, WIPOffset};

use crate::{ErrorPart, Frame, Next, Payload, PayloadValue, Version, fb};

/// A builder that grew past this for one large frame is not kept for the next.
const MAX_KEPT_BYTES: usize = 1 << 20;

/// Encodes frames, one after another in the same memory.
#[derive(Default)]
pub struct FrameEncoder {
    builder: FlatBufferBuilder<'static>,
    payloads: Vec<WIPOffset<fb::Payload<'static>>>,
}

impl FrameEncoder {
    /// The frame's bytes, with their length prefix. A batch's buffers go right after them.
    ///
    /// # Panics
    /// If the frame reaches 2 GiB, the most that FlatBuffers can address.
    pub fn encode(&mut self, frame: &Frame) -> &[u8] {
        let builder = &mut self.builder;
        if builder.unfinished_data().len() > MAX_KEPT_BYTES {
            *builder = FlatBufferBuilder::new();
        }
        builder.reset();

        // The builder works backwards. With the schema at the very end, a decoder can recognise it.
        let schema = frame.data_schema.as_ref().and_then(|schema| schema.as_ref().ok());
        let data_schema = schema.map(|schema| schema.bytes().embed(builder));
        self.payloads.clear();
        self.payloads.extend(frame.payloads.iter().map(|value| payload(builder, value)));
        let parts = fb::StreamMessageArgs {
            data_schema,
            payloads: (!self.payloads.is_empty()).then(|| {
                let payloads = Some(builder.create_vector(&self.payloads));
                fb::Payloads::create(builder, &fb::PayloadsArgs { payloads })
            }),
            server_capabilities: frame.server_capabilities.map(|v| capabilities(builder, v)),
            open_call: frame.open_call.as_ref().map(|name| {
                let call_name = Some(builder.create_string(name));
                fb::OpenCall::create(builder, &fb::OpenCallArgs { call_name })
            }),
            data_record_batch: frame.batch.as_ref().map(|header| header.write(builder)),
            next: frame.next.map(|Next { byte_budget, reset, row_id }| {
                fb::Next::create(builder, &fb::NextArgs { byte_budget, reset, row_id })
            }),
            error: frame.error.as_ref().map(|part| error(builder, part)),
            keep_alive: frame.keep_alive.then(|| empty_table(builder)),
            close_call: frame.close_call.then(|| empty_table(builder)),
            close_connection: frame.close_connection.then(|| empty_table(builder)),
        };
        let message = Some(fb::StreamMessage::create(builder, &parts));
        let root =
            fb::Frame::create(builder, &fb::FrameArgs { stream_id: frame.stream_id, message });

        // `finish_size_prefixed` would align the frame to its prefix, and not to its own start.
        builder.finish_minimal(root);
        builder.push(builder.finished_data().len() as u32);
        builder.finished_data()
    }
}

fn empty_table<T>(builder: &mut FlatBufferBuilder<'_>) -> WIPOffset<T> {
    let start = builder.start_table();
    WIPOffset::new(builder.end_table(start).value())
}

fn capabilities<'b>(
    builder: &mut FlatBufferBuilder<'b>,
    Version { major, minor }: Version,
) -> WIPOffset<fb::ServerCapabilities<'b>> {
    let supported_version = Some(fb::Version::create(builder, &fb::VersionArgs { major, minor }));
    fb::ServerCapabilities::create(builder, &fb::ServerCapabilitiesArgs { supported_version })
}

fn payload<'b>(builder: &mut FlatBufferBuilder<'b>, part: &Payload) -> WIPOffset<fb::Payload<'b>> {
    let (payload_type, value) = match &part.value {
        PayloadValue::Text(text) => {
            let value = Some(builder.create_string(text));
            let table = fb::StringPayload::create(builder, &fb::StringPayloadArgs { value });
            (fb::PayloadValue::StringPayload, table.as_union_value())
        }
        PayloadValue::Binary(bytes) => {
            let value = Some(builder.create_vector(bytes));
            let table = fb::BinaryPayload::create(builder, &fb::BinaryPayloadArgs { value });
            (fb::PayloadValue::BinaryPayload, table.as_union_value())
        }
    };
    let name = Some(builder.create_string(&part.name));
    fb::Payload::create(builder, &fb::PayloadArgs { name, payload_type, payload: Some(value) })
}

fn error<'b>(builder: &mut FlatBufferBuilder<'b>, part: &ErrorPart) -> WIPOffset<fb::Error<'b>> {
    let code = Some(builder.create_string(&part.code));
    let message = Some(builder.create_string(&part.message));
    fb::Error::create(builder, &fb::ErrorArgs { code, message })
}

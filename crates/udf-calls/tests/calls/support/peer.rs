//! A peer that the test steers frame by frame.

use std::collections::HashMap;
use std::future::pending;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use udf_calls::payloads::PayloadBody;
use udf_calls::{CallService, Client, Config, Metadata, Transport, db, runner};
use udf_wire::{
    Batch, BufferPool, DataSchema, Frame, FrameDecoder, FrameEncoder, IdEncoding, Limits, Next,
    Payload, Version,
};

/// It offers no extension.
pub(crate) struct Peer {
    stream: DuplexStream,
    decoder: FrameDecoder,
    their_schemas: HashMap<u64, DataSchema>,
    our_schemas: HashMap<u64, DataSchema>,
}

impl Peer {
    pub(crate) fn pair() -> (Self, Transport) {
        let (stream, far) = duplex(1 << 16);
        let (their_schemas, our_schemas) = Default::default();
        let decoder = FrameDecoder::new(Limits::default());
        (Self { stream, decoder, their_schemas, our_schemas }, Transport::new(far))
    }

    pub(crate) async fn as_runner(callbacks: impl CallService) -> (Self, Client) {
        let (mut peer, transport) = Self::pair();
        let server_capabilities = Some(Version { major: 2, minor: 0 });
        peer.send(Frame { server_capabilities, ..Frame::default() }).await;
        (peer, db::connect_with(transport, Config::default(), callbacks).await.unwrap())
    }

    pub(crate) fn as_db(service: impl CallService) -> Self {
        let (peer, transport) = Self::pair();
        tokio::spawn(runner::serve(transport, Config::default(), service, pending()));
        peer
    }

    pub(crate) fn on(stream_id: u64) -> Frame {
        Frame { stream_id, ..Frame::default() }
    }

    pub(crate) fn credit(stream_id: u64) -> Frame {
        let next = Some(Next { byte_budget: 1 << 30, reset: false, row_id: 0 });
        Frame { next, ..Self::on(stream_id) }
    }

    pub(crate) fn opening(stream_id: u64, name: &'static str, payloads: Vec<Payload>) -> Frame {
        Frame { open_call: Some(name.into()), payloads, ..Self::credit(stream_id) }
    }

    pub(crate) fn payloads_of(metadata: &Metadata) -> Vec<Payload> {
        vec![
            Payload::text("script_name", metadata.script_name()),
            Payload::text("script_source", metadata.script_source()),
            Payload::text("call_metadata", metadata.call_metadata().to_text()),
            Payload::text("column_metadata", metadata.column_metadata().to_text()),
        ]
    }

    pub(crate) async fn send(&mut self, frame: Frame) {
        self.stream.write_all(FrameEncoder::default().encode(&frame)).await.unwrap();
    }

    /// Adds a batch with plain ids to `frame`, and its schema if it is the stream's first.
    pub(crate) async fn send_with(&mut self, mut frame: Frame, batch: impl Into<Batch>) {
        let batch = batch.into();
        let schema = self.our_schemas.entry(frame.stream_id).or_insert_with(|| {
            let schema = DataSchema::new(batch.columns.schema()).unwrap();
            let schema = schema.with_group_ids(IdEncoding::Plain).with_row_ids(IdEncoding::Plain);
            frame.data_schema = Some(Ok(schema.clone()));
            schema
        });
        let encoded = schema.encode(&batch).unwrap();
        self.send(Frame { batch: Some(encoded.header), ..frame }).await;
        for buffer in encoded.buffers {
            self.stream.write_all(&buffer).await.unwrap();
        }
    }

    /// The next frame that belongs to a call, and its batch.
    pub(crate) async fn receive(&mut self) -> (Frame, Option<Batch>) {
        let frame = loop {
            let mut bytes = vec![0; self.stream.read_u32_le().await.unwrap() as usize];
            self.stream.read_exact(&mut bytes).await.unwrap();
            let frame = self.decoder.decode(&bytes).unwrap();
            if frame.stream_id != 0 {
                break frame;
            }
        };
        if let Some(schema) = frame.data_schema.clone() {
            self.their_schemas.insert(frame.stream_id, schema.unwrap());
        }
        let Some(header) = &frame.batch else { return (frame, None) };
        let mut body = BufferPool::default().body_for(header);
        while body.remaining() > 0 {
            let count = self.stream.read_exact(body.unfilled()).await.unwrap();
            body.advance(count);
        }
        let schema = &self.their_schemas[&frame.stream_id];
        let batch = schema.decode(header, body.finish(), &Limits::default()).unwrap();
        (frame, Some(batch))
    }

    /// The next frame that closes a call.
    pub(crate) async fn receive_close(&mut self) -> Frame {
        loop {
            if let (frame @ Frame { close_call: true, .. }, _) = self.receive().await {
                return frame;
            }
        }
    }
}

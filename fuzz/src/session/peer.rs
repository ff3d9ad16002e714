//! A peer that keeps no rule, but remembers what it has sent.

use std::collections::{BTreeMap, VecDeque};

use udf_session::names::payload::{END_OF_DATA, REPLAY_FROM};
use udf_session::{Outbox, Transmit};
use udf_wire::{ErrorPart, Frame, IdEncoding, Payload};

use super::rows;
use super::steps::Part;

#[derive(Default)]
pub(super) struct Peer {
    pub(super) streams: BTreeMap<u64, Stream>,
    /// Written, and not yet read by the session.
    pub(super) wire: VecDeque<u8>,
    /// Where to change the next frame, and which bits.
    pub(super) damage: Option<(usize, u8)>,
    /// After damage, nobody knows what the peer has said.
    pub(super) is_garbled: bool,
    pub(super) has_sent_metadata: bool,
    outbox: Outbox,
}

#[derive(Default)]
pub(super) struct Stream {
    pub(super) has_schema: bool,
    rows: u64,
    /// How many rows came before the first end or close.
    pub(super) rows_at_end: Option<u64>,
}

impl Peer {
    pub(super) fn send(&mut self, mut frame: Frame, parts: impl IntoIterator<Item = Part>) {
        let stream = self.streams.entry(frame.stream_id).or_default();
        let (mut row_count, mut ends_data) = (None, false);
        for part in parts {
            match part {
                Part::Payload(payload) => frame.payloads.push(payload.into()),
                Part::Schema { is_other } => {
                    let schema = rows::SCHEMA.clone();
                    let schema =
                        if is_other { schema.with_row_ids(IdEncoding::Plain) } else { schema };
                    (frame.data_schema, stream.has_schema) = (Some(Ok(schema)), true);
                }
                // Mostly small, and sometimes past the limit.
                Part::Batch(count) => row_count = Some(if count < 240 { count % 8 } else { count }),
                Part::Grant(bytes) => {
                    let bytes = if bytes == u16::MAX { u32::MAX } else { bytes.into() };
                    frame.next.get_or_insert_default().byte_budget = bytes;
                }
                Part::Position { reset, row } => {
                    let next = frame.next.get_or_insert_default();
                    (next.reset, next.row_id) = (reset, row_id(row));
                }
                Part::EndOfData => {
                    frame.payloads.push(Payload::text(END_OF_DATA, ""));
                    ends_data = true;
                }
                Part::ReplayFrom(row) => {
                    frame.payloads.push(Payload::text(REPLAY_FROM, row_id(row).to_string()));
                }
                Part::Error => frame.error = Some(ErrorPart::default()),
                Part::CloseCall => frame.close_call = true,
                Part::KeepAlive => frame.keep_alive = true,
            }
        }
        let mut buffers = Vec::new();
        if let Some(count) = row_count.map(u64::from) {
            let encoded = rows::SCHEMA.encode(&rows::batch(stream.rows..stream.rows + count));
            let encoded = encoded.unwrap();
            (frame.batch, buffers) = (Some(encoded.header), encoded.buffers);
            stream.rows += count;
        }
        if ends_data || frame.close_call {
            stream.rows_at_end.get_or_insert(stream.rows);
        }
        self.has_sent_metadata |= frame.payloads.iter().any(|p| p.name.starts_with("script"));
        self.write(Transmit { frame, buffers });
    }

    fn write(&mut self, transmit: Transmit) {
        let start = self.wire.len();
        self.outbox.push(transmit);
        self.outbox.slices().for_each(|slice| self.wire.extend(&*slice));
        let len = self.wire.len() - start;
        self.outbox.advance(len);
        if let Some((at, mask)) = self.damage.take() {
            self.wire[start + at % len] ^= mask;
            self.is_garbled = true;
        }
    }
}

/// Few enough rows that a seek and its answer can meet.
pub(super) fn row_id(choice: u8) -> u64 {
    [0, 1, 5, u64::MAX][usize::from(choice % 4)]
}

//! Keeps its own books of one end's frames, to check the core's.

use std::collections::BTreeMap;

use udf_wire::Frame;

#[derive(Default)]
pub(super) struct Auditor {
    streams: BTreeMap<u64, Stream>,
    highest_opened: u64,
    has_closed_connection: bool,
}

#[derive(Default)]
struct Stream {
    ours: Account,
    theirs: Account,
    is_closed: bool,
}

#[derive(Default)]
struct Account {
    credit: i64,
    has_had_first_batch: bool,
}

impl Account {
    fn spend(&mut self, frame: &Frame) {
        let Some(header) = &frame.batch else { return };
        if std::mem::replace(&mut self.has_had_first_batch, true) {
            let cost = header.cost() as i64;
            assert!(
                cost <= self.credit || (header.rows() == 1 && self.credit > 0),
                "{cost} overruns {}",
                self.credit
            );
            self.credit -= cost;
        }
    }

    fn grant(&mut self, frame: &Frame) {
        self.credit += frame.next.map_or(0, |next| i64::from(next.byte_budget));
    }
}

impl Auditor {
    pub(super) fn sent(&mut self, frame: &Frame, window: u32) {
        assert!(!self.has_closed_connection, "a frame follows CloseConnection");
        self.has_closed_connection = frame.close_connection;
        if frame.open_call.is_some() {
            assert!(frame.stream_id > self.highest_opened, "ids must rise");
            self.highest_opened = frame.stream_id;
        }
        let stream = self.streams.entry(frame.stream_id).or_default();
        assert!(!stream.is_closed, "a frame follows CloseCall");
        stream.is_closed = frame.close_call;
        stream.ours.spend(frame);
        stream.theirs.grant(frame);
        assert!(stream.theirs.credit <= i64::from(window), "more than a window is granted");
    }

    pub(super) fn received(&mut self, frame: &Frame) {
        let stream = self.streams.entry(frame.stream_id).or_default();
        stream.theirs.spend(frame);
        stream.ours.grant(frame);
    }
}

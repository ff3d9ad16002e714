//! Takes secrets out of frames before anything is shown or stored.

use udf_wire::{FrameEncoder, Payload};

use super::event::Message;

/// Any other payload may hold a password: a connection, a specification, a script's source, a
/// query, or one that we do not know.
const HARMLESS: &[&str] = &[
    "call_metadata",
    "column_metadata",
    "connection_name",
    "default_output_columns_result",
    "extensions",
    "high_level_name",
    "high_level_version",
    "replay_from",
    "script_list",
    "script_name",
    "value_handle",
];
const MASK: &str = "[masked]";

pub(super) fn mask(message: &mut Message) {
    let is_secret =
        |payload: &&mut Payload| !payload.value.is_empty() && !HARMLESS.contains(&&*payload.name);
    let secrets = message.frame.payloads.iter_mut().filter(is_secret);
    if secrets.map(|payload| *payload = Payload::text(payload.name.clone(), MASK)).count() > 0 {
        let frame = FrameEncoder::default().encode(&message.frame).to_vec();
        let old_frame = ..std::mem::replace(&mut message.body_start, frame.len());
        message.bytes.splice(old_frame, frame);
    }
}

//! Takes secrets out of frames before anything is shown or stored.

use udf_session::MetadataKey;
use udf_session::names::payload::{EXTENSIONS, HIGH_LEVEL_NAME, HIGH_LEVEL_VERSION, REPLAY_FROM};
use udf_wire::{FrameEncoder, Payload};

use super::event::Message;

const MASK: &str = "[masked]";

/// Any other payload may hold a password: a connection, a specification, a script's source, a
/// query, or one that we do not know.
fn is_harmless(name: &str) -> bool {
    let of_session = [EXTENSIONS, HIGH_LEVEL_NAME, HIGH_LEVEL_VERSION, REPLAY_FROM];
    let of_metadata = [MetadataKey::ScriptName, MetadataKey::Call, MetadataKey::Columns];
    let of_calls =
        ["connection_name", "default_output_columns_result", "script_list", "value_handle"];
    of_session.contains(&name)
        || of_metadata.map(MetadataKey::name).contains(&name)
        || of_calls.contains(&name)
}

pub(super) fn mask(message: &mut Message) {
    let is_secret =
        |payload: &&mut Payload| !payload.value.is_empty() && !is_harmless(&payload.name);
    let secrets = message.frame.payloads.iter_mut().filter(is_secret);
    if secrets.map(|payload| *payload = Payload::text(payload.name.clone(), MASK)).count() > 0 {
        let frame = FrameEncoder::default().encode(&message.frame).to_vec();
        let old_frame = ..std::mem::replace(&mut message.body_start, frame.len());
        message.bytes.splice(old_frame, frame);
    }
}

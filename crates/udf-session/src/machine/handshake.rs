//! The greeting, and the agreement on extensions.

use udf_wire::{Frame, Name, Payload, Version};

use super::{Event, Phase, Session};
use crate::names::{extension, payload};
use crate::{Config, Error, ErrorCode, Role, Violation};

const VERSION: Version = Version { major: 2, minor: 0 };
const HIGH_LEVEL_NAME: &str = "exasol.udf";
const HIGH_LEVEL_VERSION: &str = "2.0-dev";
/// A longer list is not parsed, and counts as empty.
const MAX_LIST_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct Extensions {
    offered: Vec<Name>,
    agreed: Vec<Name>,
    pub(super) release: bool,
}

impl Extensions {
    pub(super) fn offer(config: &Config) -> Self {
        let ring = config.ring.then_some(extension::RING);
        let own = [extension::END_OF_DATA, extension::RELEASE].into_iter().chain(ring);
        let offered = own.map(Name::from).chain(config.extensions.iter().cloned()).collect();
        Self { offered, agreed: Vec::new(), release: false }
    }

    fn to_payload(&self) -> Payload {
        let names = self.offered.iter().map(|name| name.as_ref());
        Payload::text(payload::EXTENSIONS, serde_json::Value::from_iter(names).to_string())
    }

    fn contains(&self, name: &str) -> bool {
        self.agreed.iter().any(|agreed| agreed == name)
    }

    /// The payload is optional, so one that cannot be read offers nothing.
    fn agree(&mut self, list: &Payload) {
        let text = list.value.as_text().filter(|text| text.len() <= MAX_LIST_BYTES);
        let theirs: Vec<String> =
            text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let is_shared = |name: &&Name| theirs.iter().any(|their| their == *name);
        self.agreed = self.offered.iter().filter(is_shared).cloned().collect();
        self.release = self.contains(extension::RELEASE);
    }
}

impl Session {
    /// Whether both ends have offered an extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.contains(name)
    }

    pub(super) fn greet(&mut self) {
        let payloads = vec![
            Payload::text(payload::HIGH_LEVEL_NAME, HIGH_LEVEL_NAME),
            Payload::text(payload::HIGH_LEVEL_VERSION, HIGH_LEVEL_VERSION),
            self.extensions.to_payload(),
        ];
        let greeting = Frame { server_capabilities: Some(VERSION), payloads, ..Frame::default() };
        self.schedule.control.push_back(greeting);
    }

    /// Checks that the greeting is the DB's first frame, and no other.
    pub(super) fn handle_greeting(&mut self, frame: &Frame) -> Result<(), Error> {
        let is_awaited = matches!(self.phase, Phase::AwaitingGreeting);
        match &frame.server_capabilities {
            None if is_awaited && !frame.close_connection => Err(Violation::MissingGreeting.into()),
            None => Ok(()),
            Some(_) if !is_awaited || frame.stream_id != 0 => {
                Err(Violation::UnexpectedGreeting.into())
            }
            Some(Version { major, minor }) if *major != VERSION.major => Err(Error::new(
                ErrorCode::UnsupportedVersion,
                format_args!(
                    "the runner speaks version {major}.{minor}, and the DB version {}",
                    VERSION.major
                ),
            )),
            Some(_) => {
                self.phase = Phase::Open;
                self.events.push_back(Event::Connection);
                Ok(())
            }
        }
    }

    /// A list counts only until the first call, since calls rely on what was agreed.
    pub(super) fn handle_extensions(&mut self, list: &Payload) {
        let has_begun = self.ours.highest > 0 || self.theirs.highest > 0;
        if has_begun || !self.extensions.agreed.is_empty() {
            return;
        }
        self.extensions.agree(list);
        if self.role == Role::Db && !self.extensions.agreed.is_empty() {
            let payloads = vec![self.extensions.to_payload()];
            self.schedule.control.push_back(Frame { payloads, ..Frame::default() });
        }
    }
}

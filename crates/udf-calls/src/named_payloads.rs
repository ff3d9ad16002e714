//! The named payloads of a request or a reply.

use std::sync::Arc;

use udf_payloads::PayloadBody;
use udf_wire::{Name, Payload, PayloadValue};

use crate::metadata::Snapshot;
use crate::{Error, ErrorCode, Metadata};

/// Named values, and the metadata that a call concerns. `Debug` shows no value.
#[derive(Clone, Debug, Default)]
pub struct Payloads {
    list: Vec<Payload>,
    metadata: Option<Attached>,
}

#[derive(Clone, Debug)]
enum Attached {
    Ours(Metadata),
    Received(Arc<Snapshot>),
}

impl Payloads {
    /// No payloads.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a payload, in place of any other of that name.
    #[must_use]
    pub fn with(self, name: impl Into<Name>, body: &impl PayloadBody) -> Self {
        self.with_value(name, PayloadValue::Text(body.to_text().into()))
    }

    /// Adds a payload that is already text or bytes, in place of any other of that name.
    #[must_use]
    pub fn with_value(mut self, name: impl Into<Name>, value: PayloadValue) -> Self {
        let name = name.into();
        self.list.retain(|payload| payload.name != name);
        self.list.push(Payload { name, value });
        self
    }

    /// Attaches the metadata that the call concerns.
    #[must_use]
    pub fn with_metadata(self, metadata: Metadata) -> Self {
        Self { metadata: Some(Attached::Ours(metadata)), ..self }
    }

    /// Parses a payload that must be there.
    pub fn get<T: PayloadBody>(&self, name: &str) -> Result<T, Error> {
        let text = self.value(name).ok_or_else(|| missing(name))?.as_text();
        parse(
            name,
            text.ok_or_else(|| invalid(format_args!("the payload {name} must be a string")))?,
        )
    }

    /// A payload as it travels.
    pub fn value(&self, name: &str) -> Option<&PayloadValue> {
        self.list.iter().find(|payload| payload.name == name).map(|payload| &payload.value)
    }

    /// The metadata that the call concerns. A peer's is parsed and checked on first use.
    pub fn metadata(&self) -> Result<Metadata, Error> {
        match &self.metadata {
            Some(Attached::Ours(metadata)) => Ok(metadata.clone()),
            Some(Attached::Received(snapshot)) => snapshot.parsed(),
            None => Err(missing("script_name")),
        }
    }

    pub(crate) fn received(list: Vec<Payload>, snapshot: Option<Arc<Snapshot>>) -> Self {
        Self { list, metadata: snapshot.map(Attached::Received) }
    }

    /// Adds what is new. A value that a layer may already have checked is never replaced.
    pub(crate) fn complete_with(&mut self, mut late: Vec<Payload>) {
        late.retain(|payload| self.value(&payload.name).is_none());
        self.list.append(&mut late);
    }

    pub(crate) fn into_wire(self) -> (Vec<Payload>, Option<udf_session::MetadataTexts>) {
        let texts = self.metadata.map(|attached| match attached {
            Attached::Ours(metadata) => metadata.texts().clone(),
            Attached::Received(snapshot) => snapshot.texts().clone(),
        });
        (self.list, texts)
    }
}

pub(crate) fn parse<T: PayloadBody>(name: &str, text: &str) -> Result<T, Error> {
    T::from_text(text).map_err(|error| {
        let code =
            if error.is_limit() { ErrorCode::LimitExceeded } else { ErrorCode::InvalidPayload };
        Error::new(code, format_args!("the payload {name}: {error}"))
    })
}

pub(crate) fn missing(name: &str) -> Error {
    invalid(format_args!("the payload {name} is missing"))
}

pub(crate) fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidPayload, message)
}

//! The four payloads that stay on a connection from one call to the next.

use std::sync::Arc;

use udf_wire::{Payload, PayloadValue};

use crate::machine::budget::{Budget, Charge};
use crate::{Error, ErrorCode};

/// A payload that describes the script of a call, and stays in force until it is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataKey {
    /// `script_name`
    ScriptName,
    /// `script_source`
    ScriptSource,
    /// `call_metadata`
    Call,
    /// `column_metadata`
    Columns,
}

impl MetadataKey {
    const ALL: [Self; 4] = [Self::ScriptName, Self::ScriptSource, Self::Call, Self::Columns];

    /// The payload's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::ScriptName => "script_name",
            Self::ScriptSource => "script_source",
            Self::Call => "call_metadata",
            Self::Columns => "column_metadata",
        }
    }
}

/// The unparsed texts of the metadata payloads. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct MetadataTexts(Arc<[Option<Entry>; 4]>);

#[derive(Clone, Debug)]
struct Entry {
    /// A value that cannot be held still replaces the old one, and fails each call that uses it.
    text: Result<Arc<str>, Error>,
    /// Snapshots keep replaced values alive, so the charge lives as long as the text.
    _charge: Option<Arc<Charge>>,
}

impl MetadataTexts {
    /// Sets one payload.
    #[must_use]
    pub fn with(mut self, key: MetadataKey, text: impl Into<Arc<str>>) -> Self {
        self.set(key, Entry { text: Ok(text.into()), _charge: None });
        self
    }

    /// The text of one payload, if it was sent.
    pub fn get(&self, key: MetadataKey) -> Result<Option<&Arc<str>>, Error> {
        let entry = self.0[key as usize].as_ref();
        entry.map(|entry| entry.text.as_ref().map_err(Error::clone)).transpose()
    }

    /// Whether both are clones of one value, so that what was parsed from one holds for the other.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn set(&mut self, key: MetadataKey, entry: Entry) {
        Arc::make_mut(&mut self.0)[key as usize] = Some(entry);
    }

    /// The payloads that turn `held` into `self`.
    pub(crate) fn changes_from(&self, held: &Self) -> Vec<Payload> {
        use MetadataKey::{ScriptName, ScriptSource};
        if self.ptr_eq(held) {
            return Vec::new();
        }
        let text = |metadata: &Self, key| metadata.get(key).ok().flatten().cloned();
        let differs = |key| text(self, key) != text(held, key);
        let script_differs = differs(ScriptName) || differs(ScriptSource);
        MetadataKey::ALL
            .into_iter()
            .filter(|&key| match key {
                ScriptName | ScriptSource => script_differs,
                _ => differs(key),
            })
            .filter_map(|key| {
                // A name without a source would leave the last script's source in force.
                let text = text(self, key).or_else(|| (key == ScriptSource).then(Arc::default))?;
                Some(Payload { name: key.name().into(), value: PayloadValue::Text(text) })
            })
            .collect()
    }

    /// Moves the metadata among `payloads` into `self`.
    pub(crate) fn absorb(&mut self, payloads: &mut Vec<Payload>, budget: &Budget) {
        payloads.retain(|payload| {
            let key = MetadataKey::ALL.into_iter().find(|key| key.name() == payload.name);
            key.map(|key| self.set(key, Entry::received(payload, budget))).is_none()
        });
    }
}

impl Entry {
    fn received(payload: &Payload, budget: &Budget) -> Self {
        let failed = |error| Self { text: Err(error), _charge: None };
        let PayloadValue::Text(text) = &payload.value else {
            let message = format_args!("the payload {} must be a string", payload.name);
            return failed(Error::new(ErrorCode::InvalidPayload, message));
        };
        budget.charge(text.len() as u64).map_or_else(failed, |charge| Self {
            text: Ok(text.clone()),
            _charge: Some(Arc::new(charge)),
        })
    }
}

//! Splits each line into its keys and the unparsed text of their values.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::input::lines::Lines;
use crate::input::text::Text;
use crate::terminal::quoted;

pub(super) struct Objects {
    lines: Lines<Text>,
}

impl Objects {
    pub(super) fn new(text: Text) -> Self {
        Self { lines: Lines::new(text) }
    }

    /// The line of the last object.
    pub(super) fn line(&self) -> u64 {
        self.lines.number()
    }

    /// Visits the line, key and value of each member of the next object. Returns false at the end.
    pub(super) fn next(
        &mut self,
        mut visit: impl FnMut(u64, &str, &str) -> Result<()>,
    ) -> Result<bool> {
        let (json, line) = loop {
            match self.lines.next()? {
                Some((text, _)) if text.trim_ascii().is_empty() => {}
                Some((text, line)) => break (text.trim_end(), line),
                None => return Ok(false),
            }
        };
        if json.trim_start().starts_with('[') {
            bail!("line {line} starts a JSON array; JSON Lines has one object on each line");
        }
        let mut parser = serde_json::Deserializer::from_str(json);
        let members = Members(|key: &str, value: &str| visit(line, key, value));
        let malformed = |error| malformed(line, json, &error);
        parser.deserialize_map(members).map_err(malformed)??;
        parser.end().map_err(malformed)?;
        Ok(true)
    }
}

fn malformed(line: u64, json: &str, error: &serde_json::Error) -> anyhow::Error {
    let reason = error.to_string();
    let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
    let rest = &json[json.floor_char_boundary(error.column().saturating_sub(1))..];
    anyhow!("line {line} is not one JSON object: {reason}, at {}", quoted(rest))
}

/// Writes a value as a cell: nothing for null, a string's contents, and anything else as it stands.
pub(super) fn write_cell(line: u64, value: &str, cell: &mut String) -> Result<()> {
    if let Some(text) = value.strip_circumfix('"', '"')
        && memchr::memchr(b'\\', text.as_bytes()).is_none()
    {
        cell.push_str(text);
    } else if value.starts_with('"') {
        let JsonString(text) = serde_json::from_str(value)
            .with_context(|| format!("line {line} has a string that is not Unicode"))?;
        cell.push_str(&text);
    } else if value != "null" {
        cell.push_str(value);
    }
    Ok(())
}

#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<F>(F);

impl<'de, F: FnMut(&str, &str) -> Result<()>> Visitor<'de> for Members<F> {
    type Value = Result<()>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some((JsonString(key), value)) = map.next_entry::<_, &RawValue>()? {
            outcome = outcome.and_then(|()| (self.0)(&key, value.get()));
        }
        Ok(outcome)
    }
}

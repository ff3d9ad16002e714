//! Reads and checks a call catalog.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::Deserialize;

/// Payloads that steer the data stream of any call.
const STREAM_PAYLOADS: [&str; 2] = ["end_of_data", "replay_from"];
/// Payloads that replace the connection's metadata when they open a call of the DB.
const METADATA_PAYLOADS: [&str; 4] =
    ["script_name", "script_source", "call_metadata", "column_metadata"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Catalog {
    #[serde(default)]
    call: Vec<Call>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) opener: Opener,
    #[serde(default)]
    pub(crate) uses_metadata: bool,
    #[serde(default)]
    pub(crate) sends_data: bool,
    #[serde(default)]
    pub(crate) receives_data: bool,
    #[serde(default)]
    pub(crate) is_extension: bool,
    #[serde(default)]
    pub(crate) request: Vec<Payload>,
    #[serde(default)]
    pub(crate) reply: Vec<Payload>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Opener {
    Db,
    Runner,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Payload {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    /// The file of a JSON payload's schema. A payload without one is plain text.
    pub(crate) schema: Option<String>,
}

pub(crate) fn load(file: &Path) -> Result<Vec<Call>, String> {
    let text = fs::read_to_string(file).map_err(|error| error.to_string())?;
    let catalog: Catalog = toml::from_str(&text).map_err(|error| error.to_string())?;
    for call in &catalog.call {
        call.check().map_err(|reason| call.blame(&reason))?;
    }
    Ok(catalog.call)
}

impl Call {
    pub(crate) fn blame(&self, reason: &str) -> String {
        format!("call `{}`: {reason}", self.name)
    }

    fn check(&self) -> Result<(), String> {
        if self.uses_metadata && self.opener == Opener::Runner {
            return Err("only a call that the DB opens can use metadata".into());
        }
        for (payloads, sets_metadata) in
            [(&self.request, self.opener == Opener::Db), (&self.reply, false)]
        {
            let mut seen = BTreeSet::new();
            for name in payloads.iter().map(|payload| payload.name.as_str()) {
                if STREAM_PAYLOADS.contains(&name)
                    || (sets_metadata && METADATA_PAYLOADS.contains(&name))
                {
                    return Err(format!("the protocol reserves the payload name `{name}`"));
                }
                if !seen.insert(name) {
                    return Err(format!("the payload `{name}` is listed twice"));
                }
            }
        }
        Ok(())
    }
}

//! Why a payload was refused.

use crate::MAX_JSON_VALUES;

/// A peer chooses the keys in a path, and so its length.
const MAX_PATH_CHARS: usize = 200;

/// A payload that does not fit its schema.
///
/// The message names the property and what was expected of it. It never quotes a value, which may be a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid {payload}: {}{reason}", property.as_ref().map(|path| format!("property `{path}`: ")).unwrap_or_default())]
pub struct PayloadError {
    payload: &'static str,
    property: Option<String>,
    reason: String,
    is_limit: bool,
}

impl PayloadError {
    /// An error for a [`PayloadBody`](crate::PayloadBody) of your own.
    pub fn new(payload: &'static str, reason: impl Into<String>) -> Self {
        Self { payload, property: None, reason: reason.into(), is_limit: false }
    }

    /// The path to the value at fault, such as `input_columns[2].scale`. `None` if it is the payload as a whole.
    pub fn property(&self) -> Option<&str> {
        self.property.as_deref()
    }

    /// Whether the payload was refused for having more than [`MAX_JSON_VALUES`] values.
    pub fn is_limit(&self) -> bool {
        self.is_limit
    }

    pub(crate) fn too_many_values(payload: &'static str) -> Self {
        Self {
            is_limit: true,
            ..Self::new(payload, format!("more than {MAX_JSON_VALUES} JSON values"))
        }
    }

    pub(crate) fn from_serde(
        payload: &'static str,
        path: Option<&serde_path_to_error::Path>,
        error: &serde_json::Error,
    ) -> Self {
        let message = error.to_string();
        if !error.is_data() {
            return Self::new(payload, format!("not JSON: {message}"));
        }
        let message =
            message.rsplit_once(" at line ").map_or(&*message, |(message, _position)| message);
        // serde says "<what it found>, expected <what it wanted>", and the first half quotes the peer.
        let reason = match message.rsplit_once(", expected ") {
            Some((_, wanted)) if wanted.starts_with("struct ") => "expected an object".to_owned(),
            Some((_, wanted)) => format!("expected {wanted}"),
            None if message.starts_with("unknown ") => "not allowed".to_owned(),
            None => message.replacen(" field `", " property `", 1),
        };
        let path = path.filter(|path| path.iter().len() > 0).map(ToString::to_string);
        Self::new(payload, reason).at(&path.unwrap_or_default())
    }

    #[cfg(feature = "validate")]
    pub(crate) fn from_validator(
        payload: &'static str,
        error: &jsonschema::ValidationError<'_>,
    ) -> Self {
        use jsonschema::paths::LocationSegment;

        let steps = error.instance_path().into_iter().map(|segment| match segment {
            LocationSegment::Property(name) => format!(".{name}"),
            LocationSegment::Index(index) => format!("[{index}]"),
        });
        let path: String = steps.collect();
        Self::new(payload, printable(&error.masked().to_string())).at(path.trim_prefix('.'))
    }

    fn at(self, path: &str) -> Self {
        Self { property: (!path.is_empty()).then(|| printable(path)), ..self }
    }
}

/// Keeps a peer's keys from flooding a log or steering a terminal.
fn printable(text: &str) -> String {
    text.chars()
        .take(MAX_PATH_CHARS)
        .map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

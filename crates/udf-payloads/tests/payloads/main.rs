//! The payload types, as a peer's text meets them.

mod refusals;
mod round_trips;

use serde_json::{Value, json};
use udf_payloads::{CallMetadata, PayloadBody};

fn parse<T: PayloadBody>(value: &Value) -> Result<T, String> {
    T::from_text(&value.to_string()).map_err(|error| error.to_string())
}

fn written(payload: &impl PayloadBody) -> Value {
    serde_json::from_str(&payload.to_text()).unwrap()
}

fn call_metadata_with(property: &str, value: Value) -> Value {
    let mut metadata = written(&CallMetadata::default());
    metadata[property] = value;
    metadata
}

fn date_column() -> Value {
    json!({ "name": "DAY", "type": "DATE", "type_name": "DATE" })
}

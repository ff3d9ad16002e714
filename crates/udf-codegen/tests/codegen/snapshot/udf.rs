/// The types of the JSON payloads.
pub mod payloads {
    include!("payloads.rs");
}

/// The typed calls.
pub mod calls {
    include!("calls.rs");
}

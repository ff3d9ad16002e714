//! The ring is private to udf-session, so its source is compiled here too, at the path it expects.

#[path = "../../../crates/udf-session/src/transport/ring/lane.rs"]
mod lane;
#[allow(dead_code)]
#[path = "../../../crates/udf-session/src/transport/ring/memory.rs"]
mod memory;
pub mod ring;
#[path = "../../../crates/udf-session/src/transport/ring/stores.rs"]
mod stores;

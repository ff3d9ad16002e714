//! These live in the crate because only its driver can move a stream to the ring.

mod address;
mod listener;
#[cfg(target_os = "linux")]
mod ring;

//! The payload and extension names that the session itself understands.

/// Names of payloads.
pub mod payload {
    /// Names the protocol that runs on top of the frames.
    pub const HIGH_LEVEL_NAME: &str = "high_level_name";
    /// The version of that protocol.
    pub const HIGH_LEVEL_VERSION: &str = "high_level_version";
    /// A JSON array of the extensions that the sender offers.
    pub const EXTENSIONS: &str = "extensions";
    /// Ends the sender's direction of a data stream.
    pub const END_OF_DATA: &str = "end_of_data";
    /// Answers a seek with the row at which the data resumes.
    pub const REPLAY_FROM: &str = "replay_from";
    /// The DB offers a shared ring, whose descriptor travels beside the frame.
    #[cfg(feature = "tokio")]
    pub(crate) const RING_OFFER: &str = "ring_offer";
    /// The runner has mapped the ring.
    #[cfg(feature = "tokio")]
    pub(crate) const RING_ACCEPT: &str = "ring_accept";
    /// The runner stays on the socket.
    #[cfg(feature = "tokio")]
    pub(crate) const RING_DECLINE: &str = "ring_decline";
    /// The DB moves to the ring.
    #[cfg(feature = "tokio")]
    pub(crate) const RING_START: &str = "ring_start";
}

/// Names of extensions.
pub mod extension {
    /// The runner promises to close each call that it has finished.
    pub const END_OF_DATA: &str = "end_of_data";
    /// A grant also names the earliest row that the receiver may still seek to.
    pub const RELEASE: &str = "release";
    /// Frames may move from the socket to a ring in shared memory.
    pub const RING: &str = "ring";
}

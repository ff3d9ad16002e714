//! The rules of the protocol that a peer can break.

/// A rule that the peer broke. Those about framing and stream ownership end the connection, and
/// the others end one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Violation {
    /// The server's first frame must carry its capabilities.
    #[error("the first frame carries no ServerCapabilities")]
    MissingGreeting,
    /// Only the server sends capabilities, and only once.
    #[error("ServerCapabilities may only come from the server, once")]
    UnexpectedGreeting,
    /// Stream 0 carries no calls and no data.
    #[error("stream 0 carries a part that belongs to a call")]
    CallPartOnControlStream,
    /// `CloseConnection` belongs on stream 0.
    #[error("stream {0} carries CloseConnection, which belongs on stream 0")]
    ControlPartOnCall(u64),
    /// The client opens odd streams and the server even ones.
    #[error("a call was opened on stream {0}, which belongs to the other end")]
    ForeignStream(u64),
    /// The ids of opened streams must rise.
    #[error("a call was opened on stream {0}, which is not above the last one")]
    ReusedStream(u64),
    /// Traffic needs a stream that has been opened.
    #[error("a frame arrived for stream {0}, which was never opened")]
    UnopenedStream(u64),
    /// Each direction has one schema.
    #[error("a second schema arrived")]
    SecondSchema,
    /// A batch needs a schema.
    #[error("a batch arrived before its schema")]
    BatchBeforeSchema,
    /// Nothing follows `end_of_data` unless the receiver seeks.
    #[error("a batch arrived after end_of_data")]
    BatchAfterEnd,
    /// Only a lone row may cost more than a positive credit.
    #[error("a batch of {cost} bytes overran a credit of {credit}")]
    CreditOverrun {
        /// What the batch cost.
        cost: u64,
        /// What the sender had.
        credit: i64,
    },
    /// One seek is outstanding at a time.
    #[error("a second seek arrived before the first was answered")]
    SecondSeek,
    /// `replay_from` repeats the row of the outstanding seek.
    #[error("replay_from matches no seek")]
    UnrequestedReplay,
    /// A call succeeds only once all of its input has been sent.
    #[error("the call was closed without an error before its input had ended")]
    EarlyClose,
    /// The ring's payloads come in the order offer, accept or decline, start.
    #[error("a payload of the ring handshake arrived out of turn")]
    RingOutOfTurn,
}

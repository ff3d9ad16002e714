//! What the peer and the embedder can do. A call is named by an index among the latest ones.

use arbitrary::Arbitrary;
use udf_session::names::payload::EXTENSIONS;

#[derive(Arbitrary, Debug)]
pub(super) enum Step {
    /// The peer opens a call, with these parts in its first frame.
    PeerOpens(Vec<Part>),
    PeerSends {
        call: u8,
        first: Part,
        more: Vec<Part>,
    },
    /// Rows on a call that the embedder holds, with the schema if that has not been sent.
    PeerStreams {
        call: u8,
        rows: u8,
    },
    PeerControls(Payload),
    /// The last bytes of the peer's next frame stay on their way until the frame after it.
    Delay(u8),
    Open {
        has_data: bool,
        receives_data: bool,
        serves_seeks: bool,
        script: Option<bool>,
    },
    Accept,
    Receive(u8),
    Send {
        call: u8,
        rows: u8,
        end: bool,
    },
    Act(u8, Action),
    Transmit(u8),
    /// Most of these end the connection, so they take effect only at high odds.
    Rarely {
        odds: u8,
        upset: Upset,
    },
}

#[derive(Arbitrary, Debug)]
pub(super) enum Part {
    Payload(Payload),
    Schema { is_other: bool },
    Batch(u8),
    Grant(u16),
    Position { reset: bool, row: u8 },
    EndOfData,
    ReplayFrom(u8),
    Error,
    CloseCall,
    KeepAlive,
}

#[derive(Arbitrary, Debug)]
pub(super) struct Payload {
    name: u8,
    len: u8,
}

impl Payload {
    pub(super) const EXTENSIONS: Self = Self { name: 0, len: 1 };
}

impl From<Payload> for udf_wire::Payload {
    fn from(Payload { name, len }: Payload) -> Self {
        let names = [EXTENSIONS, "a", "b", "c", "script_name", "script_source"];
        match (names[usize::from(name) % names.len()], usize::from(len)) {
            (name, 0) => Self::binary(name, vec![0]),
            (EXTENSIONS, _) => Self::text(EXTENSIONS, r#"["end_of_data","release"]"#),
            (name, len) => Self::text(name, "x".repeat(len)),
        }
    }
}

#[derive(Arbitrary, Debug)]
pub(super) enum Action {
    SendPayload(Payload),
    Seek(u8),
    Release(u8),
    Cork,
    Finish,
    Abort,
    Forget,
}

#[derive(Arbitrary, Debug)]
pub(super) enum Upset {
    /// A frame on any stream, with the parts that belong on stream 0.
    Stray {
        stream: i8,
        opens: bool,
        greeting: Option<u8>,
        closes: bool,
        parts: Vec<Part>,
    },
    /// Changes one byte of the peer's next frame.
    Damage {
        at: u8,
        mask: u8,
    },
    Wait {
        seconds: u8,
    },
    Drain,
    Close,
    Disconnect,
}

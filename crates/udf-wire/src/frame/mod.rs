//! A frame and its parts, as plain values.

mod decode;
mod encode;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
pub use decode::FrameDecoder;
pub use encode::FrameEncoder;

use crate::{BatchHeader, DataSchema, Error};

/// The name of a call or a payload.
pub type Name = Cow<'static, str>;

/// One message on one stream. Its parts apply in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// The call that the frame belongs to, or 0 for the connection.
    pub stream_id: u64,
    /// The server's greeting, with the version that it speaks.
    pub server_capabilities: Option<Version>,
    /// A sign of life.
    pub keep_alive: bool,
    /// Opens the call of this name.
    pub open_call: Option<Name>,
    /// Named values: arguments, results and metadata.
    pub payloads: Vec<Payload>,
    /// The columns of the sender's direction. A bad schema fails only its call, so its error
    /// arrives here and the frame still decodes. The encoder leaves an error out.
    pub data_schema: Option<Result<DataSchema, Error>>,
    /// Announces a batch, whose body follows the frame.
    pub batch: Option<BatchHeader>,
    /// Credit for the other direction.
    pub next: Option<Next>,
    /// The reason for a close in this frame, or else a diagnostic.
    pub error: Option<ErrorPart>,
    /// Ends the call.
    pub close_call: bool,
    /// Starts or answers the connection's close.
    pub close_connection: bool,
}

/// A version of the protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Peers must agree on this.
    pub major: u32,
    /// Peers may differ in this.
    pub minor: u32,
}

/// A named value. `Debug` never shows the value, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload {
    /// Says how to read the value.
    pub name: Name,
    /// The value.
    pub value: PayloadValue,
}

impl Payload {
    /// A payload of text.
    pub fn text(name: impl Into<Name>, value: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), value: PayloadValue::Text(value.into()) }
    }

    /// A payload of bytes.
    pub fn binary(name: impl Into<Name>, value: impl Into<Bytes>) -> Self {
        Self { name: name.into(), value: PayloadValue::Binary(value.into()) }
    }
}

/// The value of a [`Payload`]. Clones share it.
#[derive(Clone, PartialEq, Eq)]
pub enum PayloadValue {
    /// Text, often JSON.
    Text(Arc<str>),
    /// Any bytes.
    Binary(Bytes),
}

impl PayloadValue {
    /// The text, unless the value is binary.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Binary(_) => None,
        }
    }

    /// The bytes of either kind of value.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.as_bytes().len()
    }

    /// Whether the value has no bytes.
    pub fn is_empty(&self) -> bool {
        self.as_bytes().is_empty()
    }
}

impl fmt::Debug for PayloadValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text(_) => "Text(..)",
            Self::Binary(_) => "Binary(..)",
        })
    }
}

/// A grant of credit, and perhaps a seek.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Next {
    /// Bytes to add to the other end's credit.
    pub byte_budget: u32,
    /// Asks the other end to resume at `row_id`.
    pub reset: bool,
    /// The row to resume at. Without `reset`, the earliest row that may still be asked for.
    pub row_id: u64,
}

/// An error as it travels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ErrorPart {
    /// The kind of error, for programs.
    pub code: String,
    /// The cause, for people.
    pub message: String,
}

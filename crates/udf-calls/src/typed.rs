//! Calls as Rust types.

use crate::{Error, Payloads, Role};

/// What the catalog says of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallInfo {
    /// The name in `OpenCall`.
    pub name: &'static str,
    /// The end that may open it.
    pub opener: Role,
    /// Whether it concerns a script, and so needs [`Metadata`](crate::Metadata).
    pub uses_metadata: bool,
    /// Whether the opener streams data.
    pub sends_data: bool,
    /// Whether the other end streams data back.
    pub receives_data: bool,
    /// Whether both ends must have offered an extension of the same name.
    pub is_extension: bool,
    /// The payloads without which the request is not complete.
    pub request_payloads: &'static [&'static str],
}

impl CallInfo {
    /// A call with no metadata, payloads or data, to complete with `..`.
    pub const fn new(name: &'static str, opener: Role) -> Self {
        Self {
            name,
            opener,
            uses_metadata: false,
            sends_data: false,
            receives_data: false,
            is_extension: false,
            request_payloads: &[],
        }
    }

    /// The entry of this crate's own catalog.
    pub fn find(name: &str) -> Option<&'static Self> {
        crate::calls::CATALOG.iter().find(|info| info.name == name)
    }

    /// Whether data flows in either direction.
    pub fn has_data(&self) -> bool {
        self.sends_data || self.receives_data
    }
}

/// A call's request, which knows its name and its reply. `udf-codegen` writes these from a catalog.
pub trait TypedCall: Sized + Send + 'static {
    /// The catalog's entry.
    const INFO: CallInfo;
    /// What a successful call returns.
    type Reply: Send + 'static;

    /// Writes the request.
    fn into_payloads(self) -> Payloads;
    /// Reads the request.
    fn from_payloads(payloads: &Payloads) -> Result<Self, Error>;
    /// Writes the reply.
    fn reply_into_payloads(reply: Self::Reply) -> Payloads;
    /// Reads the reply.
    fn reply_from_payloads(payloads: &Payloads) -> Result<Self::Reply, Error>;
}

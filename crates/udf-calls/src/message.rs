//! The untyped request and response that every service here shares.

use std::future::poll_fn;

use tower::{BoxError, Service};
use udf_wire::{Name, Payload};

use crate::{CallInfo, Client, DataStream, Error, Payloads, TypedCall};

/// A call, as a tower layer sees it.
///
/// The call's data flows through the request while the service's future runs, and that future ends
/// with the call. So a timeout or a concurrency limit covers a whole stream, and dropping the
/// future cancels it.
#[derive(Clone, Debug)]
pub struct Request {
    name: Name,
    /// The request's payloads and metadata.
    pub payloads: Payloads,
    pub(crate) info: Option<CallInfo>,
    pub(crate) stream: Option<DataStream>,
    pub(crate) caller: Client,
}

/// The end of a successful call.
#[derive(Clone, Debug, Default)]
pub struct Response {
    /// The reply's payloads.
    pub payloads: Payloads,
}

/// A tower service that answers calls: a [`Client`], a [`Router`](crate::Router), or either of
/// them inside layers.
pub trait CallService:
    Service<Request, Response = Response, Error: Into<BoxError>, Future: Send> + Send + 'static
{
}

impl<S> CallService for S where
    S: Service<Request, Response = Response, Error: Into<BoxError>, Future: Send> + Send + 'static
{
}

impl Request {
    /// A call of any name, with no data stream.
    pub fn new(name: impl Into<Name>, payloads: Payloads) -> Self {
        Self {
            name: name.into(),
            payloads,
            info: None,
            stream: None,
            caller: Client::disconnected(),
        }
    }

    /// A typed call. [`CallExt`](crate::CallExt) builds these, and attaches their data.
    pub fn of<C: TypedCall>(call: C) -> Self {
        Self { info: Some(C::INFO), ..Self::new(C::INFO.name, call.into_payloads()) }
    }

    /// The call's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the catalog says of the call, unless it is one that we do not know.
    pub fn info(&self) -> Option<&CallInfo> {
        self.info.as_ref()
    }

    /// The call's data: the service receives the opener's, and sends its own.
    pub fn stream(&self) -> Option<&DataStream> {
        self.stream.as_ref()
    }

    /// The end that opened the call, for calls back to it.
    pub fn caller(&self) -> &Client {
        &self.caller
    }

    /// Waits for the payloads of these names, which a peer may send after its opening frame. It
    /// gives up at the connection's progress timeout, so some may still be missing. Cancel safe.
    pub async fn wait_for_payloads(&mut self, names: &[&str]) {
        let Some(call) = self.stream.as_ref().and_then(DataStream::call) else { return };
        if names.iter().all(|name| self.payloads.value(name).is_some()) {
            return;
        }
        let has_all = |list: &[Payload]| {
            names.iter().all(|name| list.iter().any(|payload| payload.name == *name))
        };
        let arrival = poll_fn(|cx| call.poll_payloads(cx, has_all));
        if let Ok(late) = tokio::time::timeout(self.caller.progress_timeout(), arrival).await {
            self.payloads.complete_with(late);
        }
    }

    /// Reads the request as a typed call, waiting for payloads that are late.
    pub async fn typed<C: TypedCall>(&mut self) -> Result<C, Error> {
        self.wait_for_payloads(C::INFO.request_payloads).await;
        C::from_payloads(&self.payloads)
    }

    pub(crate) fn into_name_and_payloads(self) -> (Name, Payloads) {
        (self.name, self.payloads)
    }
}

impl Response {
    /// The reply to a typed call.
    pub fn of<C: TypedCall>(reply: C::Reply) -> Self {
        Self { payloads: C::reply_into_payloads(reply) }
    }
}

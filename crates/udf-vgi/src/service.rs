//! Requests of the VGI protocol, in whichever version the client speaks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::BinaryArray;
use arrow_schema::SchemaRef;

use crate::records::{Cell, GlobalInitResponse, ItemsResponse, Method, Record, read_column};
use crate::rpc::{Call, Exception, Handler};
use crate::{Codec, Error, Log, Reply, Result, Stream, Turns, Version};

/// What clients call the protocol, from version 2.0 on.
const PROTOCOL: &str = "vgi.v2";

/// Answers requests, from any number of connections at once.
pub trait Service: Send + Sync + 'static {
    /// Answers one request. An error or a panic fails that request alone.
    fn call(&self, request: &Request<'_>) -> Result<Reply>;
}

/// One call of a method.
#[derive(Debug)]
pub struct Request<'a> {
    call: &'a Call,
    method: Method,
    codec: Codec,
}

impl Request<'_> {
    /// What the client asks for.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The version that the client speaks.
    pub fn version(&self) -> Version {
        self.codec.version()
    }

    /// The codec for that version, with the worker's limits.
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// Takes messages for the client, for as long as the call or its stream lasts.
    pub fn log(&self) -> Log {
        self.call.log.clone()
    }

    /// The client's process, if it is connected to a socket.
    pub(crate) fn client_pid(&self) -> Option<u32> {
        self.call.client.pid
    }

    /// A flag that is set once the client has hung up, so that long work can stop.
    pub fn client_is_gone(&self) -> Arc<AtomicBool> {
        self.call.client.is_gone.clone()
    }

    /// The record that is the method's one parameter.
    pub fn record<R: Record + Cell>(&self) -> Result<R> {
        self.param("request")
    }

    /// A parameter by its name. An `Option` is `None` if the client left it out.
    pub fn param<T: Cell>(&self, name: &str) -> Result<T> {
        let mut value = T::blank();
        self.read(name, &mut value).map(|()| value)
    }

    /// The schema that a catalog method is about, or that holds its object.
    pub fn schema_path(&self) -> Result<Vec<String>> {
        let [of_object, of_schema] = match self.version() {
            Version::V1_4 => ["schema_name", "name"],
            _ => ["schema_path", "path"],
        };
        let has_object = self.call.parameters.column_by_name(of_object).is_some();
        self.param(if has_object { of_object } else { of_schema })
    }

    /// Answers with a record.
    pub fn reply(&self, record: &impl Record) -> Result<Reply> {
        let bytes = self.codec.encode(record)?;
        Ok(Reply::value(Arc::new(BinaryArray::from_iter_values([bytes])), false))
    }

    /// Answers with a list of records.
    pub fn items<R: Record>(&self, items: &[R]) -> Result<Reply> {
        let items = items.iter().map(|item| self.codec.encode(item)).collect::<Result<_>>()?;
        self.reply(&ItemsResponse { items })
    }

    /// Answers `init` with a stream whose batches have the columns of `output`.
    pub fn stream(
        &self,
        header: &GlobalInitResponse,
        output: SchemaRef,
        stream: impl Stream + 'static,
    ) -> Result<Reply> {
        Ok(Reply::stream(Some(self.codec.row(header)?), output, stream))
    }

    /// As [`stream`](Self::stream), for code that runs the loop itself on the connection's thread.
    pub fn converse(
        &self,
        header: &GlobalInitResponse,
        output: SchemaRef,
        run: impl FnOnce(&mut dyn Turns) -> Result<()> + 'static,
    ) -> Result<Reply> {
        Ok(Reply::converse(Some(self.codec.row(header)?), output, run))
    }

    /// The error for a method that the service lacks.
    pub fn not_implemented(&self) -> Error {
        Exception::not_implemented(self.method.name()).into()
    }

    fn read(&self, name: &str, value: &mut dyn Cell) -> Result<()> {
        read_column(value, self.call.parameters.column_by_name(name), self.codec).map_err(|error| {
            Exception::protocol(format!("parameter {name} of {}: {error}", self.call.method)).into()
        })
    }
}

/// Hands a service the calls whose protocol, version and method are known.
pub(crate) struct Dispatcher<S>(pub(crate) S);

impl<S: Service> Handler for Dispatcher<S> {
    fn call(&self, call: &Call) -> Result<Reply> {
        self.0.call(&request(call)?)
    }
}

fn request(call: &Call) -> Result<Request<'_>, Exception> {
    if let Some(other) = call.metadata.get("vgi_rpc.protocol").filter(|name| *name != PROTOCOL) {
        let message = format!("this worker speaks the protocol {PROTOCOL}, not {other:?}");
        let exception = Exception::new("ProtocolNotSupportedError", message);
        return Err(exception.of_kind("protocol_not_supported"));
    }
    // The framing's own optional methods come without a version, and are simply not offered.
    let method = Method::from_name(&call.method);
    let stated = call.metadata.get("vgi_rpc.protocol_version");
    let version = match stated.and_then(|text| Version::parse(text)) {
        None if stated.is_some() || method.is_some() => return Err(unknown_version(stated)),
        version => version,
    };
    let (method, version) =
        method.zip(version).ok_or_else(|| Exception::not_implemented(&call.method))?;
    Ok(Request { call, method, codec: Codec::new(version).with_limits(call.limits) })
}

fn unknown_version(stated: Option<&String>) -> Exception {
    let client = stated.map_or("names no version".into(), |text| format!("speaks version {text}"));
    let served = Version::ALL.iter().map(Version::to_string).collect::<Vec<_>>().join(", ");
    let message =
        format!("the client {client} of the VGI protocol, but this worker speaks {served}");
    Exception::new("ProtocolVersionError", message).of_kind("protocol_version_mismatch")
}

//! The service that sends calls over a connection.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tower::Service;
use udf_session::names::extension;
use udf_session::{Connection, Opening, Traffic};

use crate::calls::Run;
use crate::relay::Relay;
use crate::{CallFuture, DataStream, Error, ErrorCode, Request, Response, TypedCall, trace};

/// Opens calls on the other end of a connection: a DB's calls, or a runner's callbacks.
///
/// It is a tower service, and [`CallExt`](crate::CallExt) has its typed calls. It is ready when
/// the connection has a free call slot. A DB's connection closes when its last client is dropped
/// and its calls are done.
#[derive(Clone, Debug)]
pub struct Client {
    connection: Option<Connection>,
    progress_timeout: Duration,
}

impl Client {
    pub(crate) fn new(connection: Connection, progress_timeout: Duration) -> Self {
        Self { connection: Some(connection), progress_timeout }
    }

    /// The caller of a request that came over no connection.
    pub(crate) fn disconnected() -> Self {
        Self { connection: None, progress_timeout: Duration::ZERO }
    }

    pub(crate) fn progress_timeout(&self) -> Duration {
        self.progress_timeout
    }

    /// Whether both ends have offered an extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.connection.as_ref().is_some_and(|connection| connection.has_extension(name))
    }

    /// Whether frames have moved to the shared ring. That is settled before the runner answers
    /// the first call.
    pub fn uses_ring(&self) -> bool {
        self.connection.as_ref().is_some_and(Connection::uses_ring)
    }

    /// The rows and bytes of all calls so far, and their time spent waiting for credit.
    pub fn traffic(&self) -> Traffic {
        self.connection.as_ref().map(Connection::traffic).unwrap_or_default()
    }

    /// Why no more calls can be made, once the connection has begun to close.
    pub fn failure(&self) -> Option<Error> {
        self.connection.as_ref().map_or_else(|| Some(no_connection()), Connection::failure)
    }

    /// Lets the open calls finish, refuses new ones, and closes the connection. Cancel safe.
    pub async fn close(&self) -> Result<(), Error> {
        self.connection.iter().for_each(Connection::drain);
        self.closed().await
    }

    /// Closes the connection now, with an error that every open call and the peer get.
    pub fn abort(&self, error: Error) {
        if let Some(connection) = &self.connection {
            connection.close(Err(error));
        }
    }

    /// Waits until the connection is closed, and tells whether that was orderly. Cancel safe.
    pub async fn closed(&self) -> Result<(), Error> {
        match &self.connection {
            Some(connection) => connection.closed().await,
            None => Ok(()),
        }
    }

    fn open(&mut self, mut request: Request) -> Result<Relay, Error> {
        let connection = self.connection.as_mut().ok_or_else(no_connection)?;
        if let Some(failure) = connection.failure() {
            return Err(failure.never_sent());
        }
        let info = request.info;
        if let Some(info) =
            info.filter(|info| info.is_extension && !connection.has_extension(info.name))
        {
            let message =
                format_args!("the {} does not offer the call {}", info.opener.peer(), info.name);
            return Err(Error::new(ErrorCode::UnknownCall, message));
        }
        let (sends_data, receives_data) =
            info.map_or((false, false), |info| (info.sends_data, info.receives_data));
        let stream = request.stream.take().filter(|_| sends_data || receives_data);
        let stream = stream.or_else(|| sends_data.then(DataStream::absent));
        let data = match &stream {
            Some(stream) if sends_data => {
                match stream.poll_receive(&mut Context::from_waker(Waker::noop()))? {
                    Poll::Ready(data) => Some(data),
                    Poll::Pending => Some(Default::default()),
                }
            }
            _ => None,
        };
        let is_run = request.name() == Run::INFO.name;
        let serves_seeks = stream
            .as_ref()
            .is_some_and(|stream| stream.pipe().map_or(is_run, |pipe| pipe.serves_seeks()));
        let must_close_itself = is_run && !connection.has_extension(extension::END_OF_DATA);
        let span = trace::call_span("client", request.name());
        let has_sent_end = data.as_ref().is_none_or(|data| data.end);

        let (name, payloads) = request.into_name_and_payloads();
        let (payloads, metadata) = payloads.into_wire();
        let call = connection.open(Opening {
            name,
            payloads,
            metadata,
            data,
            receives_data,
            serves_seeks,
        })?;
        let patience = must_close_itself.then_some(self.progress_timeout);
        Ok(Relay::new(call, stream, span, has_sent_end, serves_seeks, patience))
    }
}

fn no_connection() -> Error {
    Error::new(
        ErrorCode::Unavailable,
        "the call came over no connection, so there is no one to call back",
    )
    .never_sent()
}

impl Service<Request> for Client {
    type Response = Response;
    type Error = Error;
    type Future = CallFuture;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.connection.as_mut().ok_or_else(no_connection)?.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> CallFuture {
        CallFuture::new(self.open(request))
    }
}

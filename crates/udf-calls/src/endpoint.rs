//! What both ends share: a task that drives the connection, and hands the peer's calls to a service.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use tower::BoxError;
use tracing::{Instrument, Span};
use udf_session::{Acceptor, Call, Connection, Incoming};

use crate::calls::CATALOG;
use crate::metadata::{Allowance, Snapshot};
use crate::{
    CallInfo, CallService, Client, Config, DataStream, Error, ErrorCode, Payloads, Request,
    Response, Role, Transport, into_error, trace,
};

/// The extension by which a DB takes range runs as the row ids of EMITS output.
pub(crate) const RANGE_ROW_IDS: &str = "range_row_ids";

/// A connection, and the future that runs it.
pub(crate) fn start(
    role: Role,
    transport: Transport,
    mut config: Config,
    service: impl CallService,
) -> (Connection, impl Future<Output = Result<(), Error>> + Send + 'static) {
    let calls = CATALOG.iter().filter(|info| info.is_extension).map(|info| info.name);
    let ranges = config.range_row_ids.then_some(RANGE_ROW_IDS);
    config.extensions.extend(calls.chain(ranges).map(Into::into));
    let (allowance, progress_timeout) = (Allowance::new(&config), config.progress_timeout);
    let (connection, acceptor, mut driver) = Connection::new(role, transport, config);
    let caller = Client::new(acceptor.connection(), progress_timeout);
    let dispatcher = Dispatcher { role, acceptor, caller, allowance, snapshot: None };
    let running = async move {
        // One task, so that a call is dispatched in the poll that has read it.
        tokio::select! {
            biased;
            ending = &mut driver => return ending,
            () = dispatcher.run(service) => {}
        }
        driver.await
    };
    (connection, running)
}

struct Dispatcher {
    role: Role,
    acceptor: Acceptor,
    caller: Client,
    allowance: Allowance,
    snapshot: Option<Arc<Snapshot>>,
}

impl Dispatcher {
    async fn run(mut self, mut service: impl CallService) {
        // Readiness is asked for only when there is a call, so an idle connection hoards no permit.
        while let Some(incoming) = self.acceptor.accept().await {
            if let Err(error) = poll_fn(|cx| service.poll_ready(cx).map_err(into_error)).await {
                return self.caller.abort(error);
            }
            let (call, request) = self.request_for(incoming);
            let span = trace::call_span("server", request.name());
            match span.in_scope(|| catch_unwind(AssertUnwindSafe(|| service.call(request)))) {
                Ok(response) => {
                    tokio::spawn(answer(call, response, span.clone()).instrument(span));
                }
                Err(_) => conclude(call, Err(panicked()), &span),
            }
        }
    }

    fn request_for(&mut self, incoming: Incoming) -> (Arc<Call>, Request) {
        let Incoming { name, payloads, metadata, call, .. } = incoming;
        if self.role == Role::Runner
            && !self.snapshot.as_ref().is_some_and(|last| last.texts().ptr_eq(&metadata))
        {
            self.snapshot = Some(Arc::new(Snapshot::new(metadata, self.allowance.clone())));
        }
        let call = Arc::new(call);
        let mut request = Request::new(name, Payloads::received(payloads, self.snapshot.clone()));
        request.info = CallInfo::find(request.name()).copied();
        request.stream = Some(DataStream::remote(call.clone()));
        request.caller = self.caller.clone();
        (call, request)
    }
}

/// Runs a service's future until it or the call ends.
async fn answer<E: Into<BoxError>>(
    call: Arc<Call>,
    response: impl Future<Output = Result<Response, E>>,
    span: Span,
) {
    let response =
        AssertUnwindSafe(response.map(|response| response.map_err(into_error))).catch_unwind();
    let outcome = tokio::select! {
        biased;
        Err(error) = call.closed() => Err(error),
        outcome = response => outcome.unwrap_or_else(|_| Err(panicked())),
    };
    conclude(call, outcome, &span);
}

/// The panic's message stays here, since it may hold what the peer must not see.
fn panicked() -> Error {
    Error::new(ErrorCode::Internal, "the call's handler panicked")
}

fn conclude(call: Arc<Call>, outcome: Result<Response, Error>, span: &Span) {
    trace::record_end(span, &call, outcome.as_ref().err().map(Error::code));
    let reply = outcome.map(|response| response.payloads.into_wire().0);
    match Arc::try_unwrap(call) {
        Ok(call) => call.close(reply),
        // User code still runs, and keeps the slot until it returns.
        Err(call) => call.reply(reply),
    }
}

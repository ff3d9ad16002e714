//! The service that hands each call to its typed handler.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tower::Service;

use crate::{
    BatchReader, BatchWriter, Cancellation, Client, DataStream, Error, ErrorCode, Request,
    Response, TypedCall,
};

type Answer = BoxFuture<'static, Result<Response, Error>>;

/// Answers calls by name: a runner's calls, or a DB's callbacks. Any other is `unknown_call`.
///
/// It has no capacity of its own to run out of, so it is always ready. Limits go around it as
/// layers, and then hold for all of its calls together.
#[derive(Clone, Default)]
pub struct Router {
    routes: Arc<BTreeMap<&'static str, Route>>,
}

type Route = Arc<dyn Fn(Request) -> Answer + Send + Sync>;

/// What a handler has beside its request.
#[derive(Debug)]
#[non_exhaustive]
pub struct CallContext {
    /// The end that opened the call, for calls back to it.
    pub caller: Client,
    /// The opener's batches.
    pub input: BatchReader,
    /// Takes the batches that the call returns.
    pub output: BatchWriter,
    /// Fires when nobody waits for the handler any more.
    pub cancellation: Cancellation,
}

impl Router {
    /// A router that knows no call.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers the call `C`. The call ends when the handler returns, and a handler's future is
    /// dropped if the call is cancelled.
    #[must_use]
    pub fn route<C, F, Fut>(mut self, handler: F) -> Self
    where
        C: TypedCall,
        F: Fn(C, CallContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<C::Reply, Error>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        let route = move |request| Box::pin(handle(request, handler.clone())) as Answer;
        Arc::make_mut(&mut self.routes).insert(C::INFO.name, Arc::new(route));
        self
    }

    /// Adds the routes of `other`, which win where both have one.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        Arc::make_mut(&mut self.routes).extend(Arc::unwrap_or_clone(other.routes));
        self
    }
}

async fn handle<C, Fut>(
    mut request: Request,
    handler: Arc<impl Fn(C, CallContext) -> Fut>,
) -> Result<Response, Error>
where
    C: TypedCall,
    Fut: Future<Output = Result<C::Reply, Error>>,
{
    let call = request.typed::<C>().await?;
    let stream = request.stream.unwrap_or_else(DataStream::absent);
    let (cancellation, _trigger) = Cancellation::new(stream.clone());
    let context = CallContext {
        caller: request.caller,
        input: BatchReader::new(stream.clone(), C::INFO.sends_data),
        output: BatchWriter::new(stream.clone(), C::INFO.receives_data),
        cancellation,
    };
    let reply = handler(call, context).await?;
    if C::INFO.sends_data {
        stream.skip_to_end().await?;
    }
    Ok(Response::of::<C>(reply))
}

pub(crate) fn unknown_call(name: &str) -> Error {
    Error::new(ErrorCode::UnknownCall, format_args!("there is no call named \"{name:.64}\""))
}

impl Service<Request> for Router {
    type Response = Response;
    type Error = Error;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Answer {
        match self.routes.get(request.name()) {
            Some(route) => route(request),
            None => Box::pin(std::future::ready(Err(unknown_call(request.name())))),
        }
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.routes.keys()).finish()
    }
}

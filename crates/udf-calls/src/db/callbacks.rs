//! What a runner may ask of the DB.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tower::{Service, ServiceExt};
use udf_payloads::ConnectionInformation;
use udf_types::Identifier;

use super::LargeValues;
use crate::calls::{GetConnection, GetScript, Log, ReadValue, WriteValue};
use crate::router::unknown_call;
use crate::{
    CallService, Error, ErrorCode, Request, Response, Role, Router, TypedCall, into_error,
};

/// Answers a runner's callbacks, and denies everything that has not been granted by name.
///
/// A grant either comes with its answer, or lets the callback through to a service of the DB's.
/// The names of connections and scripts match as SQL identifiers do, part by part if they have a
/// schema, and that service sees them as they were granted.
///
/// ```
/// use udf_calls::calls::ExecuteQuery;
/// use udf_calls::db::Callbacks;
/// use udf_calls::payloads::ConnectionInformation;
/// use udf_calls::{CallContext, Router};
///
/// # fn example(ftp: ConnectionInformation) {
/// let engine = Router::new().route(|call: ExecuteQuery, context: CallContext| async move {
///     // Run `call.query`, and send the result to `context.output`.
///     Ok(())
/// });
/// let callbacks = Callbacks::over(engine).grant_call("execute_query").connection("FTP", ftp);
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Callbacks<S = Router> {
    service: S,
    grants: Arc<Grants>,
}

/// A name, and perhaps its answer, which all callbacks share however many the runner leaves unread.
type Grant = (String, Option<Response>);

#[derive(Clone, Default)]
struct Grants {
    connections: Vec<Grant>,
    scripts: Vec<Grant>,
    calls: Vec<String>,
    large_values: Option<Router>,
    log: Option<Arc<LogHandler>>,
}

type LogHandler = dyn Fn(&str, &str) + Send + Sync;

impl Callbacks {
    /// Denies everything.
    pub fn new() -> Self {
        Self::over(Router::new())
    }
}

impl Default for Callbacks {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Callbacks<S> {
    /// Denies everything, and will let `service` answer what is granted.
    pub fn over(service: S) -> Self {
        Self { service, grants: Arc::default() }
    }

    fn granting(mut self, grant: impl FnOnce(&mut Grants)) -> Self {
        grant(Arc::make_mut(&mut self.grants));
        self
    }

    /// Answers `get_connection` for one name.
    pub fn connection(self, name: impl Into<String>, information: ConnectionInformation) -> Self {
        let answer = Response::of::<GetConnection>(information);
        self.granting(|grants| grants.connections.push((name.into(), Some(answer))))
    }

    /// Answers `get_script` for one name.
    pub fn script(self, name: impl Into<String>, source: impl Into<String>) -> Self {
        let answer = Response::of::<GetScript>(source.into());
        self.granting(|grants| grants.scripts.push((name.into(), Some(answer))))
    }

    /// Answers `read_value` and `write_value`.
    pub fn large_values(self, values: &LargeValues) -> Self {
        self.granting(|grants| grants.large_values = Some(values.router()))
    }

    /// Answers `log` by giving `handler` the script's name and the lines that it printed.
    ///
    /// Both are the runner's own words, so escape them for a terminal. The handler must not block.
    pub fn on_log(self, handler: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.granting(|grants| grants.log = Some(Arc::new(handler)))
    }

    /// Lets the service answer `get_connection` for one name.
    pub fn grant_connection(self, name: impl Into<String>) -> Self {
        self.granting(|grants| grants.connections.push((name.into(), None)))
    }

    /// Lets the service answer `get_script` for one name.
    pub fn grant_script(self, name: impl Into<String>) -> Self {
        self.granting(|grants| grants.scripts.push((name.into(), None)))
    }

    /// Lets the service answer a call, such as `execute_query` or one of your own, whatever it asks for.
    pub fn grant_call(self, name: impl Into<String>) -> Self {
        self.granting(|grants| grants.calls.push(name.into()))
    }
}

enum Decision {
    Answer(Response),
    Forward(Request),
}

impl Grants {
    async fn decide(&self, mut request: Request) -> Result<Decision, Error> {
        let is_granted = self.calls.iter().any(|granted| granted == request.name());
        if request.name() == GetConnection::INFO.name {
            let asked = request.typed::<GetConnection>().await?.connection_name;
            return decide_by_name::<GetConnection>(
                request,
                "connection",
                &asked,
                &self.connections,
                is_granted,
            );
        }
        if request.name() == GetScript::INFO.name {
            let asked = request.typed::<GetScript>().await?.script_name;
            return decide_by_name::<GetScript>(
                request,
                "script",
                &asked,
                &self.scripts,
                is_granted,
            );
        }
        if let Some(handler) = self.log.as_ref().filter(|_| request.name() == Log::INFO.name) {
            let Log { log_script, log_text } = request.typed().await?;
            handler(&log_script, &log_text);
            return Ok(Decision::Answer(Response::of::<Log>(())));
        }
        let is_for_value = [ReadValue::INFO.name, WriteValue::INFO.name].contains(&request.name());
        match (&self.large_values, request.info()) {
            (Some(values), _) if is_for_value => {
                values.clone().oneshot(request).await.map(Decision::Answer)
            }
            _ if is_granted => Ok(Decision::Forward(request)),
            (_, Some(info)) if info.opener == Role::Runner => Err(denied("call", info.name)),
            _ => Err(unknown_call(request.name())),
        }
    }
}

fn decide_by_name<C: TypedCall>(
    mut request: Request,
    kind: &str,
    asked: &str,
    grants: &[Grant],
    is_any_granted: bool,
) -> Result<Decision, Error> {
    let is_asked = |name: &str| {
        let (mut asked, mut granted) = (asked.split('.'), name.split('.'));
        asked.all(|part| granted.next().is_some_and(|it| Identifier::new(part).matches(it)))
            && granted.next().is_none()
    };
    let exact = grants.iter().find(|(name, _)| name == asked);
    match exact.or_else(|| grants.iter().find(|(name, _)| is_asked(name))) {
        Some((_, Some(answer))) => Ok(Decision::Answer(answer.clone())),
        Some((name, None)) => {
            // The service may tell apart spellings that the grant does not.
            request.payloads = request.payloads.with(C::INFO.request_payloads[0], name);
            Ok(Decision::Forward(request))
        }
        None if is_any_granted => Ok(Decision::Forward(request)),
        None => Err(denied(kind, asked)),
    }
}

/// The same words whether or not the thing exists, so that a runner cannot probe for names.
fn denied(kind: &str, name: &str) -> Error {
    Error::new(
        ErrorCode::PermissionDenied,
        format_args!("the {kind} \"{name:.128}\" has not been granted"),
    )
}

impl<S: CallService + Clone> Service<Request> for Callbacks<S> {
    type Response = Response;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Response, Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.service.poll_ready(cx).map_err(into_error)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let fresh = self.service.clone();
        let (mut ready, grants) =
            (std::mem::replace(&mut self.service, fresh), self.grants.clone());
        Box::pin(async move {
            match grants.decide(request).await? {
                Decision::Answer(response) => Ok(response),
                Decision::Forward(request) => ready.call(request).await.map_err(into_error),
            }
        })
    }
}

impl<S> fmt::Debug for Callbacks<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grants { connections, scripts, calls, .. } = &*self.grants;
        f.debug_struct("Callbacks")
            .field("connections", &connections.iter().map(|(name, _)| name).collect::<Vec<_>>())
            .field("scripts", &scripts.iter().map(|(name, _)| name).collect::<Vec<_>>())
            .field("calls", calls)
            .finish_non_exhaustive()
    }
}

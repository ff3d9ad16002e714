//! Accepting connections, and draining them at the end.

use std::fmt;
use std::io;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use udf_calls::transport::{Address, LocalListener, LocalStream};
use udf_calls::{CallService, Config, Error, ErrorCode, Transport};
use udf_wire::{ErrorPart, Frame, FrameEncoder};

use super::connections::{Connections, Seat};
use super::crew::Shift;
use super::{Workers, pool};

pub(super) const MAX_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
pub(super) const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failed accept, which mostly means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

type Shutdown = BoxFuture<'static, ()>;
type Serve = dyn Fn(Transport, Config, Workers, Shutdown) -> BoxFuture<'static, Result<(), Error>>
    + Send
    + Sync;

/// Serves many connections at once, each with a service and threads of its own.
pub struct Server {
    serve: Arc<Serve>,
    config: Config,
    max_connections: NonZeroUsize,
    drain_timeout: Duration,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<udf_calls::transport::tls::TlsAcceptor>,
}

impl Server {
    /// A server that calls `make_service` for each connection. The service must leave all that may
    /// block to the [`Workers`].
    pub fn new<S: CallService>(
        make_service: impl Fn(Workers) -> S + Send + Sync + 'static,
    ) -> Self {
        Self::with_epilogue(move |workers| (make_service(workers), std::future::ready(())))
    }

    /// Like [`new`](Self::new), with a future for each connection that runs once it has closed. The
    /// connection counts, and a draining server waits, until that is done.
    pub fn with_epilogue<S: CallService, F: Future<Output = ()> + Send + 'static>(
        make_service: impl Fn(Workers) -> (S, F) + Send + Sync + 'static,
    ) -> Self {
        let serve: Arc<Serve> = Arc::new(move |transport, config, workers, shutdown| {
            let (service, epilogue) = make_service(workers);
            Box::pin(async move {
                let ending = udf_calls::runner::serve(transport, config, service, shutdown).await;
                epilogue.await;
                ending
            })
        });
        Self {
            serve,
            config: Config::default(),
            max_connections: MAX_CONNECTIONS,
            drain_timeout: DRAIN_TIMEOUT,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// Sets the settings and limits of each connection.
    #[must_use]
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Sets how many connections are served at once, 1,024 by default. More are refused with
    /// `limit_exceeded`. A closed connection counts until its user code has returned.
    #[must_use]
    pub fn max_connections(self, max_connections: NonZeroUsize) -> Self {
        Self { max_connections, ..self }
    }

    /// Sets how long open calls may go on once the server is told to stop, 10 s by default.
    #[must_use]
    pub fn drain_timeout(self, drain_timeout: Duration) -> Self {
        Self { drain_timeout, ..self }
    }

    /// Serves until SIGTERM or SIGINT. Then it removes the socket, takes no more calls, and waits
    /// for the open ones. If the drain timeout or a second signal comes first, it returns an
    /// error, and what still runs ends with the process.
    ///
    /// It raises the process's soft limit on open files to the hard one.
    ///
    /// # Panics
    /// In async code, since it blocks its thread.
    pub fn listen(self, address: &Address) -> Result<(), Error> {
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        keep_freed_batches();
        block_on(async {
            let mut signals = StopSignals::new().map_err(unavailable("cannot handle signals"))?;
            let connections = self.accept_until(address, signals.next()).await?;
            self.drain(connections, signals.next()).await
        })
    }

    /// Like [`listen`](Self::listen), but stops when a future is ready, and leaves the process's
    /// signals and limits alone.
    pub fn listen_until(
        self,
        address: &Address,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        block_on(async {
            let connections = self.accept_until(address, stop).await?;
            self.drain(connections, std::future::pending()).await
        })
    }

    async fn accept_until(
        &self,
        address: &Address,
        stop: impl Future<Output = ()>,
    ) -> Result<Connections, Error> {
        let listener = match address {
            Address::Unix(path) => LocalListener::bind(path),
            #[cfg(feature = "tls")]
            Address::Tls { host, port } => return self.accept_tls_until(host, *port, stop).await,
            _ => Err(io::Error::other("this program was built without TLS")),
        };
        let listener = listener.map_err(unavailable(format_args!("cannot listen on {address}")))?;
        let connections = Connections::default();
        let mut stop = pin!(stop);
        while let Either::Right((accepted, _)) = select(&mut stop, pin!(listener.accept())).await {
            if let Err(error) = accepted.and_then(|stream| self.admit(stream, &connections)) {
                pause_after(error).await;
            }
        }
        Ok(connections)
    }

    fn admit(&self, stream: LocalStream, connections: &Connections) -> io::Result<()> {
        let socket = stream.into_std()?;
        if let Some(message) = self.why_full(connections) {
            refuse(&socket, message);
            return Ok(());
        }
        self.start(async { Ok(LocalStream::from_std(socket)?.into()) }, connections.seat())
    }

    pub(super) fn why_full(&self, connections: &Connections) -> Option<String> {
        let limit = self.max_connections.get();
        (connections.count() >= limit)
            .then(|| format!("the runner is at its limit of {limit} connections"))
    }

    /// Serves a connection on threads of its own. `transport` runs in the connection's runtime.
    pub(super) fn start(
        &self,
        transport: impl Future<Output = io::Result<Transport>> + Send + 'static,
        seat: Seat,
    ) -> io::Result<()> {
        let (serve, config) = (self.serve.clone(), self.config.clone());
        let standby = move || {
            let runtime = new_runtime()?;
            let shift = Shift::new(runtime, pool::handle()?);
            let (workers, shutdown) = (Workers::of(shift.crew()), Box::pin(seat.shutdown()));
            shift.stand_by(async move {
                let outcome = match transport.await {
                    Ok(transport) => serve(transport, config, workers, shutdown).await,
                    Err(error) => Err(unavailable("cannot set up a connection")(error)),
                };
                if let Err(error) = outcome {
                    tracing::info!(%error, "a connection has failed");
                }
            });
            Ok(())
        };
        std::thread::Builder::new().name("udf-standby".into()).spawn(|| {
            standby()
                .unwrap_or_else(|error: Error| tracing::warn!(%error, "cannot serve a connection"));
        })?;
        Ok(())
    }

    async fn drain(
        &self,
        connections: Connections,
        give_up: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let drained = tokio::time::timeout(self.drain_timeout, connections.drain());
        select(pin!(drained), pin!(give_up)).await;
        match connections.count() {
            0 => Ok(()),
            busy => {
                let message = format!("stopped with {busy} connection(s) still busy");
                Err(Error::new(ErrorCode::Timeout, message))
            }
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("config", &self.config).finish_non_exhaustive()
    }
}

pub(super) async fn pause_after(error: io::Error) {
    tracing::warn!(%error, "cannot accept a connection");
    tokio::time::sleep(ACCEPT_PAUSE).await;
}

/// Says why in place of the greeting. A new socket has room for that, so nothing is left to wait for.
fn refuse(mut socket: &std::os::unix::net::UnixStream, message: String) {
    let error = Some(ErrorPart { code: ErrorCode::LimitExceeded.name().to_owned(), message });
    let frame = Frame { error, close_connection: true, ..Frame::default() };
    let _ = io::Write::write(&mut socket, FrameEncoder::default().encode(&frame));
}

struct StopSignals([Signal; 2]);

impl StopSignals {
    fn new() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        select(pin!(terminate.recv()), pin!(interrupt.recv())).await;
    }
}

/// glibc hands freed memory back to the kernel once there is twice as much as its largest freed
/// block. Each batch of results would then fault its pages in anew, at five times the cost of `a + b`.
fn keep_freed_batches() {
    let mut block = Vec::<u8>::new();
    let _ = block.try_reserve_exact(2 << 20);
    drop(std::hint::black_box(block));
}

fn new_runtime() -> Result<Runtime, Error> {
    Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(unavailable("cannot start a runtime"))
}

fn block_on(future: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    new_runtime()?.block_on(future)
}

pub(super) fn unavailable(context: impl fmt::Display) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::new(ErrorCode::Unavailable, format_args!("{context}: {error}"))
}

//! Arrow Flight's `DoExchange` on one open stream, with large HTTP/2 windows and frames, and whole
//! batches. The server decodes and encodes each, as one that runs a function must.

use std::future::Ready;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_flight::FlightData;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::encode::{FlightDataEncoder, FlightDataEncoderBuilder};
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_client::FlightServiceClient;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::runtime::{Builder, Runtime};
use tonic::codegen::http;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{
    Certificate, Channel, ClientTlsConfig, Endpoint, Identity, ServerTlsConfig,
};
use tonic::{Request, Response, Status, Streaming};
use tower::service_fn;
use tower::util::ServiceFn;
use udf_host::tls::{TlsAcceptor, TlsConnector, TlsListener};

use super::window;
use crate::Result;
use crate::case::Case;
use crate::meter::Meter;
use crate::processes::{Running, standard_input, this_program};
use crate::udf::{LOOPBACK, certificates, credentials};
use crate::verify::Verifier;

const MESSAGE_BYTES: usize = 256 << 20;
const WINDOW_BYTES: u32 = 64 << 20;
const FRAME_BYTES: u32 = 4 << 20;

/// The first two are on a Unix socket. TLS has one thread at each end, and checks both certificates.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Setup {
    OneThread,
    TwoThreads,
    /// With tonic's own TLS.
    Tls,
    /// Over our TLS stream, whose larger buffers tonic has no setting for.
    OurTls,
}

pub(crate) fn measure(setup: Setup, case: Case, run_length: Duration) -> Result<Meter> {
    let has_two_threads = setup == Setup::TwoThreads;
    let mut server = this_program(&["serve-peer", "flight"])?;
    server.args(has_two_threads.then_some("--two-threads"));
    let runtime = runtime(has_two_threads)?;
    let folder = certificates()?;
    let plain = endpoint(format!("http://{LOOPBACK}"))?;
    let (_server, channel) = match setup {
        Setup::Tls => {
            let listener = TcpListener::bind((LOOPBACK, 0))?;
            let tls = ClientTlsConfig::new().ca_certificate(authority(folder.path())?);
            let endpoint = endpoint(format!("https://{}", listener.local_addr()?))?;
            let endpoint = endpoint.tls_config(tls.identity(identity(folder.path(), "db")?))?;
            server.arg("--certificates").arg(folder.path()).stdin(OwnedFd::from(listener));
            (Running(server.spawn()?), runtime.block_on(endpoint.connect())?)
        }
        Setup::OurTls => {
            server.arg("--our-tls").arg("--certificates").arg(folder.path());
            let (mut socket, server) = Running::on_socket(&mut server)?;
            let mut port = [0; 2];
            socket.read_exact(&mut port)?;
            let tls = TlsConnector::new(&credentials(folder.path(), "db")?);
            let stream = runtime.block_on(tls.connect(LOOPBACK, u16::from_ne_bytes(port)))?;
            (server, runtime.block_on(plain.connect_with_connector(once(stream)))?)
        }
        Setup::OneThread | Setup::TwoThreads => {
            let (socket, server) = Running::on_socket(&mut server)?;
            let socket = runtime.block_on(async { for_tokio(socket) })?;
            (server, runtime.block_on(plain.connect_with_connector(once(socket)))?)
        }
    };
    runtime.block_on(runtime.spawn(echo(channel, case, run_length)))?
}

/// A connector that has one stream to give.
fn once<S: Send>(
    stream: S,
) -> ServiceFn<impl FnMut(http::Uri) -> Ready<std::result::Result<TokioIo<S>, &'static str>> + Send>
{
    let mut stream = Some(TokioIo::new(stream));
    service_fn(move |_| std::future::ready(stream.take().ok_or("the connection was lost")))
}

async fn echo(channel: Channel, case: Case, run_length: Duration) -> Result<Meter> {
    let (sender, mut queue) = tokio::sync::mpsc::unbounded_channel();
    let batch = case.batch()?;
    (0..window(case)).try_for_each(|_| sender.send(Ok(batch.clone())))?;
    // A batch that fails to encode is missed by the verifier.
    let messages = encoded(stream::poll_fn(move |cx| queue.poll_recv(cx)));
    let messages = messages.filter_map(|message| std::future::ready(message.ok()));
    let mut client = FlightServiceClient::new(channel).max_decoding_message_size(MESSAGE_BYTES);
    let mut echoes = decoded(client.do_exchange(messages).await?.into_inner());
    let (mut verifier, mut meter) = (Verifier::new(batch.clone()), Meter::start(run_length));
    while let Some(echoed) = echoes.try_next().await? {
        if !meter.step(verifier.check(&echoed)?)? {
            return Ok(meter);
        }
        sender.send(Ok(batch.clone()))?;
    }
    Err("the server has ended the stream".into())
}

/// Serves the socket, or for TLS the listener, that is its standard input.
#[derive(clap::Args)]
pub(crate) struct Server {
    #[arg(long)]
    two_threads: bool,
    #[arg(long)]
    certificates: Option<PathBuf>,
    #[arg(long)]
    our_tls: bool,
}

impl Server {
    pub(super) fn run(&self) -> Result {
        let server = tonic::transport::Server::builder()
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        runtime(self.two_threads)?.block_on(async {
            let Some(folder) = &self.certificates else {
                let sockets = stream::iter([for_tokio(standard_input()?)]).chain(stream::pending());
                return Ok(server.serve_with_incoming(service_fn(exchange), sockets).await?);
            };
            if self.our_tls {
                return serve_over_our_tls(folder).await;
            }
            let listener: TcpListener = standard_input()?;
            listener.set_nonblocking(true)?;
            let sockets = TcpIncoming::from(tokio::net::TcpListener::from_std(listener)?);
            let tls = ServerTlsConfig::new().identity(identity(folder, "runner")?);
            let server = server.tls_config(tls.client_ca_root(authority(folder)?))?;
            let sockets = sockets.with_nodelay(Some(true));
            Ok(server.serve_with_incoming(service_fn(exchange), sockets).await?)
        })
    }
}

/// Tells its port on the socket that is its standard input.
async fn serve_over_our_tls(folder: &Path) -> Result {
    let acceptor = TlsAcceptor::new(&credentials(folder, "runner")?, ["db"])?;
    let mut listener = TlsListener::bind(LOOPBACK, 0, acceptor).await?;
    standard_input::<UnixStream>()?.write_all(&listener.local_addr()?.port().to_ne_bytes())?;
    let stream = TokioIo::new(listener.accept().await??);
    let service =
        service_fn(|request: http::Request<_>| exchange(request.map(tonic::body::Body::new)));
    auto::Builder::new(TokioExecutor::new())
        .http2_only()
        .http2()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .serve_connection(stream, TowerToHyperService::new(service))
        .await
}

/// Takes every request for a `DoExchange`, as Flight's generated server takes that one.
async fn exchange(
    request: http::Request<tonic::body::Body>,
) -> std::result::Result<http::Response<tonic::body::Body>, !> {
    let echo = service_fn(async |request: Request<Streaming<FlightData>>| {
        Ok(Response::new(encoded(decoded(request.into_inner())).map_err(Status::from)))
    });
    let grpc = tonic::server::Grpc::new(tonic_prost::ProstCodec::default());
    Ok(grpc.max_decoding_message_size(MESSAGE_BYTES).streaming(echo, request).await)
}

fn encoded(
    batches: impl Stream<Item = arrow_flight::error::Result<RecordBatch>> + Send + 'static,
) -> FlightDataEncoder {
    FlightDataEncoderBuilder::new().with_max_flight_data_size(MESSAGE_BYTES).build(batches)
}

fn decoded(messages: Streaming<FlightData>) -> FlightRecordBatchStream {
    FlightRecordBatchStream::new_from_flight_data(messages.map_err(FlightError::from))
}

fn endpoint(address: String) -> Result<Endpoint> {
    let endpoint = Endpoint::from_shared(address)?.max_frame_size(FRAME_BYTES);
    Ok(endpoint
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES))
}

fn authority(folder: &Path) -> Result<Certificate> {
    Ok(Certificate::from_pem(std::fs::read(folder.join("ca.pem"))?))
}

fn identity(folder: &Path, name: &str) -> Result<Identity> {
    let read = |extension| std::fs::read(folder.join(name).with_extension(extension));
    Ok(Identity::from_pem(read("pem")?, read("key")?))
}

fn runtime(has_two_threads: bool) -> Result<Runtime> {
    let mut builder =
        if has_two_threads { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    Ok(builder.worker_threads(2).enable_all().build()?)
}

fn for_tokio(socket: UnixStream) -> std::io::Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}

//! Serves clients on standard input and output, or on a Unix socket.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use futures_util::future::select;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use tokio::signal::unix::{SignalKind, signal};
use udf_session::transport::{LocalListener, LocalStream};
use udf_wire::Limits;

use crate::Service;
use crate::rpc::{self, Client, Handler};
use crate::service::Dispatcher;

const MAX_CONNECTIONS: usize = 1024;
/// Functions get as much as on a main thread.
const STACK_BYTES: usize = 8 << 20;
/// A large batch then passes without many switches between the two processes.
#[cfg(target_os = "linux")]
const PIPE_BYTES: usize = 1 << 20;
/// How long to wait when the process has run out of descriptors or threads.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves a [`Service`]. Its methods block, so async code calls them on a thread of their own.
#[derive(Clone)]
pub struct Worker {
    handler: Arc<dyn Handler>,
    limits: Limits,
}

impl Worker {
    /// A worker that speaks the VGI protocol, in each request's own version.
    pub fn new(service: impl Service) -> Self {
        Self::with_handler(Dispatcher(service))
    }

    /// A worker for another protocol on the same framing.
    pub fn with_handler(handler: impl Handler) -> Self {
        Self { handler: Arc::new(handler), limits: Limits::default() }
    }

    /// Sets the most that a client may send. `frame_bytes` bounds a message's header.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Serves one client until its input ends.
    pub fn serve(&self, mut input: impl Read, mut output: impl Write) -> io::Result<()> {
        rpc::serve(&*self.handler, self.limits, Client::default(), &mut input, &mut output)
    }

    /// Serves the program that started this one, until it closes standard input.
    ///
    /// From here on, whatever the process prints goes to standard error, and its standard input is
    /// empty. So neither a function nor a program that it starts can disturb the client.
    pub fn serve_stdio(&self) -> io::Result<()> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        #[cfg(target_os = "linux")]
        for pipe in [&input, &output] {
            // It may be no pipe, or the user may have had their share of such memory.
            let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES);
        }
        self.serve_watching(&input, &output, None)
    }

    /// Serves up to 1,024 clients at once on a socket that only this user can reach, until SIGINT
    /// or SIGTERM. Then it removes the socket.
    pub fn serve_unix(&self, path: impl AsRef<Path>) -> io::Result<()> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            let listener = LocalListener::bind(path)?;
            let (interrupted, terminated) = (pin!(interrupt.recv()), pin!(terminate.recv()));
            select(select(interrupted, terminated), pin!(self.accept(&listener))).await;
            Ok(())
        })
    }

    /// A second thread waits for the client to hang up, since this one may be in a function.
    fn serve_watching(
        &self,
        mut input: impl Read,
        mut output: impl Write + AsFd,
        pid: Option<u32>,
    ) -> io::Result<()> {
        let client = Client { pid, ..Client::default() };
        let is_gone = client.is_gone.clone();
        let (ended, _serving) = io::pipe()?;
        let watched = output.as_fd().try_clone_to_owned()?;
        thread::Builder::new().name("vgi-watch".into()).spawn(move || {
            // With no events asked for, `poll` waits for a hang-up.
            let mut either = [
                PollFd::new(&watched, PollFlags::empty()),
                PollFd::new(&ended, PollFlags::empty()),
            ];
            is_gone.store(retry_on_intr(|| poll(&mut either, None)).is_ok(), Ordering::Relaxed);
        })?;
        rpc::serve(&*self.handler, self.limits, client, &mut input, &mut output)
    }

    async fn accept(&self, listener: &LocalListener) -> ! {
        let places = Arc::new(());
        loop {
            let socket = listener.accept().await.and_then(LocalStream::into_std);
            if let Err(error) = socket.and_then(|socket| self.spawn(socket, places.clone())) {
                eprintln!("cannot take a connection: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }

    /// Each connection holds a clone of `place` while it lasts.
    fn spawn(&self, socket: UnixStream, place: Arc<()>) -> io::Result<()> {
        if Arc::strong_count(&place) - 1 > MAX_CONNECTIONS {
            return Err(io::Error::other(format!(
                "{MAX_CONNECTIONS} are open, which is the limit"
            )));
        }
        let socket = tokio::net::UnixStream::from_std(socket)?;
        // A process of another namespace has the id 0 here.
        let pid = socket.peer_cred()?.pid().filter(|&pid| pid > 0).map(i32::unsigned_abs);
        let socket = socket.into_std()?;
        socket.set_nonblocking(false)?;
        let worker = self.clone();
        let serve = move || {
            let _place = place;
            if let Err(error) = worker.serve_watching(&socket, &socket, pid) {
                eprintln!("a connection failed: {error}");
            }
        };
        thread::Builder::new().name("vgi".into()).stack_size(STACK_BYTES).spawn(serve).map(drop)
    }
}

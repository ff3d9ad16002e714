//! A TCP port with a bounded number of handshakes under way.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

use super::{TlsAcceptor, TlsError, TlsErrorKind, TlsStream};

/// Listens on a TCP port, and yields only connections of allowed DBs. Handshakes run side by side,
/// as tasks that end when this is dropped.
#[derive(Debug)]
pub struct TlsListener {
    listener: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<(u64, Result<TlsStream, Refusal>)>,
    /// The handshakes whose outcome is still to be reported, by order of arrival.
    pending: BTreeMap<u64, (SocketAddr, AbortHandle)>,
    arrivals: u64,
}

/// A peer that was not let in.
#[derive(Clone, Debug, thiserror::Error)]
#[error("refused a connection from {peer}: {reason}")]
#[non_exhaustive]
pub struct Refusal {
    /// Where it came from.
    pub peer: SocketAddr,
    /// Why it was refused.
    pub reason: TlsError,
}

impl TlsListener {
    /// Listens on a name or an IP address of this machine. Port 0 picks a free port.
    pub async fn bind(host: &str, port: u16, acceptor: TlsAcceptor) -> io::Result<Self> {
        let listener = TcpListener::bind((host, port)).await?;
        Ok(Self {
            listener,
            acceptor,
            handshakes: JoinSet::new(),
            pending: BTreeMap::new(),
            arrivals: 0,
        })
    }

    /// The address and port that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// The outcome of the next handshake to end. The outer error is the listener's own, such as a
    /// lack of descriptors. Cancel safe.
    pub async fn accept(&mut self) -> io::Result<Result<TlsStream, Refusal>> {
        loop {
            let outcome = tokio::select! {
                biased;
                Some(ended) = self.handshakes.join_next() => ended
                    .ok()
                    .and_then(|(arrival, outcome)| self.pending.remove(&arrival).map(|_| outcome)),
                accepted = self.listener.accept() => {
                    let (socket, peer) = accepted?;
                    self.start_handshake(socket, peer);
                    self.shed_oldest().map(Err)
                }
            };
            if let Some(outcome) = outcome {
                return Ok(outcome);
            }
        }
    }

    fn start_handshake(&mut self, socket: TcpStream, peer: SocketAddr) {
        self.arrivals += 1;
        let (arrival, acceptor) = (self.arrivals, self.acceptor.clone());
        let task = self.handshakes.spawn(async move {
            (arrival, acceptor.shake_hands(socket).await.map_err(|reason| Refusal { peer, reason }))
        });
        self.pending.insert(arrival, (peer, task));
    }

    fn shed_oldest(&mut self) -> Option<Refusal> {
        let limit = self.acceptor.max_pending_handshakes.get();
        if self.pending.len() <= limit {
            return None;
        }
        let (_, (peer, task)) = self.pending.pop_first()?;
        task.abort();
        let message = format_args!("its handshake was the oldest of more than {limit} under way");
        Some(Refusal { peer, reason: TlsError::new(TlsErrorKind::Overloaded, message) })
    }
}

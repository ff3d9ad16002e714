//! Serving DBs on other machines.

use std::io::Write;
use std::path::PathBuf;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};
use udf_calls::transport::Address;
use udf_calls::transport::tls::{Credentials, TlsAcceptor, TlsErrorKind, TlsListener, TlsStream};
use udf_calls::{Error, ErrorCode};

use super::Server;
use super::connections::Connections;
use super::server::{pause_after, unavailable};

/// Anyone can cause a refusal, and must not be able to flood the log with them.
const REFUSALS_SHOWN_PER_SECOND: usize = 20;

/// The options that a `tls://` address needs.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
#[group(requires_all = ["tls_cert", "tls_key", "tls_ca", "tls_allow"])]
pub(super) struct TlsArgs {
    /// For tls://: the runner's certificate, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// For tls://: the certificate's private key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// For tls://: the CA that signs the DBs' certificates
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// For tls://: the DBs to let in, by the names in their certificates
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    tls_allow: Vec<String>,
}

impl TlsArgs {
    pub(super) fn apply(&self, server: Server, address: &Address) -> Result<Server, Error> {
        match (address, &self.tls_cert, &self.tls_key, &self.tls_ca) {
            (Address::Tls { .. }, Some(certificate), Some(key), Some(ca)) => {
                let credentials = Credentials::load(certificate, key, ca)?;
                Ok(server.tls(TlsAcceptor::new(&credentials, &self.tls_allow)?))
            }
            (Address::Unix(_), None, None, None) => Ok(server),
            (Address::Unix(_), ..) => {
                Err(misuse("the --tls options are only for a tls:// address"))
            }
            _ if server.tls.is_some() => Ok(server),
            _ => Err(misuse(
                "a tls:// address needs --tls-cert, --tls-key, --tls-ca and --tls-allow",
            )),
        }
    }
}

impl Server {
    /// Lets the server listen on a `tls://` address. It then prints its port, and why it refuses
    /// a peer, to standard error.
    #[must_use]
    pub fn tls(mut self, acceptor: TlsAcceptor) -> Self {
        self.tls = Some(acceptor);
        self
    }

    /// Handshakes run here, so a peer gets threads only once it has been let in.
    pub(super) async fn accept_tls_until(
        &self,
        host: &str,
        port: u16,
        stop: impl Future<Output = ()>,
    ) -> Result<Connections, Error> {
        let at = |port| Address::Tls { host: host.to_owned(), port };
        let acceptor =
            self.tls.clone().ok_or_else(|| misuse("a tls:// address needs a TlsAcceptor"))?;
        let bound = TlsListener::bind(host, port, acceptor).await;
        let (local, mut listener) = bound
            .and_then(|listener| Ok((listener.local_addr()?, listener)))
            .map_err(unavailable(format_args!("cannot listen on {}", at(port))))?;
        show(format!("listening on {}", at(local.port())));

        let connections = Connections::default();
        let (mut second, mut refusals) = (Instant::now(), 0);
        let mut stop = pin!(stop);
        while let Either::Right((accepted, _)) = select(&mut stop, pin!(listener.accept())).await {
            let admitted = match accepted {
                Ok(Ok(stream)) => self.admit_tls(stream, &connections),
                // Health checks connect and hang up all day.
                Ok(Err(refusal)) if refusal.reason.kind() == TlsErrorKind::Io => Ok(()),
                Ok(Err(refusal)) => {
                    if second.elapsed() >= Duration::from_secs(1) {
                        (second, refusals) = (Instant::now(), 0);
                    }
                    refusals += 1;
                    if refusals <= REFUSALS_SHOWN_PER_SECOND {
                        show(refusal.to_string());
                    }
                    Ok(())
                }
                Err(error) => Err(error),
            };
            if let Err(error) = admitted {
                pause_after(error).await;
            }
        }
        Ok(connections)
    }

    fn admit_tls(&self, stream: TlsStream, connections: &Connections) -> std::io::Result<()> {
        if let Some(message) = self.why_full(connections) {
            let error = Error::new(ErrorCode::LimitExceeded, message);
            tokio::spawn(async move { stream.refuse(&error).await });
            return Ok(());
        }
        tracing::info!(db = stream.peer_name(), "a DB has connected");
        self.start(async { Ok(stream.move_to_current_runtime()?.into()) }, connections.seat())
    }
}

fn show(line: String) {
    let _ = std::io::stderr().write_all((line + "\n").as_bytes());
}

fn misuse(message: &str) -> Error {
    Error::new(ErrorCode::InvalidData, message)
}

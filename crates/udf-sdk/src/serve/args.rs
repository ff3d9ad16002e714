//! The command-line options of a runner program.

use std::num::NonZeroUsize;
use std::time::Duration;

use udf_calls::Error;
use udf_calls::transport::Address;

use super::Server;
use super::server::{DRAIN_TIMEOUT, MAX_CONNECTIONS};

/// The options that every runner program takes. Flatten them into your own `clap` parser.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct ListenArgs {
    /// Where to listen: unix:PATH or tls://HOST:PORT
    #[arg(long, value_name = "ADDR")]
    pub(crate) listen: Address,
    /// How many connections to serve at once; more are refused
    #[arg(long, value_name = "COUNT", default_value_t = MAX_CONNECTIONS)]
    max_connections: NonZeroUsize,
    /// How long open calls may go on after SIGTERM or Ctrl-C
    #[arg(long, value_name = "SECONDS", default_value_t = DRAIN_TIMEOUT.as_secs())]
    drain_timeout: u64,
    /// What a `tls://` address needs.
    #[cfg(feature = "tls")]
    #[command(flatten)]
    tls: super::tls::TlsArgs,
}

impl ListenArgs {
    /// Applies the options to a server, and [listens](Server::listen).
    pub fn serve(&self, server: Server) -> Result<(), Error> {
        #[cfg(feature = "tls")]
        let server = self.tls.apply(server, &self.listen)?;
        server
            .max_connections(self.max_connections)
            .drain_timeout(Duration::from_secs(self.drain_timeout))
            .listen(&self.listen)
    }
}

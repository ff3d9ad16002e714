//! Reaching a runner that already listens.

use std::io;

use udf_calls::transport::LocalStream;
use udf_calls::{CallService, Client, Transport, db};

use crate::{Address, Config, Error, unavailable};

/// Connects to a runner, and denies all of its callbacks.
pub async fn connect(address: &Address, config: Config) -> Result<Client, Error> {
    db::connect(dial(address).await?, config).await
}

/// Connects to a runner, and answers its callbacks with a service.
pub async fn connect_with(
    address: &Address,
    config: Config,
    callbacks: impl CallService,
) -> Result<Client, Error> {
    db::connect_with(dial(address).await?, config, callbacks).await
}

/// Opens a byte stream to a runner.
pub async fn dial(address: &Address) -> Result<Transport, Error> {
    let transport = match address {
        Address::Unix(path) => LocalStream::connect(path).await.map(Transport::from),
        Address::Tls { .. } => Err(io::Error::other("this program was built without TLS")),
    };
    transport.map_err(|error| {
        unavailable(format_args!("cannot connect to {address}: {error}")).never_sent()
    })
}

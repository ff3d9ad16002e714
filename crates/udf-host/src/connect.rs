//! Reaching a runner that already listens.

use udf_calls::{CallService, Client, db};

use crate::{Config, Endpoint, Error};

/// Connects to a runner at an [`Address`](crate::Address) or an [`Endpoint`], and denies all of
/// its callbacks.
pub async fn connect(endpoint: impl Into<Endpoint>, config: Config) -> Result<Client, Error> {
    connect_with(endpoint, config, db::Callbacks::new()).await
}

/// Connects to a runner, and answers its callbacks with a service.
pub async fn connect_with(
    endpoint: impl Into<Endpoint>,
    config: Config,
    callbacks: impl CallService,
) -> Result<Client, Error> {
    let endpoint = endpoint.into();
    let connecting = async { db::connect_with(endpoint.open().await?, config, callbacks).await };
    connecting.await.map_err(|error| endpoint.blame(error))
}

//! The DB endpoint: it runs scripts in a runner, and trusts nothing that comes back.

mod callbacks;
mod feeder;
mod group_finder;
mod input;
mod judge;
mod large_values;
mod ledger;
mod line_up;
mod run;
mod spool;

pub use callbacks::Callbacks;
pub use group_finder::GroupFinder;
pub use input::Input;
pub use large_values::{LargeValues, ValueScope};
pub use run::{Output, RunStream};
pub use spool::Retention;

use crate::{CallService, Client, Config, Error, Role, Transport, endpoint};

/// Connects to a runner, and denies all of its callbacks.
///
/// The connection runs as a task of the current tokio runtime, which needs its timers enabled.
pub async fn connect(transport: impl Into<Transport>, config: Config) -> Result<Client, Error> {
    connect_with(transport, config, Callbacks::new()).await
}

/// Connects to a runner, and answers its callbacks with a service: [`Callbacks`], in any layers.
///
/// A callback does not say which call it is for, so callers with different grants must not share
/// the connection.
pub async fn connect_with(
    transport: impl Into<Transport>,
    config: Config,
    callbacks: impl CallService,
) -> Result<Client, Error> {
    let progress_timeout = config.progress_timeout;
    let (connection, running) = endpoint::start(Role::Db, transport.into(), config, callbacks);
    tokio::spawn(running);
    connection.established().await?;
    Ok(Client::new(connection, progress_timeout))
}

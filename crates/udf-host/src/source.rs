//! Where a connection's runner comes from.

use std::str::FromStr;

use udf_calls::{CallService, Client};

use crate::{Address, Config, Endpoint, Error, ErrorCode, RunnerCommand, RunnerProcess};

/// A runner to start, or one that already listens.
///
/// It parses from a `unix:` or `tls://` address, or else from a [command line](RunnerCommand::parse).
#[derive(Clone, Debug)]
pub enum RunnerSource {
    /// Each connection gets a child of its own.
    Command(RunnerCommand),
    /// All connections go here.
    Endpoint(Endpoint),
}

impl RunnerSource {
    /// Connects, and answers the runner's callbacks with a service. Keep the child, if there is
    /// one, for as long as the client.
    pub async fn connect_with(
        &self,
        config: Config,
        callbacks: impl CallService,
    ) -> Result<(Client, Option<RunnerProcess>), Error> {
        match self {
            Self::Command(command) => {
                let process = command.spawn().await?;
                Ok((process.connect_with(config, callbacks).await?, Some(process)))
            }
            Self::Endpoint(endpoint) => {
                Ok((crate::connect_with(endpoint.clone(), config, callbacks).await?, None))
            }
        }
    }
}

impl From<RunnerCommand> for RunnerSource {
    fn from(command: RunnerCommand) -> Self {
        Self::Command(command)
    }
}

impl From<Endpoint> for RunnerSource {
    fn from(endpoint: Endpoint) -> Self {
        Self::Endpoint(endpoint)
    }
}

impl FromStr for RunnerSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if !text.starts_with("unix:") && !text.starts_with("tls://") {
            return RunnerCommand::parse(text).map(Self::Command);
        }
        let address = text.parse::<Address>();
        Ok(Self::Endpoint(address.map_err(|it| Error::new(ErrorCode::InvalidData, it))?.into()))
    }
}

//! The runners that a command talks to: children that it starts, or ones that already listen.

use anyhow::{Context, Result, anyhow};
use udf_calls::{CallExt, Client, Config, TypedCall};
use udf_host::{Address, RunnerCommand, RunnerProcess};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The runner [default: the example runner]")]
pub(crate) struct RunnerOptions {
    /// Start this command as the runner. It gets --listen ADDR as its last arguments
    #[arg(long, value_name = "COMMAND", conflicts_with = "connect")]
    runner: Option<String>,
    /// Use the runner that listens at unix:PATH
    #[arg(long, value_name = "ADDR")]
    connect: Option<Address>,
    /// The most memory that a started runner may allocate, its threads' stacks included [default: no cap]
    #[arg(long, value_name = "MIB", conflicts_with = "connect", value_parser = clap::value_parser!(u32).range(1..))]
    runner_memory: Option<u32>,
}

impl RunnerOptions {
    pub(crate) async fn start(&self) -> Result<Runner> {
        if let Some(address) = &self.connect {
            let client = udf_host::connect(address, Config::default()).await?;
            return Ok(Runner { client, process: None });
        }
        let process = self.command()?.spawn().await?;
        Ok(Runner { client: process.connect(Config::default()).await?, process: Some(process) })
    }

    fn command(&self) -> Result<RunnerCommand> {
        let command = match &self.runner {
            Some(line) => RunnerCommand::parse(line)?.show_output(true),
            None => {
                let program = std::env::current_exe().context("cannot find the example runner")?;
                RunnerCommand::new(program).arg("serve")
            }
        };
        Ok(match self.runner_memory {
            Some(mebibytes) => command.memory_cap(u64::from(mebibytes) << 20),
            None => command,
        })
    }
}

/// A connection, and the child at its other end if there is one. Dropping this kills the child.
pub(crate) struct Runner {
    pub client: Client,
    process: Option<RunnerProcess>,
}

impl Runner {
    pub(crate) async fn invoke<C: TypedCall>(&self, call: C) -> Result<C::Reply> {
        self.explained(self.client.invoke(call).await).await
    }

    /// Adds to an error what the child's end says about it.
    pub(crate) async fn explained<T>(&self, outcome: Result<T, udf_calls::Error>) -> Result<T> {
        match (outcome, &self.process) {
            (Err(error), Some(process)) => Err(anyhow!(process.explain(error).await)),
            (outcome, _) => Ok(outcome?),
        }
    }

    pub(crate) async fn stop(self) -> Result<()> {
        self.explained(self.client.close().await).await?;
        if let Some(process) = self.process {
            process.shutdown().await?;
        }
        Ok(())
    }
}

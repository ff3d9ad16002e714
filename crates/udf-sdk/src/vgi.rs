//! A runner's scripts as DuckDB functions, over the VGI protocol.

use std::io;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use tower::Layer;
use udf_calls::transport::Address;
use udf_calls::{CallService, Error, ErrorCode, Router};
pub use udf_vgi::{Scripts, Worker};

use crate::Runner;
use crate::serve::ListenArgs;

impl<L> Runner<L> {
    /// The scripts as the catalog `udf`, for a [`Worker`]. Routes and layers are not part of it.
    ///
    /// It starts a tokio runtime for the scripts' timers and sockets.
    pub fn vgi_scripts(&self) -> io::Result<Scripts> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let scripts = Scripts::new("udf").within(move |code| {
            let _entered = runtime.enter();
            code();
        });
        Ok(self.scripts.iter().cloned().fold(scripts, Scripts::shared_script))
    }
}

/// The options of a runner program that also takes `--vgi`. Flatten them into your own `clap` parser.
#[derive(Clone, Debug)]
pub struct RunnerArgs {
    listen: Option<ListenArgs>,
    vgi: VgiArgs,
}

#[derive(Clone, Debug, Args)]
#[command(about = None, long_about = None)]
struct VgiArgs {
    /// Serve DuckDB over the VGI protocol: on standard input and output, or at --listen unix:PATH
    #[arg(long, conflicts_with_all = ["max_connections", "drain_timeout"])]
    vgi: bool,
    /// With --vgi: how much one call of a SET script may keep in TMPDIR
    #[arg(long, value_name = "MIB", requires = "vgi", default_value_t = Scripts::MAX_STATE_BYTES >> 20)]
    max_state: u64,
}

impl RunnerArgs {
    /// Serves the runner in the protocol that the options choose, until it is told to stop.
    pub fn serve<L>(&self, runner: Runner<L>) -> Result<(), Error>
    where
        L: Layer<Router, Service: CallService> + Send + Sync + 'static,
    {
        match &self.listen {
            Some(listen) if !self.vgi.vgi => listen.serve(runner.server()),
            _ => self.serve_vgi(runner.vgi_scripts().map_err(unavailable)?),
        }
    }

    /// Serves scripts over the VGI protocol, where the options say.
    pub fn serve_vgi(&self, scripts: Scripts) -> Result<(), Error> {
        let worker =
            Worker::new(scripts.max_state_bytes(self.vgi.max_state.saturating_mul(1 << 20)));
        match self.listen.as_ref().map(|args| &args.listen) {
            None => worker.serve_stdio().map_err(unavailable),
            Some(Address::Unix(path)) => worker.serve_unix(path).map_err(unavailable),
            Some(_) => Err(unavailable("--vgi listens only on a unix: address")),
        }
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, cause)
}

// By hand, since clap cannot flatten an `Option` of options that flatten others.
impl Args for RunnerArgs {
    fn augment_args(command: Command) -> Command {
        let command = ListenArgs::augment_args(command);
        VgiArgs::augment_args(command).mut_args(|arg| match arg.get_id() == "listen" {
            true => arg.required(false).required_unless_present("vgi"),
            false => arg,
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for RunnerArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let listen = matches.contains_id("listen").then(|| ListenArgs::from_arg_matches(matches));
        Ok(Self { listen: listen.transpose()?, vgi: VgiArgs::from_arg_matches(matches)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

//! The `udf` command: runs user-defined functions over data files.

mod call;
mod certs;
mod completions;
mod conformance;
mod grants;
mod help;
mod inspect;
mod list;
mod new;
mod run;
mod runners;
mod timeout;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use udf_files::output::OutputClosed;
use udf_files::tasks::{Interrupted, until_interrupted};
use udf_files::terminal;
use udf_sdk::serve::RunnerArgs;

/// Runs user-defined functions over data files, through Exasol's UDF protocol v2.
#[derive(Parser)]
#[command(name = "udf", version, after_help = help::UDF)]
enum Command {
    /// Run a script over a data file
    #[command(after_help = help::RUN)]
    Run(Box<run::RunArgs>),
    /// Start a Rust project with a function and its test
    #[command(after_help = help::NEW)]
    New(new::NewArgs),
    /// List a runner's scripts
    #[command(after_help = help::LIST)]
    List(list::ListArgs),
    /// Make a call that takes no rows
    #[command(after_help = help::CALL)]
    Call(Box<call::CallArgs>),
    /// Serve the example scripts
    #[command(after_help = help::SERVE)]
    Serve(RunnerArgs),
    /// Show the frames between a DB and a runner
    #[command(after_help = help::INSPECT)]
    Inspect(inspect::InspectArgs),
    /// Judge a runner or a DB against the protocol
    #[command(after_help = help::CONFORMANCE)]
    Conformance(conformance::ConformanceArgs),
    /// Make a CA and certificates for development, valid for a year
    #[command(after_help = help::CERTS)]
    Certs(certs::CertsArgs),
    /// Print the script with which a shell completes these commands
    #[command(after_help = help::COMPLETIONS)]
    Completions(completions::CompletionsArgs),
}

impl Command {
    fn execute(self) -> Result<()> {
        match self {
            Self::Run(args) => until_interrupted(run::run(*args)),
            Self::New(args) => until_interrupted(new::new(args)),
            Self::List(args) => until_interrupted(list::list(args)),
            Self::Call(args) => until_interrupted(call::call(*args)),
            Self::Inspect(args) => until_interrupted(inspect::inspect(args)),
            Self::Conformance(args) => until_interrupted(conformance::conformance(args)),
            Self::Certs(args) => until_interrupted(certs::certs(args)),
            Self::Completions(args) => until_interrupted(completions::completions(args)),
            Self::Serve(args) => Ok(args.serve(udf_examples::runner())?),
        }
    }
}

fn main() -> ExitCode {
    let outcome = Command::parse().execute();
    terminal::retire_status();
    match outcome {
        Err(error) if !OutputClosed::is_cause_of(&error) => {
            terminal::say(&format!("{error:#}"));
            error.downcast_ref().map_or(ExitCode::FAILURE, Interrupted::exit_code)
        }
        _ => ExitCode::SUCCESS,
    }
}

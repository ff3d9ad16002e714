//! Times the protocol between two processes, beside the fastest alternative.

mod calls;
mod case;
#[cfg(feature = "peers")]
mod chart;
mod contest;
mod echo;
mod meter;
mod peers;
mod processes;
mod python;
#[cfg(feature = "sql")]
mod sql;
mod udf;
mod verify;
#[cfg(feature = "vgi")]
mod vgi;
mod wide;

use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Times the UDF protocol between two processes. Build it with --release.
#[derive(Parser)]
enum Command {
    /// Echoes batches, and prints NAME, CASE, VALUE and UNIT with tabs between them
    ///
    /// Each value is the median of its rounds. GB/s counts Arrow buffers, one way. Latency is the
    /// median time of a one-row echo: for udf, a whole Run on an open connection.
    Echo(echo::Comparison),
    /// Times row functions, tiny groups, small calls beside a stream, and idleness, and prints as `echo` does
    Calls(calls::Comparison),
    /// Turns the output of `echo` on standard input into an SVG chart on standard output
    #[cfg(feature = "peers")]
    Chart,
    /// Calls Python functions through udf-python and its peers, and prints as `echo` does
    ///
    /// Every result of a round's last pass is checked.
    Python(python::Comparison),
    /// Runs DuckDB queries and VGI exchanges on our worker and its peers, and prints as `echo` does
    ///
    /// The queries compare with a vgi-python worker, and the exchanges with the vgi-rpc crate. Every
    /// result is checked.
    #[cfg(feature = "vgi")]
    Vgi(vgi::Comparison),
    /// A worker for `vgi`
    #[cfg(feature = "vgi")]
    #[command(hide = true, subcommand)]
    ServeVgi(vgi::Server),
    /// Runs scripts in SQL over Parquet, and prints NAME, CASE, VALUE and UNIT with tabs between them
    ///
    /// Each time is the median of its rounds. The case add compares the script with a function in
    /// DataFusion's process, and set compares ten times the rows under one memory limit.
    #[cfg(feature = "sql")]
    Sql(sql::Queries),
    /// Times `udf run` over each type, format and shape of job, and prints as `echo` does
    ///
    /// Each case runs on a small input and on one ten times as large. Processor time is that of udf and its runners,
    /// and memory is the peak of the largest of them. Every result is checked.
    Wide(wide::Survey),
    /// Runs one command for `wide`
    #[command(hide = true)]
    Usage(wide::Usage),
    /// One contender's client, for one round
    #[command(hide = true)]
    Measure(echo::Round),
    /// The example runner
    #[command(hide = true)]
    ServeUdf(udf_sdk::serve::ListenArgs),
    /// A peer's server
    #[command(hide = true, subcommand)]
    ServePeer(peers::Server),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Echo(comparison) => comparison.run(),
        Command::Calls(comparison) => comparison.run(),
        #[cfg(feature = "peers")]
        Command::Chart => chart::draw(),
        Command::Python(comparison) => comparison.run(),
        #[cfg(feature = "vgi")]
        Command::Vgi(comparison) => comparison.run(),
        #[cfg(feature = "vgi")]
        Command::ServeVgi(server) => server.run(),
        #[cfg(feature = "sql")]
        Command::Sql(queries) => queries.run(),
        Command::Wide(survey) => survey.run(),
        Command::Usage(usage) => usage.run(),
        Command::Measure(round) => round.run(),
        Command::ServeUdf(args) => udf::serve(&args),
        Command::ServePeer(server) => server.run(),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

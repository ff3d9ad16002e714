//! The `udf-sql` command: SQL with Exasol's scripts, over data files.

mod data_file;
mod files;
mod prompt;
mod runners;
mod shell;

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use udf_files::input::read_text;
use udf_files::output::OutputClosed;
use udf_files::tasks::{Interrupted, blocking, interruptible};
use udf_files::{OutputOptions, terminal};
use udf_sdk::serve::ListenArgs;

use crate::data_file::FileOptions;
use crate::runners::RunnerOptions;
use crate::shell::Shell;

const EXAMPLES: &str = r#"Examples:
  udf-sql -c "SELECT region, SUM(units) FROM 'sales.csv' GROUP BY region"
  udf-sql -c "CREATE RUST SET SCRIPT total(x INT) RETURNS BIGINT AS" \
          -c "SELECT region, total(units) FROM 'sales.csv' GROUP BY region"
  udf-sql -f scripts.sql -c "SELECT * FROM 'sales.csv'" -o sales.parquet
  udf-sql --language RUST=./my-runner -f report.sql

A statement ends at a semicolon, and a script at a line that holds only /."#;

/// Runs SQL with Exasol's script statements over Parquet and CSV files.
///
/// Without -c or -f it reads statements from a prompt, or from standard input.
#[derive(Parser)]
#[command(name = "udf-sql", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true)]
struct Args {
    /// Run these statements. -c and -f may be repeated, and run in their order
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Vec<String>,
    /// Run the statements of this file
    #[arg(short, long, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// The memory for sorts, joins and groups. Past it they spill to disk, or fail
    #[arg(long, value_name = "MIB", default_value = "2048", value_parser = clap::value_parser!(u32).range(1..))]
    memory_limit: u32,
    /// Into how many parts a query is split, each with its own runners [default: one for each core]
    #[arg(long, value_name = "N")]
    partitions: Option<NonZeroUsize>,
    #[command(flatten)]
    runners: RunnerOptions,
    #[command(flatten)]
    files: FileOptions,
    #[command(flatten)]
    output: OutputOptions,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(Subcommand)]
enum Role {
    /// Serve the example scripts
    #[command(hide = true)]
    Serve(ListenArgs),
}

/// Statements, and the name of their file if they have one.
type Source = (String, Option<String>);

/// Reads every file first, so that nothing runs if one is missing.
fn sources(commands: Vec<String>, files: Vec<PathBuf>, given: &ArgMatches) -> Result<Vec<Source>> {
    let positions = |option| given.indices_of(option).into_iter().flatten();
    let mut sources: Vec<_> =
        positions("command").zip(commands).map(|(at, it)| (at, (it, None))).collect();
    for (at, path) in positions("file").zip(files) {
        let name = path.display().to_string();
        sources.push((at, (read_text(&path).context(name.clone())?, Some(name))));
    }
    sources.sort_by_key(|(at, _)| *at);
    Ok(sources.into_iter().map(|(_, source)| source).collect())
}

fn execute(mut args: Args, given: &ArgMatches) -> Result<()> {
    if let Some(Role::Serve(listen)) = &args.role {
        return Ok(listen.serve(udf_examples::runner().server())?);
    }
    let (commands, mut files) = (std::mem::take(&mut args.command), std::mem::take(&mut args.file));
    let is_given = !commands.is_empty() || !files.is_empty();
    let mut shell = Shell::new(&args)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        if !is_given && io::stdin().is_terminal() {
            prompt::converse(&mut shell).await?;
            return shell.close().await;
        }
        let (given, files) = (given.clone(), std::mem::take(&mut files));
        let read = move || match is_given {
            true => sources(commands, files, &given),
            false => Ok(vec![(io::read_to_string(io::stdin())?, Some("standard input".into()))]),
        };
        interruptible(async {
            for (text, name) in blocking(read).await? {
                shell.run_all(&text, name.as_deref()).await?;
            }
            shell.close().await
        })
        .await
    });
    // Ending the tasks removes their spill files. A reader that is stuck is not waited for.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}

fn main() -> ExitCode {
    let given = Args::command().get_matches();
    let args = Args::from_arg_matches(&given).unwrap_or_else(|error| error.exit());
    match execute(args, &given) {
        Err(error) if !OutputClosed::is_cause_of(&error) => {
            terminal::say(&format!("{error:#}"));
            error.downcast_ref().map_or(ExitCode::FAILURE, Interrupted::exit_code)
        }
        _ => ExitCode::SUCCESS,
    }
}

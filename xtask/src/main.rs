//! Chores of this workspace.

mod codegen;
mod dependencies;
mod flatc;
mod simulate;
mod tool;
mod vgi;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use codegen::Part;
use flatc::Flatc;

/// Chores of this workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate the committed code from schema/ and json_schema/.
    Codegen {
        /// Write nothing, and fail if a file is out of date.
        #[arg(long)]
        check: bool,
        /// What to generate. Only `wire` needs flatc.
        #[arg(default_values = ["payloads", "calls", "vgi", "wire"])]
        parts: Vec<Part>,
    },
    /// Check that our FlatBuffers schema and another each conform to the other.
    Conform {
        /// The other schema.
        #[arg(value_name = "FILE.fbs")]
        file: PathBuf,
    },
    /// Check the rules of what each crate may depend on.
    Dependencies,
    /// Run two protocol cores against each other on virtual time, once for each seed.
    Simulate {
        /// How many seeds to run.
        #[arg(long, default_value_t = 1_000_000)]
        seeds: u32,
        /// The first seed.
        #[arg(long, default_value_t = 0)]
        from: u32,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let mut root =
        PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?);
    root.pop();
    match task {
        Task::Codegen { check, parts } => codegen::run(&root, &parts, check),
        Task::Dependencies => dependencies::check(&root),
        Task::Simulate { seeds, from } => simulate::run(&root, from.into(), seeds.into()),
        Task::Conform { file } => {
            Flatc::find(&root)?.conform(&file)?;
            println!("{} and {} conform to each other", flatc::SCHEMA, file.display());
            Ok(())
        }
    }
}

//! `udf run`: one thread reads and sorts, the main thread talks to the runners, and a third writes.

mod columns;
mod lookalikes;
mod pump;

use std::os::fd::AsFd;
use std::path::PathBuf;

use anyhow::Result;
use futures_util::future::try_join_all;
use udf_calls::calls::Cleanup;
use udf_files::input::{InputOptions, Source};
use udf_files::output::OutputOptions;
use udf_files::progress::Progress;
use udf_files::tasks::{blocking, handover};
use udf_job::{Interface, Runner, Wanted};
use udf_types::{Column, parse_columns};

use self::columns::ColumnOptions;
use self::lookalikes::note_lookalikes;
use self::pump::pump;
use crate::grants::GrantOptions;
use crate::runners::RunnerOptions;
use crate::timeout::{Timeout, within};

#[derive(Debug, clap::Args)]
pub(crate) struct RunArgs {
    /// The name of one of the runner's scripts, or a .sql file with a CREATE SCRIPT statement
    script: String,
    /// A CSV, TSV, JSON Lines, Parquet or Arrow file [default: standard input]
    input: Option<PathBuf>,
    /// The output of a script that declares EMITS (...) [default: what the script answers]
    #[arg(long, value_name = "'COL TYPE, ...'", value_parser = parse_columns)]
    emits: Option<::std::vec::Vec<Column>>,
    /// Spread the rows or groups over this many runners [default: 1, or one for each --connect]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    /// The memory for sorting; rows that take over a third of it go to TMPDIR
    #[arg(long, value_name = "MIB", default_value_t = 192, value_parser = clap::value_parser!(u32).range(1..))]
    sort_memory: u32,
    /// Fail, and kill a started runner, if the whole run takes longer than this [default: no limit]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<Timeout>,
    #[command(flatten)]
    columns: ColumnOptions,
    #[command(flatten)]
    reading: InputOptions,
    #[command(flatten)]
    writing: OutputOptions,
    #[command(flatten)]
    runner: RunnerOptions,
    #[command(flatten)]
    grants: GrantOptions,
}

pub(crate) async fn run(args: RunArgs) -> Result<()> {
    let (progress, timeout) = (Progress::default(), args.timeout);
    tokio::select! {
        outcome = within(timeout, run_counting(args, &progress)) => outcome,
        never = progress.show() => match never {},
    }
}

async fn run_counting(args: RunArgs, progress: &Progress) -> Result<()> {
    let path = args.input.filter(|path| path.as_os_str() != "-");
    let input_file = match &path {
        Some(path) => path.metadata(),
        None => std::fs::File::from(std::io::stdin().as_fd().try_clone_to_owned()?).metadata(),
    };
    let (destination, sink) = args.writing.open(input_file.ok().as_ref()).await?;
    let grants = blocking(|| args.grants.load()).await?;
    let wanted = blocking(|| Wanted::read(args.script)).await?;
    let workers = args.workers.map(usize::from);
    let runners = args.runner.start_all(wanted.language(), workers, &grants).await?;
    let script = wanted.find(&runners[0]).await?;
    script.signature()?;

    let (expected, counts) = (args.columns.names(), progress.clone());
    let source =
        blocking(move || Source::open(path.as_deref(), args.reading, &expected, counts)).await?;
    let plan = args.columns.plan(&script, &source)?;
    let results =
        script.results(&plan.parameters, args.emits, &runners[0], Interface::CommandLine).await?;
    let metadata =
        script.run_metadata().input(plan.parameters.clone()).output(results.clone()).build();
    let columns = plan.leading().map(|wanted| &wanted.column).chain(&results).cloned().collect();

    let without_input = plan.output_without_input(&results);
    let (time_zone, memory) = (args.writing.time_zone, (args.sort_memory as usize) << 20);
    let (outbox, pieces) = handover();
    let reading = blocking(move || {
        let is_untyped = source.is_untyped();
        let batches = source.read(plan.selections.clone(), time_zone)?;
        let pieces = plan.pieces(batches, memory)?;
        outbox.blocking_send_all(if is_untyped { note_lookalikes(pieces) } else { pieces })
    });
    let (rows, writing) = sink.start(columns, progress.rows_written.clone());
    let calling = async {
        let has_input = pump(&runners, &metadata, pieces, &rows, &progress.rows_sent).await?;
        if let Some(nulls) = without_input.filter(|_| !has_input) {
            rows.send(nulls).await;
        }
        try_join_all(runners.iter().map(|runner| runner.invoke_if_known(Cleanup))).await?;
        rows.finish().await;
        Ok(())
    };
    tokio::try_join!(reading, calling, writing)?;
    try_join_all(runners.into_iter().map(Runner::stop)).await?;
    destination.commit()
}

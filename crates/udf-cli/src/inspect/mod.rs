//! `udf inspect`: shows the frames of a connection.

mod capture;
mod describe;
mod event;
mod relay;
mod report;
mod secrets;

use std::path::PathBuf;

use anyhow::{Context, Result};
use udf_calls::transport::Address;

use self::report::{Report, ReportOptions};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["file", "listen"]))]
pub(crate) struct InspectArgs {
    /// A file that --capture has written
    #[arg(value_name = "CAPTURE")]
    file: Option<PathBuf>,
    /// Relay the DBs that connect here, such as unix:relay.sock
    #[arg(long, value_name = "ADDR", requires = "connect")]
    listen: Option<Address>,
    /// The runner to relay them to
    #[arg(long, value_name = "ADDR", requires = "listen")]
    connect: Option<Address>,
    /// Stop when the first connection has ended
    #[arg(long, requires = "listen")]
    once: bool,
    #[command(flatten)]
    report: ReportOptions,
}

pub(crate) async fn inspect(args: InspectArgs) -> Result<()> {
    if let (Some(listen), Some(runner)) = (&args.listen, &args.connect) {
        let relay = relay::Relay::bind(listen, runner)?;
        return relay.run(Report::open(&args.report)?, args.once).await;
    }
    let path = args.file.context("give a capture, or --listen and --connect")?;
    let unreadable = || format!("cannot read {}", path.display());
    let mut capture = capture::Reader::open(&path).await.with_context(unreadable)?;
    let report = Report::open(&args.report)?;
    while let Some(event) = capture.next().await.with_context(unreadable)? {
        report.add(event).await?;
    }
    Ok(())
}

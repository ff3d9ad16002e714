//! `udf completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use udf_files::output::print;

#[derive(Debug, clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub(crate) async fn completions(args: CompletionsArgs) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Command::command(), "udf", &mut script);
    print(String::from_utf8(script)?).await
}

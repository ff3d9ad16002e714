//! `udf call`: the calls that take no rows.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use udf_calls::calls::{
    Cleanup, DefaultOutputColumns, ExecuteScript, GenerateSqlForExportSpec,
    GenerateSqlForImportSpec, VirtualSchemaAdapter,
};
use udf_calls::{CallExt, Metadata};
use udf_files::output::{OutputOptions, Sink, print};
use udf_files::progress::Counter;
use udf_files::tasks::blocking;
use udf_job::{Interface, Runner, Wanted, read_text};
use udf_payloads::{
    ConnectionInformation, ExportSpecification, ImportSpecification, Parameter, ScriptArguments,
};
use udf_types::{Column, TextFormat, parse_columns};

use crate::grants::{GrantOptions, Grants};
use crate::runners::RunnerOptions;
use crate::timeout::{Timeout, within};

#[derive(Debug, clap::Args)]
pub(crate) struct CallArgs {
    /// Fail if the call takes longer than this [default: no limit]
    #[arg(long, value_name = "SECONDS", global = true)]
    timeout: Option<Timeout>,
    #[command(subcommand)]
    call: Call,
}

#[derive(Debug, clap::Subcommand)]
#[command(
    rename_all = "snake_case",
    subcommand_value_name = "CALL",
    subcommand_help_heading = "Calls"
)]
enum Call {
    /// Print what a script with dynamic output emits
    #[command(alias = "default-output-columns")]
    DefaultOutputColumns {
        /// The input of a script that declares it as (...)
        #[arg(long, value_name = "'COL TYPE, ...'", value_parser = parse_columns)]
        types: Option<::std::vec::Vec<Column>>,
        #[command(flatten)]
        target: Target,
    },
    /// Print an adapter script's answer to a request
    #[command(alias = "virtual-schema-adapter")]
    VirtualSchemaAdapter {
        #[command(flatten)]
        target: Target,
        /// The file with the request [default: standard input]
        #[arg(help_heading = None)]
        request: Option<PathBuf>,
    },
    /// Print the SQL for an IMPORT FROM SCRIPT
    #[command(alias = "generate-sql-for-import-spec")]
    GenerateSqlForImportSpec {
        /// The IMPORT is a subselect with these columns
        #[arg(long, value_name = "'COL TYPE, ...'", value_parser = parse_columns)]
        subselect: Option<::std::vec::Vec<Column>>,
        #[command(flatten)]
        transfer: Transfer,
    },
    /// Print the SQL for an EXPORT INTO SCRIPT
    #[command(alias = "generate-sql-for-export-spec")]
    GenerateSqlForExportSpec {
        #[command(flatten)]
        clauses: ExportClauses,
        #[command(flatten)]
        transfer: Transfer,
    },
    /// Run a script once, and write the table that it returns
    #[command(alias = "execute-script")]
    ExecuteScript {
        #[command(flatten)]
        parameters: Parameters,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        writing: OutputOptions,
    },
    /// Have a runner release what its scripts keep between calls
    Cleanup(RunnerOptions),
}

#[derive(Debug, clap::Args)]
struct Target {
    /// The name of one of the runner's scripts, or a .sql file with a CREATE SCRIPT statement
    script: String,
    #[command(flatten)]
    runner: RunnerOptions,
    #[command(flatten)]
    grants: GrantOptions,
}

#[derive(Debug, clap::Args)]
struct Parameters {
    /// A parameter of the script. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_parameter)]
    param: Vec<Parameter>,
}

fn parse_parameter(text: &str) -> Result<Parameter> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok(Parameter::new(key, value))
}

/// What IMPORT and EXPORT have in common.
#[derive(Debug, clap::Args)]
struct Transfer {
    #[command(flatten)]
    parameters: Parameters,
    /// AT NAME: the name of a connection
    #[arg(long, value_name = "NAME")]
    at: Option<String>,
    /// AT 'address' USER ...: the details of a connection that is allowed
    #[arg(long, value_name = "NAME", conflicts_with = "at")]
    at_details_of: Option<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(Debug, clap::Args)]
struct ExportClauses {
    /// The names of the exported columns
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// The EXPORT has TRUNCATE
    #[arg(long)]
    truncate: bool,
    /// The EXPORT has REPLACE
    #[arg(long)]
    replace: bool,
    /// The statement in the EXPORT's CREATED BY
    #[arg(long, value_name = "SQL")]
    created_by: Option<String>,
}

pub(crate) async fn call(args: CallArgs) -> Result<()> {
    within(args.timeout, make(args.call)).await
}

async fn make(call: Call) -> Result<()> {
    match call {
        Call::DefaultOutputColumns { types, target } => {
            let callee = target.open(types).await?;
            callee.print(|metadata| DefaultOutputColumns { metadata }).await
        }
        Call::VirtualSchemaAdapter { target, request } => {
            let virtual_schema_request = blocking(|| read_request(request)).await?;
            let callee = target.open(None).await?;
            callee.print(|metadata| VirtualSchemaAdapter { metadata, virtual_schema_request }).await
        }
        Call::GenerateSqlForImportSpec { subselect, transfer } => {
            let callee = transfer.target.open(None).await?;
            let import_specification = ImportSpecification {
                connection_information: callee.details_of(transfer.at_details_of)?,
                connection_name: transfer.at,
                parameters: transfer.parameters.param,
                ..ImportSpecification::for_subselect(subselect.as_deref())
            };
            callee
                .print(|metadata| GenerateSqlForImportSpec { metadata, import_specification })
                .await
        }
        Call::GenerateSqlForExportSpec { clauses, transfer } => {
            let callee = transfer.target.open(None).await?;
            let export_specification = ExportSpecification {
                connection_information: callee.details_of(transfer.at_details_of)?,
                connection_name: transfer.at,
                parameters: transfer.parameters.param,
                source_column_names: clauses.columns,
                created_by: clauses.created_by,
                ..ExportSpecification::new(clauses.truncate, clauses.replace)
            };
            callee
                .print(|metadata| GenerateSqlForExportSpec { metadata, export_specification })
                .await
        }
        Call::ExecuteScript { parameters, target, writing } => {
            let (destination, sink) = writing.open(None).await?;
            let callee = target.open(None).await?;
            let has_table = callee.execute(parameters.param, sink).await?;
            ensure!(
                has_table || !destination.is_new_file(),
                "the script ran, but returned no table"
            );
            destination.commit()
        }
        Call::Cleanup(options) => {
            for runner in options.start_all(None, None, &Grants::default()).await? {
                runner.invoke(Cleanup).await?;
                runner.stop().await?;
            }
            Ok(())
        }
    }
}

fn read_request(path: Option<PathBuf>) -> Result<String> {
    let path = path.filter(|path| path.as_os_str() != "-");
    ensure!(path.is_some() || !io::stdin().is_terminal(), "name the request's file, or pipe it in");
    let path = path.unwrap_or("/dev/stdin".into());
    read_text(&path).with_context(|| path.display().to_string())
}

impl Target {
    /// `types` is the input of a script that does not declare its own.
    async fn open(self, types: Option<Vec<Column>>) -> Result<Callee> {
        let grants = blocking(|| self.grants.load()).await?;
        let wanted = blocking(|| Wanted::read(self.script)).await?;
        let runner = self.runner.start_one(wanted.language(), &grants).await?;
        let script = wanted.find_or_assume(&runner).await?;
        let metadata = script.single_call_metadata(types.as_deref(), Interface::CommandLine)?;
        Ok(Callee { runner, grants, metadata })
    }
}

/// A script, ready for one call.
struct Callee {
    runner: Runner,
    grants: Grants,
    metadata: Metadata,
}

impl Callee {
    fn details_of(&self, connection: Option<String>) -> Result<Option<ConnectionInformation>> {
        connection.map(|name| self.grants.connection(&name)).transpose()
    }

    async fn print<C>(self, call: impl FnOnce(Metadata) -> C) -> Result<()>
    where
        C: udf_calls::TypedCall<Reply = String>,
    {
        let reply = self.runner.invoke(call(self.metadata)).await?;
        self.runner.stop().await?;
        print(format!("{}\n", reply.trim_suffix('\n'))).await
    }

    /// Returns whether there was a table.
    async fn execute(self, parameters: Vec<Parameter>, sink: Sink) -> Result<bool> {
        let Self { runner, metadata, .. } = self;
        let script_arguments = ScriptArguments { parameters, ..ScriptArguments::new() };
        let mut table = runner.client.fetch(ExecuteScript { metadata, script_arguments });
        let schema = runner.explained(table.schema().await).await?;
        let fields = schema.iter().flat_map(|schema| schema.fields());
        let columns =
            fields.map(|field| Column::for_field(field)).collect::<Result<Vec<_>, _>>()?;
        if columns.is_empty() {
            runner.explained(table.reply().await).await?;
        } else {
            let (rows, writing) = sink.start(columns.clone(), Counter::default());
            let fetching = async {
                while let Some(batch) = runner.explained(table.try_next().await).await? {
                    let arrays = columns.iter().zip(batch.columns());
                    let arrays =
                        arrays.map(|(column, array)| column.convert(array, &TextFormat::default()));
                    rows.send(arrays.collect::<Result<_, _>>()?).await;
                }
                runner.explained(table.reply().await).await?;
                rows.finish().await;
                Ok(())
            };
            tokio::try_join!(fetching, writing)?;
        }
        runner.stop().await?;
        Ok(!columns.is_empty())
    }
}

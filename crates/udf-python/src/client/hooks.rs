//! The calls that take no rows and answer with text.

use anyhow::Result;
use pyo3::prelude::*;
use udf_calls::Metadata;
use udf_calls::calls::{
    DefaultOutputColumns, GenerateSqlForExportSpec, GenerateSqlForImportSpec, VirtualSchemaAdapter,
};
use udf_calls::payloads::{ExportSpecification, ImportSpecification, Parameter};
use udf_job::Runner;

use super::grants::Connection;
use super::script::columns;

/// Python's classes of the same names, each known by its attributes.
#[derive(FromPyObject)]
pub(super) enum Hook {
    OutputColumns {
        types: Option<String>,
    },
    Adapter {
        request: String,
    },
    Import {
        subselect: Option<String>,
        transfer: Transfer,
    },
    Export {
        columns: Vec<String>,
        truncate: bool,
        replace: bool,
        created_by: Option<String>,
        transfer: Transfer,
    },
}

#[derive(FromPyObject)]
pub(super) struct Transfer {
    parameters: Vec<(String, String)>,
    connection_name: Option<String>,
    connection: Option<Connection>,
}

pub(super) fn parameters(pairs: Vec<(String, String)>) -> Vec<Parameter> {
    pairs.into_iter().map(|(key, value)| Parameter::new(key, value)).collect()
}

impl Hook {
    /// The input of a script that does not declare its own.
    pub(super) fn types(&self) -> Option<&str> {
        match self {
            Self::OutputColumns { types } => types.as_deref(),
            _ => None,
        }
    }

    pub(super) async fn call(self, runner: &Runner, metadata: Metadata) -> Result<String> {
        match self {
            Self::OutputColumns { .. } => runner.invoke(DefaultOutputColumns { metadata }).await,
            Self::Adapter { request } => {
                runner
                    .invoke(VirtualSchemaAdapter { metadata, virtual_schema_request: request })
                    .await
            }
            Self::Import { subselect, transfer } => {
                let subselect = columns("subselect=", subselect.as_deref())?;
                let import_specification = ImportSpecification {
                    connection_information: transfer.connection.map(Into::into),
                    connection_name: transfer.connection_name,
                    parameters: parameters(transfer.parameters),
                    ..ImportSpecification::for_subselect(subselect.as_deref())
                };
                runner.invoke(GenerateSqlForImportSpec { metadata, import_specification }).await
            }
            Self::Export { columns, truncate, replace, created_by, transfer } => {
                let export_specification = ExportSpecification {
                    connection_information: transfer.connection.map(Into::into),
                    connection_name: transfer.connection_name,
                    parameters: parameters(transfer.parameters),
                    source_column_names: columns,
                    created_by,
                    ..ExportSpecification::new(truncate, replace)
                };
                runner.invoke(GenerateSqlForExportSpec { metadata, export_specification }).await
            }
        }
    }
}

//! Finds a script's declaration, at the runner or in a file.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use udf_calls::Metadata;
use udf_calls::calls::{DefaultOutputColumns, Describe};
use udf_payloads::{CallMetadata, ScriptDescription};
use udf_types::{Column, CreateScript, Identifier, Shape, Signature, parse_columns};

use crate::names::Name;
use crate::runners::Runner;
use crate::tasks::blocking;
use crate::terminal::{listed, quoted};

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Script {
    pub name: String,
    schema: Option<String>,
    source: String,
    /// An adapter script has none.
    pub signature: Option<Signature>,
}

impl Script {
    /// Takes the name of a script that the runner describes, or the path of a `.sql` file.
    pub(crate) async fn find(name_or_path: &str, runner: &Runner) -> Result<Self> {
        let path = Path::new(name_or_path).to_owned();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql")) {
            let statements = blocking(move || read_statements(&path)).await?;
            let [statement] = &statements[..] else {
                bail!("{name_or_path} creates {} scripts; it needs exactly one", statements.len());
            };
            return Ok(statement.into());
        }
        let scripts = describe(runner).await?;
        let names: Vec<_> = scripts.iter().map(|script| script.name.as_str()).collect();
        let wanted: Name = name_or_path.parse()?;
        ensure!(
            names.iter().any(|name| wanted.matches(name)),
            "the runner has no script {}; it has {}",
            quoted(name_or_path),
            listed(&names)
        );
        let script = &scripts[wanted.find(&names)?];
        let signature = Some(Signature::try_from(script)?);
        Ok(Self { name: script.name.clone(), schema: None, source: String::new(), signature })
    }

    pub(crate) fn metadata(&self, input: &[Column], output: &[Column]) -> Metadata {
        let shape = self.signature.as_ref().map_or(Shape::SCALAR_RETURNS, |it| it.shape);
        let call = CallMetadata {
            database_name: "udf".into(),
            database_version: env!("CARGO_PKG_VERSION").into(),
            script_schema: self.schema.clone().unwrap_or_default(),
            node_count: 1,
            ..CallMetadata::default()
        };
        Metadata::builder(&self.name, shape)
            .source(&self.source)
            .input(input.to_vec())
            .output(output.to_vec())
            .call_metadata(call)
            .build()
    }

    /// Asks a script with dynamic output what it emits for this input.
    pub(crate) async fn default_output(
        &self,
        input: &[Column],
        runner: &Runner,
    ) -> Result<Vec<Column>> {
        let metadata = self.metadata(input, &[]);
        let columns = runner.invoke(DefaultOutputColumns { metadata }).await?;
        parse_columns(&columns).with_context(|| format!("it answered {}", quoted(&columns)))
    }
}

impl From<&CreateScript> for Script {
    fn from(statement: &CreateScript) -> Self {
        Self {
            name: statement.name.as_str().into(),
            schema: statement.schema.as_ref().map(|schema| Identifier::normalized(schema).into()),
            source: statement.body().into(),
            signature: statement.signature().cloned(),
        }
    }
}

pub(crate) async fn describe(runner: &Runner) -> Result<Vec<ScriptDescription>> {
    ensure!(
        runner.client.has_extension("describe"),
        "the runner does not describe its scripts; run one from a .sql file with its CREATE SCRIPT"
    );
    Ok(runner.invoke(Describe).await?.scripts)
}

pub(crate) fn read_statements(path: &Path) -> Result<Vec<CreateScript>> {
    let read = || Ok(CreateScript::parse_all(&read_text(path)?)?);
    read().map_err(|error: anyhow::Error| error.context(path.display().to_string()))
}

/// Reads a small file in UTF-8, or in what its byte-order mark says.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over {} MiB", MAX_FILE_BYTES >> 20);
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not {}", encoding.name());
    Ok(text.into_owned())
}

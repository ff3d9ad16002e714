//! Finds a script's declaration, at the runner or in a file.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use udf_calls::calls::{DefaultOutputColumns, Describe};
use udf_calls::payloads::{CallMetadata, ScriptDescription};
use udf_calls::{Metadata, MetadataBuilder};
use udf_types::{
    Column, Columns, CreateScript, Identifier, OutputKind, Shape, Signature, parse_columns,
};

use crate::words::{listed, quoted};
use crate::{Interface, Name, Names, Runner};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// What the user says of a script. It is known before the runner starts, since a language picks the runner.
pub enum Wanted {
    /// One of the runner's own scripts.
    Named(String),
    /// A script with its source.
    Declared(Box<CreateScript>),
}

impl Wanted {
    /// Takes the name of one of the runner's scripts, or reads the path of a `.sql` file.
    pub fn read(name_or_path: String) -> Result<Self> {
        match is_sql_file(&name_or_path) {
            true => Self::only(read_statements(name_or_path.as_ref())?, &name_or_path),
            false => Ok(Self::Named(name_or_path)),
        }
    }

    /// The one statement that `origin` has to hold.
    pub fn only(statements: Vec<CreateScript>, origin: &str) -> Result<Self> {
        match <[_; 1]>::try_from(statements) {
            Ok([statement]) => Ok(Self::Declared(statement.into())),
            Err(all) => bail!("{origin} creates {} scripts; it needs exactly one", all.len()),
        }
    }

    /// The language of a declared script.
    pub fn language(&self) -> Option<&str> {
        match self {
            Self::Named(_) => None,
            Self::Declared(statement) => Some(statement.language.as_str()),
        }
    }

    /// Asks the runner about a name.
    pub async fn find(&self, runner: &Runner) -> Result<Script> {
        let name = match self {
            Self::Named(name) => name,
            Self::Declared(statement) => return Ok(statement.as_ref().into()),
        };
        let scripts = runner.describe().await?;
        Script::among(name, &scripts)?.with_context(|| {
            let names = listed(scripts.iter().map(|script| &script.name));
            format!("the runner has no script {}; it has {names}", quoted(name))
        })
    }

    /// Like [`Self::find`], but also takes a name that is not described, as a script that takes no rows is not.
    pub async fn find_or_assume(&self, runner: &Runner) -> Result<Script> {
        let Self::Named(name) = self else { return self.find(runner).await };
        let scripts =
            runner.invoke_if_known(Describe).await?.map_or(Vec::new(), |list| list.scripts);
        Ok(Script::among(name, &scripts)?.unwrap_or(Script::named(name, None)))
    }
}

/// A script, as far as the DB has to know it.
#[derive(Clone, Debug)]
pub struct Script {
    /// Its name, without a schema.
    pub name: String,
    /// Its calls' database and session.
    pub call: CallMetadata,
    /// What the runner says of a script of its own.
    pub description: Option<ScriptDescription>,
    source: String,
    /// An adapter script has none.
    signature: Option<Signature>,
}

impl Script {
    fn named(name: &str, signature: Option<Signature>) -> Self {
        let call = CallMetadata {
            database_name: "udf".into(),
            database_version: env!("CARGO_PKG_VERSION").into(),
            node_count: 1,
            ..CallMetadata::default()
        };
        Self { name: name.into(), call, description: None, source: String::new(), signature }
    }

    fn among(name: &str, scripts: &[ScriptDescription]) -> Result<Option<Self>> {
        let names: Vec<_> = scripts.iter().map(|script| script.name.as_str()).collect();
        let (names, wanted) = (Names::new(&names), name.parse::<Name>()?);
        if !names.has(&wanted) {
            return Ok(None);
        }
        let script = &scripts[names.find(&wanted)?];
        let named = Self::named(&script.name, Some(script.try_into()?));
        Ok(Some(Self { description: Some(script.clone()), ..named }))
    }

    /// Its columns and its shape, unless it takes no rows.
    pub fn signature(&self) -> Result<&Signature> {
        self.signature.as_ref().context("an adapter script takes no rows")
    }

    /// Dynamic input as the script knows it. One with source is Exasol's, whose columns are named "0", "1" and so on.
    pub(crate) fn dynamic_input(&self, mut columns: Vec<Column>) -> Vec<Column> {
        if !self.source.trim().is_empty() {
            for (position, column) in columns.iter_mut().enumerate() {
                column.name = position.to_string();
            }
        }
        columns
    }

    /// The metadata of a `Run`, which still lacks its columns.
    pub fn run_metadata(&self) -> MetadataBuilder {
        self.metadata(self.call.clone())
    }

    /// The metadata of a call without rows. `types` is the input of a script that does not declare its own.
    pub fn single_call_metadata(
        &self,
        types: Option<&[Column]>,
        interface: Interface,
    ) -> Result<Metadata> {
        let signature = self.signature.as_ref();
        let input = signature.and_then(|signature| signature.input.fixed());
        let output = signature.and_then(|signature| signature.output.fixed());
        let option = interface.option("types");
        ensure!(input.is_none() || types.is_none(), "{option} is for a script with dynamic input");
        let types = self.dynamic_input(types.unwrap_or_default().to_vec());
        Ok(self.single_call(input.unwrap_or(&types), output.unwrap_or_default()))
    }

    fn single_call(&self, input: &[Column], output: &[Column]) -> Metadata {
        let call = CallMetadata { single_call_mode: true, ..self.call.clone() };
        self.metadata(call).input(input.to_vec()).output(output.to_vec()).build()
    }

    fn metadata(&self, call: CallMetadata) -> MetadataBuilder {
        let shape = self.signature.as_ref().map_or(Shape::SCALAR_EMITS, |it| it.shape);
        Metadata::builder(&self.name, shape).source(&self.source).call_metadata(call)
    }

    /// The script's own output columns for this input: as it declares them, as in `emits`, or as it answers.
    pub async fn results(
        &self,
        input: &[Column],
        emits: Option<Vec<Column>>,
        runner: &Runner,
        interface: Interface,
    ) -> Result<Vec<Column>> {
        let (name, option) = (quoted(&self.name), interface.option("emits"));
        let signature = self.signature()?;
        match (&signature.output, emits) {
            (Columns::Dynamic, Some(columns)) => Ok(columns),
            (Columns::Dynamic, None) => (self.default_output(input, runner).await)
                .with_context(|| format!("give {option}, as {name} does not say what it emits")),
            (Columns::Fixed(columns), emits) => {
                ensure!(
                    emits.is_none(),
                    "{option} is for dynamic output, and {name} declares its own"
                );
                Ok(match signature.shape.output {
                    OutputKind::Returns => vec![Column::new(&self.name, columns[0].sql_type)],
                    OutputKind::Emits => columns.clone(),
                })
            }
        }
    }

    async fn default_output(&self, input: &[Column], runner: &Runner) -> Result<Vec<Column>> {
        let metadata = self.single_call(input, &[]);
        let columns = runner.invoke(DefaultOutputColumns { metadata }).await?;
        parse_columns(&columns).with_context(|| format!("it answered {}", quoted(&columns)))
    }
}

impl From<&CreateScript> for Script {
    fn from(statement: &CreateScript) -> Self {
        let mut script = Self::named(statement.name.as_str(), statement.signature().cloned());
        script.source = statement.body().into();
        if let Some(schema) = &statement.schema {
            script.call.script_schema = Identifier::normalized(schema).into();
        }
        script
    }
}

/// Whether a script's name is the path of a file instead.
fn is_sql_file(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
}

/// The `CREATE SCRIPT` statements in a file.
pub fn read_statements(path: &Path) -> Result<Vec<CreateScript>> {
    let read = || Ok(CreateScript::parse_all(&read_text(path)?)?);
    read().map_err(|error: anyhow::Error| error.context(path.display().to_string()))
}

/// Reads a small file in UTF-8, or in what its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over {} MiB", MAX_FILE_BYTES >> 20);
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not {}", encoding.name());
    Ok(text.into_owned())
}

//! The script that a call concerns, with its columns and its surroundings.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use udf_payloads::{CallMetadata, ColumnMetadata, PayloadBody};
use udf_session::{MetadataKey, MetadataTexts};
use udf_types::{Column, OutputKind, Shape, SqlType};

use crate::declared::Declared;
use crate::named_payloads::{invalid, missing, parse};
use crate::{Config, Error, ErrorCode};

/// A script's name, source, shape and columns, as a DB declares them for a call.
///
/// Clones are cheap, and a connection sends the same value only once, so keep one for calls
/// that repeat.
#[derive(Clone)]
pub struct Metadata(Arc<Parts>);

struct Parts {
    texts: MetadataTexts,
    script_name: Arc<str>,
    script_source: Arc<str>,
    call: CallMetadata,
    columns: ColumnMetadata,
    input: Declared,
    output: Declared,
    /// Its share of a connection's allowance, if it was parsed from a peer's texts.
    _room: Option<OwnedSemaphorePermit>,
}

/// Collects the parts of a [`Metadata`].
#[derive(Clone)]
#[must_use]
pub struct MetadataBuilder {
    script_name: String,
    script_source: String,
    shape: Shape,
    call: CallMetadata,
    input: Side,
    output: Side,
}

#[derive(Clone, Default)]
struct Side {
    columns: Vec<Column>,
    large: Vec<usize>,
}

impl Metadata {
    /// The column property that marks a handle of a large value.
    pub const LARGE_VALUE_PROPERTY: &str = "large_value";

    /// The type of a column whose cells are handles of large values.
    pub fn large_value_type() -> SqlType {
        SqlType::hashtype(16).expect("16 bytes is a valid size")
    }

    /// Starts with no source and no columns, on a database of one node.
    pub fn builder(script_name: impl Into<String>, shape: Shape) -> MetadataBuilder {
        MetadataBuilder {
            script_name: script_name.into(),
            script_source: String::new(),
            shape,
            call: CallMetadata { node_count: 1, ..CallMetadata::default() },
            input: Side::default(),
            output: Side::default(),
        }
    }

    /// The script's name. Names match as SQL identifiers do.
    pub fn script_name(&self) -> &str {
        &self.0.script_name
    }

    /// The script's source, which is empty for a script that is compiled into its runner.
    pub fn script_source(&self) -> &str {
        &self.0.script_source
    }

    /// SCALAR or SET, and RETURNS or EMITS.
    pub fn shape(&self) -> Shape {
        let CallMetadata { input_iter_type, output_iter_type, .. } = self.0.call;
        Shape { input: input_iter_type.into(), output: output_iter_type.into() }
    }

    /// The arguments.
    pub fn input(&self) -> &[Column] {
        self.0.input.columns()
    }

    /// The results.
    pub fn output(&self) -> &[Column] {
        self.0.output.columns()
    }

    /// The Arrow schema of the arguments.
    pub fn input_schema(&self) -> &SchemaRef {
        self.0.input.schema()
    }

    /// The Arrow schema of the results.
    pub fn output_schema(&self) -> &SchemaRef {
        self.0.output.schema()
    }

    /// Whether the cells of an argument are handles for `read_value`.
    pub fn is_large_input(&self, index: usize) -> bool {
        self.0.columns.input_columns.get(index).is_some_and(is_large)
    }

    /// Whether the cells of a result are handles from `write_value`.
    pub fn is_large_output(&self, index: usize) -> bool {
        self.0.columns.output_columns.get(index).is_some_and(is_large)
    }

    /// The database, session and statement.
    pub fn call_metadata(&self) -> &CallMetadata {
        &self.0.call
    }

    /// The columns as they travel, with any properties that this crate does not know.
    pub fn column_metadata(&self) -> &ColumnMetadata {
        &self.0.columns
    }

    /// Whether both are clones of one value, so that what was prepared for one holds for the other.
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn texts(&self) -> &MetadataTexts {
        &self.0.texts
    }

    pub(crate) fn declared_input(&self) -> &Declared {
        &self.0.input
    }

    pub(crate) fn declared_output(&self) -> &Declared {
        &self.0.output
    }

    /// Function calls may leave the columns open, so only a `Run` checks this.
    pub(crate) fn check_runnable(&self) -> Result<(), Error> {
        let count = self.output().len();
        if self.shape().output == OutputKind::Returns && count != 1 {
            return Err(invalid(format_args!(
                "RETURNS has one output column, but {count} are declared"
            )));
        }
        Ok(())
    }
}

fn is_large(column: &udf_payloads::Column) -> bool {
    column.extra.get(Metadata::LARGE_VALUE_PROPERTY).is_some_and(|value| *value == true)
}

/// Leaves out the source, which may hold secrets.
impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metadata")
            .field("script_name", &self.script_name())
            .field("shape", &self.shape())
            .field("input", &self.input())
            .field("output", &self.output())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for MetadataBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MetadataBuilder").field(&self.clone().build()).finish()
    }
}

impl MetadataBuilder {
    /// Sets the script's source.
    pub fn source(self, source: impl Into<String>) -> Self {
        Self { script_source: source.into(), ..self }
    }

    /// Adds arguments.
    pub fn input(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        self.input.columns.extend(columns);
        self
    }

    /// Adds results.
    pub fn output(mut self, columns: impl IntoIterator<Item = Column>) -> Self {
        self.output.columns.extend(columns);
        self
    }

    /// Adds an argument whose cells are handles for `read_value`.
    pub fn large_input(mut self, name: impl Into<String>) -> Self {
        self.input.push_large(name.into());
        self
    }

    /// Adds a result whose cells are handles from `write_value`.
    pub fn large_output(mut self, name: impl Into<String>) -> Self {
        self.output.push_large(name.into());
        self
    }

    /// Describes the database, session and statement. The iteration types follow from the shape.
    pub fn call_metadata(self, call: CallMetadata) -> Self {
        Self { call, ..self }
    }

    /// Writes the payloads, once for all calls.
    pub fn build(self) -> Metadata {
        let Self { script_name, script_source, shape, mut call, input, output } = self;
        (call.input_iter_type, call.output_iter_type) = (shape.input.into(), shape.output.into());
        let columns = ColumnMetadata::new(input.to_payloads(), output.to_payloads());
        let (script_name, script_source) =
            (Arc::<str>::from(script_name), Arc::<str>::from(script_source));
        let texts = MetadataTexts::default()
            .with(MetadataKey::ScriptName, script_name.clone())
            .with(MetadataKey::ScriptSource, script_source.clone())
            .with(MetadataKey::Call, call.to_text())
            .with(MetadataKey::Columns, columns.to_text());
        let (input, output) =
            (Declared::new("input", input.columns), Declared::new("output", output.columns));
        Metadata(Arc::new(Parts {
            texts,
            script_name,
            script_source,
            call,
            columns,
            input,
            output,
            _room: None,
        }))
    }
}

impl Side {
    fn push_large(&mut self, name: String) {
        self.large.push(self.columns.len());
        self.columns.push(Column::new(name, Metadata::large_value_type()));
    }

    fn to_payloads(&self) -> Vec<udf_payloads::Column> {
        let mut columns: Vec<udf_payloads::Column> = self.columns.iter().map(Into::into).collect();
        for &index in &self.large {
            columns[index].extra.insert(Metadata::LARGE_VALUE_PROPERTY.to_owned(), true.into());
        }
        columns
    }
}

/// What the parsed metadata of one connection may take. A peer needs only a new script name to have
/// long texts parsed again, so the limit on their own bytes does not bound this.
#[derive(Clone)]
pub(crate) struct Allowance {
    max_columns: usize,
    max_bytes: u32,
    free_bytes: Arc<Semaphore>,
}

impl Allowance {
    const BYTES_PER_JSON_VALUE: usize = 128;

    pub(crate) fn new(config: &Config) -> Self {
        let max_bytes = config.max_payload_bytes.min(u32::MAX.into()) as u32;
        let free_bytes = Arc::new(Semaphore::new(max_bytes as usize));
        Self { max_columns: config.limits.columns, max_bytes, free_bytes }
    }

    fn reserve(&self, texts: &MetadataTexts) -> Result<OwnedSemaphorePermit, Error> {
        let json = [texts.get(MetadataKey::Call)?, texts.get(MetadataKey::Columns)?];
        let values =
            |text: &str| text.bytes().filter(|it| matches!(it, b',' | b'[' | b'{')).count();
        let size = |text: &Arc<str>| text.len() + values(text) * Self::BYTES_PER_JSON_VALUE;
        let bytes: usize = json.into_iter().flatten().map(size).sum();
        let take = |bytes| self.free_bytes.clone().try_acquire_many_owned(bytes).ok();
        u32::try_from(bytes).ok().and_then(take).ok_or_else(|| {
            let limit = self.max_bytes;
            let message = format_args!("the open calls' parsed metadata would pass {limit} bytes");
            Error::new(ErrorCode::LimitExceeded, message)
        })
    }
}

/// What a connection held when a call opened. Calls with the same texts share one, and its parse.
pub(crate) struct Snapshot {
    texts: MetadataTexts,
    allowance: Allowance,
    parsed: OnceLock<Result<Metadata, Error>>,
}

impl Snapshot {
    pub(crate) fn new(texts: MetadataTexts, allowance: Allowance) -> Self {
        Self { texts, allowance, parsed: OnceLock::new() }
    }

    pub(crate) fn texts(&self) -> &MetadataTexts {
        &self.texts
    }

    pub(crate) fn parsed(&self) -> Result<Metadata, Error> {
        if let Some(parsed) = self.parsed.get() {
            return parsed.clone();
        }
        // Room may come free, so its lack is not remembered.
        let room = self.allowance.reserve(&self.texts)?;
        self.parsed.get_or_init(|| self.parse(room)).clone()
    }

    fn parse(&self, room: OwnedSemaphorePermit) -> Result<Metadata, Error> {
        let required = |key: MetadataKey| self.texts.get(key)?.ok_or_else(|| missing(key.name()));
        let script_name = required(MetadataKey::ScriptName)?.clone();
        let script_source = self.texts.get(MetadataKey::ScriptSource)?.cloned().unwrap_or_default();
        let call = parse(MetadataKey::Call.name(), required(MetadataKey::Call)?)?;
        let columns: ColumnMetadata =
            parse(MetadataKey::Columns.name(), required(MetadataKey::Columns)?)?;
        let input = self.declare("input", &columns.input_columns)?;
        let output = self.declare("output", &columns.output_columns)?;
        let texts = self.texts.clone();
        Ok(Metadata(Arc::new(Parts {
            texts,
            script_name,
            script_source,
            call,
            columns,
            input,
            output,
            _room: Some(room),
        })))
    }

    fn declare(
        &self,
        side: &'static str,
        columns: &[udf_payloads::Column],
    ) -> Result<Declared, Error> {
        let (count, limit) = (columns.len(), self.allowance.max_columns);
        if count > limit {
            let message =
                format_args!("{count} {side} columns are declared, and the limit is {limit}");
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        let parse_column = |declared: &udf_payloads::Column| {
            let column = Column::try_from(declared).map_err(invalid)?;
            if is_large(declared) && column.sql_type != Metadata::large_value_type() {
                return Err(invalid(format_args!(
                    "{column} is marked {}, but is no HASHTYPE(16 BYTE)",
                    Metadata::LARGE_VALUE_PROPERTY
                )));
            }
            Ok(column)
        };
        Ok(Declared::new(side, columns.iter().map(parse_column).collect::<Result<_, _>>()?))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Snapshot").field(&self.parsed.get()).finish()
    }
}

//! A script with the columns of one call.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::{Schema, SchemaRef, SortOptions};
use arrow_select::take::take;
use udf_payloads::CallMetadata;
use udf_script::{Accumulator, Call, Context, Error, ErrorKind, Exchange, Origins, Script};
use udf_types::{Column, Columns, Identifier, InputKind, OutputKind, Shape, Signature};

use super::checked::{Checked, NoRows};
use super::connections::Connections;
use super::host::ClientHost;
use super::types::{self, Argument};
use super::{Library, SCHEMA, blame};
use crate::arrays::{batch_of, strictly};
use crate::records::BindRequest;
use crate::table::Values;
use crate::{Codec, Log, Request, Result};

/// The named argument that declares dynamic output columns.
pub(super) const EMITS: &str = "emits";

/// The named argument that lists the columns which pass a script by.
pub(super) fn kept_option(shape: Shape) -> &'static str {
    if shape.input == InputKind::Set { "group_by" } else { "keep" }
}

pub(super) struct Binding {
    pub library: Arc<Library>,
    script: Arc<dyn Script>,
    signature: Signature,
    /// The client's columns.
    given: SchemaRef,
    arguments: Vec<Argument>,
    /// The positions in `given` of the columns that pass the script by.
    kept: Vec<usize>,
    input: Vec<Column>,
    output: Vec<Column>,
    /// The arguments, then the kept columns.
    admitted: SchemaRef,
    /// The kept columns, then the script's.
    results: SchemaRef,
    connections: Connections,
    log: Log,
    cancelled: Arc<AtomicBool>,
}

/// What a call says, besides the function's name.
pub(super) struct Given<'a> {
    pub columns: Option<SchemaRef>,
    pub options: &'a [u8],
    pub secrets: &'a [u8],
}

impl Binding {
    pub(super) fn of_call(
        library: &Arc<Library>,
        request: &Request,
        call: &BindRequest,
    ) -> Result<Self> {
        let given = Given {
            columns: call.input_schema.clone(),
            options: &call.arguments,
            secrets: call.secrets.as_deref().unwrap_or_default(),
        };
        Self::new(library, request, &call.function_name, given)
    }

    pub(super) fn new(
        library: &Arc<Library>,
        request: &Request,
        name: &str,
        given: Given<'_>,
    ) -> Result<Self> {
        let script = library.find(name)?;
        let (mut binding, emits) = Self::of_input(library, request, script, given)
            .map_err(|error| blame(&**script, &error))?;
        binding.output = match (&binding.signature.output, emits) {
            (Columns::Fixed(declared), _) => declared.clone(),
            (Columns::Dynamic, Some(named)) => named,
            (Columns::Dynamic, None) => binding.with_context(default_output_columns(&**script))?,
        };
        let kept = binding.admitted.fields().iter().skip(binding.input.len()).cloned();
        let own = binding.output.iter().map(|column| Arc::new(types::result_field(column)));
        binding.results = Arc::new(Schema::new(kept.chain(own).collect::<Vec<_>>()));
        Ok(binding)
    }

    /// A binding without output yet, and the output columns that the call names.
    fn of_input(
        library: &Arc<Library>,
        request: &Request,
        script: &Arc<dyn Script>,
        Given { columns, options, secrets }: Given<'_>,
    ) -> Result<(Self, Option<Vec<Column>>)> {
        let signature = script.signature().ok_or("the script does not take rows")?.clone();
        let large = script.large_columns();
        if !large.input.is_empty() || !large.output.is_empty() {
            return Err("the script has columns of large values, which DuckDB lacks".into());
        }
        let given = columns.unwrap_or_else(|| Arc::new(Schema::empty()));
        let (kept, emits) = read_options(request.codec(), options, &signature, &given)?;
        let fields = given.fields().iter().enumerate();
        let fields: Vec<_> = fields.filter(|(position, _)| !kept.contains(position)).collect();
        let declared = signature.input.fixed();
        if declared.is_some_and(|declared| declared.len() != fields.len()) {
            let (takes, has) = (&signature.input, fields.len());
            let message = format!("the script takes ({takes}), but the call has {has} columns");
            return Err(Error::new(ErrorKind::Mismatch, message));
        }
        let arguments = fields.iter().enumerate().map(|(index, &(position, field))| {
            Argument::new(position, field, declared.map(|declared| &declared[index]))
        });
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let input: Vec<_> = arguments.iter().map(|argument| argument.column.clone()).collect();
        let kept_fields = kept.iter().map(|&position| types::kept_field(given.field(position)));
        let admitted: Vec<_> = input.iter().map(Column::field).chain(kept_fields).collect();
        let binding = Self {
            library: library.clone(),
            script: script.clone(),
            signature,
            given,
            arguments,
            kept,
            input,
            output: Vec::new(),
            admitted: Arc::new(Schema::new(admitted)),
            results: Arc::new(Schema::empty()),
            connections: Connections::read(request.codec(), secrets)?,
            log: request.log(),
            cancelled: request.client_is_gone(),
        };
        Ok((binding, emits))
    }

    pub(super) fn shape(&self) -> Shape {
        self.signature.shape
    }

    pub(super) fn results(&self) -> SchemaRef {
        self.results.clone()
    }

    /// Where an [admitted](Self::admit) batch has the columns that pass the script by.
    pub(super) fn kept(&self) -> std::ops::Range<usize> {
        self.input.len()..self.admitted.fields().len()
    }

    pub(super) fn admitted(&self) -> &SchemaRef {
        &self.admitted
    }

    /// The arguments that sort each group.
    pub(super) fn order(&self) -> Result<Vec<(usize, SortOptions)>> {
        let keys = self.signature.order_by.iter().map(|key| {
            let names = self.input.iter().map(|column| &column.name);
            let options = SortOptions::new(key.descending, key.nulls_first.unwrap_or(false));
            Ok((Identifier::new(&key.column).find(names)?, options))
        });
        keys.collect()
    }

    /// The script's accumulator, unless it needs its rows in order.
    pub(super) fn accumulator(&self) -> Option<Box<dyn Accumulator>> {
        self.signature.order_by.is_empty().then(|| self.script.accumulator()).flatten()
    }

    /// Converts the client's rows to the script's arguments, followed by the kept columns.
    pub(super) fn admit(&self, given: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let bound = self.given.fields().iter().map(|field| field.data_type());
        if !bound.eq(given.iter().map(|array| array.data_type())) {
            return Err("the input's columns are not those that the call was bound with".into());
        }
        let arguments = self.arguments.iter().map(|it| it.convert(&given[it.position]));
        let kept = self.kept.iter().zip(self.kept());
        let kept =
            kept.map(|(&from, to)| strictly(&given[from], self.admitted.field(to).data_type()));
        batch_of(&self.admitted, arguments.chain(kept).collect::<Result<_>>()?, rows)
    }

    /// Converts a script's output for the client, and puts before it the `kept` columns of the rows that it came from.
    pub(super) fn present(
        &self,
        output: &RecordBatch,
        kept: &[ArrayRef],
        origins: Origins<'_>,
    ) -> Result<RecordBatch> {
        let (has, declared) = (output.num_columns(), self.output.len());
        if has != declared {
            return Err(format!("the script gave {has} columns, but declares {declared}").into());
        }
        let kept = kept.iter().map(|array| match origins {
            Origins::From(first) => Ok(array.slice(first, output.num_rows())),
            Origins::Rows(rows) => Ok(take(array, &UInt32Array::from(rows.to_vec()), None)?),
        });
        let own = self.output.iter().zip(output.columns());
        let own = own.map(|(column, array)| types::result_array(column, array));
        batch_of(&self.results, kept.chain(own).collect::<Result<_>>()?, output.num_rows())
    }

    /// Lets the script refuse the columns.
    pub(super) fn check(&self) -> Result<()> {
        self.with_context(|cx| self.order().and_then(|_| self.run(cx, &mut NoRows)))
    }

    /// Runs the script over [admitted](Self::admit) batches. What `exchange` gets has been [presented](Self::present).
    pub(super) fn run(&self, cx: &Context<'_>, exchange: &mut dyn Exchange) -> Result<()> {
        udf_script::run_to_end(&*self.script, cx, &mut Checked::new(self, exchange))
    }

    /// Runs code of the script, or on its behalf.
    pub(super) fn with_context<T>(
        &self,
        code: impl FnOnce(&Context<'_>) -> Result<T>,
    ) -> Result<T> {
        let Self { library, script, connections, log, .. } = self;
        let metadata = CallMetadata {
            database_name: library.catalog.clone(),
            script_schema: SCHEMA.into(),
            node_count: 1,
            vm_id: std::process::id().into(),
            input_iter_type: self.shape().input.into(),
            output_iter_type: self.shape().output.into(),
            ..CallMetadata::default()
        };
        let call = Call {
            script_name: script.name(),
            script_source: library.sources.get(script.name()).map_or("", String::as_str),
            input: &self.input,
            output: &self.output,
            output_schema: &udf_types::schema_of(&self.output),
            metadata: &metadata,
        };
        let host = ClientHost { connections, sources: &library.sources, log };
        library.run(&**script, || code(&Context::new(&call, &self.cancelled, &host)))
    }
}

fn default_output_columns(script: &dyn Script) -> impl FnOnce(&Context<'_>) -> Result<Vec<Column>> {
    |cx| {
        script.default_output_columns(cx).map_err(|error| match error.kind() {
            ErrorKind::Unsupported => {
                format!("name the output columns, as in {EMITS} := 'a DOUBLE, b DATE'").into()
            }
            _ => error,
        })
    }
}

/// The kept columns and the output columns that a table function's named arguments give.
fn read_options(
    codec: Codec,
    options: &[u8],
    signature: &Signature,
    given: &Schema,
) -> Result<(Vec<usize>, Option<Vec<Column>>)> {
    let (mut kept, mut emits) = (Vec::new(), None);
    if options.is_empty() || signature.shape.output == OutputKind::Returns {
        return Ok((kept, emits));
    }
    let options = Values::decode(Some(options), codec)?.fields_of("args").unwrap_or_default();
    for key in options.names() {
        let name = key.trim_prefix("named_");
        let text = &options.get::<String>(key).map_err(|_| format!("{name:.128} must be text"))?;
        if name == EMITS && signature.output == Columns::Dynamic {
            emits = Some(udf_types::parse_columns(text)?);
        } else if name == kept_option(signature.shape) {
            for column in Identifier::parse_list(text)? {
                let position = column.find(given.fields().iter().map(|field| field.name()))?;
                if kept.contains(&position) {
                    return Err(format!("{name} names the column {column} twice").into());
                }
                kept.push(position);
            }
        } else {
            return Err(format!("there is no argument {name:.128}").into());
        }
    }
    Ok((kept, emits))
}

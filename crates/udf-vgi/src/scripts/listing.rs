//! The catalog that lists the scripts.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use udf_script::Script;
use udf_types::{Columns, Identifier, InputKind, OutputKind, Shape, Signature};

use super::binding::{EMITS, kept_option};
use super::connections::required_secrets;
use super::types::result_field;
use super::{Library, SCHEMA, connection_secret_type};
use crate::records::{
    AggregateDistinctDependent, AggregateOrderDependent, CatalogAttachRequest, CatalogAttachResult,
    CatalogInfo, CatalogVersionResponse, FunctionInfo, FunctionNullHandling, FunctionStability,
    FunctionType, OrderPreservation, SchemaInfo, SchemaObjectType, SettingSpec,
};
use crate::table::Values;
use crate::{Method, Reply, Request, Result};

const CONNECTIONS: &str = "connections";
/// Begins the attachment's opaque data. The option's text follows.
const ATTACHED: &str = "scripts:";
const CATALOG_VERSION: i64 = 1;

pub(super) fn answer(library: &Library, request: &Request) -> Result<Reply> {
    let is_ours = || request.schema_path().map(|path| path == [SCHEMA]);
    let nothing = || request.items::<SchemaInfo>(&[]);
    match request.method() {
        Method::CatalogCatalogs => request.items(&[catalog(library)]),
        Method::CatalogAttach => attach(library, request),
        Method::CatalogDetach => Ok(Reply::void()),
        Method::CatalogVersion => {
            request.reply(&CatalogVersionResponse { version: CATALOG_VERSION })
        }
        Method::CatalogSchemas => request.items(&[schema(request)?]),
        Method::CatalogSchemaGet if is_ours()? => request.items(&[schema(request)?]),
        Method::CatalogSchemaContentsFunctions if is_ours()? => functions_of_type(library, request),
        Method::CatalogSchemaGet
        | Method::CatalogSchemaContentsFunctions
        | Method::CatalogSchemaContentsIndexes
        | Method::CatalogSchemaContentsMacros
        | Method::CatalogSchemaContentsTables
        | Method::CatalogSchemaContentsViews
        | Method::CatalogIndexGet
        | Method::CatalogMacroGet
        | Method::CatalogTableGet
        | Method::CatalogViewGet
        | Method::CatalogCopyFromFormats => nothing(),
        _ => Err(request.not_implemented()),
    }
}

/// The option of `ATTACH` that names the secrets which scripts may read.
pub(crate) fn connections_option() -> SettingSpec {
    SettingSpec {
        name: CONNECTIONS.into(),
        description: "The secrets that scripts may read, with commas between their names".into(),
        r#type: Arc::new(Schema::new(vec![Field::new("value", DataType::Utf8, true)])),
        ..Default::default()
    }
}

fn catalog(library: &Library) -> CatalogInfo {
    CatalogInfo {
        name: library.catalog.clone(),
        attach_option_specs: vec![connections_option()],
        ..Default::default()
    }
}

fn attach(library: &Library, request: &Request) -> Result<Reply> {
    let CatalogAttachRequest { name, options, .. } = request.record()?;
    if !Identifier::new(&library.catalog).matches(&name) {
        let own = &library.catalog;
        return Err(format!("this worker has the catalog '{own}', not '{name:.128}'").into());
    }
    let options = Values::decode(options.as_deref(), request.codec())?;
    if options.names().any(|name| name != CONNECTIONS) {
        return Err(format!("the only option is {CONNECTIONS}").into());
    }
    let connections = options.get::<Option<String>>(CONNECTIONS)?.unwrap_or_default();
    granted(&connections)?;
    request.reply(&CatalogAttachResult {
        attach_opaque_data: format!("{ATTACHED}{connections}").into(),
        catalog_version_frozen: true,
        catalog_version: CATALOG_VERSION,
        default_schema: SCHEMA.into(),
        secret_types: vec![connection_secret_type()],
        ..Default::default()
    })
}

fn granted(connections: &str) -> Result<Vec<Identifier>> {
    if connections.is_empty() {
        return Ok(Vec::new());
    }
    Ok(Identifier::parse_list(connections).map_err(|error| format!("{CONNECTIONS}: {error}"))?)
}

fn schema(request: &Request) -> Result<SchemaInfo> {
    // These counts save the client from asking.
    let none = ["table", "view", "macro", "index"].map(|kind| (kind.to_owned(), 0));
    Ok(SchemaInfo {
        attach_opaque_data: request.param("attach_opaque_data")?,
        path: vec![SCHEMA.into()],
        estimated_object_count: Some(BTreeMap::from(none)),
        ..Default::default()
    })
}

fn functions_of_type(library: &Library, request: &Request) -> Result<Reply> {
    let wanted: SchemaObjectType = request.param("type")?;
    let attached: Vec<u8> = request.param("attach_opaque_data")?;
    let connections = str::from_utf8(&attached).ok().and_then(|text| text.strip_prefix(ATTACHED));
    let mut functions = functions(library, connections.unwrap_or_default())?;
    functions.retain(|function| function.function_type.object_type() == wanted);
    request.items(&functions)
}

pub(super) fn functions(library: &Library, connections: &str) -> Result<Vec<FunctionInfo>> {
    let secrets = required_secrets(&granted(connections)?);
    let functions = library.scripts.iter().filter_map(|script| {
        let function = function(&**script, script.signature()?);
        Some(FunctionInfo { required_secrets: secrets.clone(), ..function })
    });
    Ok(functions.collect())
}

fn function_type(shape: Shape) -> FunctionType {
    match (shape.input, shape.output) {
        (InputKind::Scalar, OutputKind::Returns) => FunctionType::Scalar,
        (InputKind::Scalar, OutputKind::Emits) => FunctionType::Table,
        (InputKind::Set, OutputKind::Returns) => FunctionType::Aggregate,
        (InputKind::Set, OutputKind::Emits) => FunctionType::TableBuffering,
    }
}

/// A script promises nothing: it may see NULLs, count duplicates, depend on order, and answer differently each time.
fn function(script: &dyn Script, signature: &Signature) -> FunctionInfo {
    let is_buffering = signature.shape == Shape::SET_EMITS;
    let results: Vec<_> = match (signature.shape.output, signature.output.fixed()) {
        (OutputKind::Returns, Some(columns)) => columns.iter().map(result_field).collect(),
        (OutputKind::Returns, None) => vec![marked("result", DataType::Null, &[ANY])],
        (OutputKind::Emits, _) => Vec::new(),
    };
    FunctionInfo {
        name: script.name().into(),
        schema_path: vec![SCHEMA.into()],
        function_type: function_type(signature.shape),
        description: script.description().into(),
        comment: Some(signature.to_string()),
        arguments: Arc::new(Schema::new(parameters(signature))),
        output_schema: Arc::new(Schema::new(results)),
        stability: Some(FunctionStability::Volatile),
        null_handling: Some(FunctionNullHandling::Special),
        order_preservation: Some(OrderPreservation::PreservesOrder),
        order_dependent: AggregateOrderDependent::OrderDependent,
        distinct_dependent: AggregateDistinctDependent::DistinctDependent,
        has_finalize: is_buffering,
        sink_order_dependent: is_buffering,
        source_order_dependent: is_buffering,
        ..Default::default()
    }
}

/// Arguments are declared to take any type, since DuckDB's own casts round.
const ANY: (&str, &str) = ("vgi_type", "any");

fn parameters(signature: &Signature) -> Vec<Field> {
    let named = |name| marked(name, DataType::Utf8, &[("vgi_arg", "named")]);
    match (signature.shape.output, &signature.input) {
        (OutputKind::Emits, _) => {
            let table = marked("input", DataType::Null, &[("vgi_type", "table")]);
            let emits = (signature.output == Columns::Dynamic).then(|| named(EMITS));
            [table, named(kept_option(signature.shape))].into_iter().chain(emits).collect()
        }
        (_, Columns::Dynamic) => {
            vec![marked("arguments", DataType::Null, &[ANY, ("vgi_varargs", "true")])]
        }
        (_, Columns::Fixed(columns)) => {
            columns.iter().map(|column| marked(&column.name, DataType::Null, &[ANY])).collect()
        }
    }
}

fn marked(name: &str, data_type: DataType, marks: &[(&str, &str)]) -> Field {
    let marks = marks.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
    Field::new(name, data_type, true).with_metadata(marks.collect::<HashMap<_, _>>())
}

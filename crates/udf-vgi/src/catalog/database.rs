//! What a client attaches, and the routing of its requests.

use std::fmt;
use std::sync::Arc;

use super::copy::{Export, Import, declare};
use super::listing::{self, Lookup};
use super::scan::TableScan;
use super::write::BoundWrite;
use super::{
    Catalog, CopyFrom, CopyTo, DEFAULT_SCHEMA, Operation, SecretType, Setting, find_named,
};
use crate::records::{
    BindRequest, CatalogAttachRequest, CatalogAttachResult, CatalogInfo, CopyFromFormatInfo,
};
use crate::records::{
    FunctionInfo, InitRequest, MacroCreateRequest, SettingSpec, TableCreateRequest,
};
use crate::records::{TableFunctionCardinalityRequest, TableFunctionPlanRequest};
use crate::scripts::{Scripts, connection_secret_type, connections_option};
use crate::table::{Bound, Call, Signature, TableFunction, Values};
use crate::{Method, Reply, Request, Result, Service, scratch};

const MAX_COPY_BYTES: u64 = 64 << 30;

/// Everything under one `ATTACH`: table functions, a catalog, COPY formats, settings and secret types.
///
/// Give it to a [`Worker`](crate::Worker).
#[must_use]
pub struct Database {
    name: String,
    comment: Option<String>,
    catalog: Arc<dyn Catalog>,
    functions: Vec<(Signature, Box<dyn TableFunction>)>,
    imports: Vec<(Signature, Box<dyn TableFunction>)>,
    exports: Vec<Export>,
    max_copy_bytes: u64,
    formats: Vec<CopyFromFormatInfo>,
    settings: Vec<Setting>,
    options: Vec<Setting>,
    secret_types: Vec<SecretType>,
    scripts: Option<Scripts>,
}

struct Empty;

impl Catalog for Empty {}

impl Database {
    /// An empty one, for `ATTACH 'name'`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            comment: None,
            catalog: Arc::new(Empty),
            functions: Vec::new(),
            imports: Vec::new(),
            exports: Vec::new(),
            max_copy_bytes: MAX_COPY_BYTES,
            formats: Vec::new(),
            settings: Vec::new(),
            options: Vec::new(),
            secret_types: Vec::new(),
            scripts: None,
        }
    }

    /// Sets what `duckdb_databases()` shows.
    pub fn comment(mut self, comment: impl Into<String>) -> Self {
        self.comment = Some(comment.into());
        self
    }

    /// Adds a table function.
    ///
    /// # Panics
    /// If another has its name.
    #[track_caller]
    pub fn function(mut self, function: impl TableFunction) -> Self {
        let signature = function.signature();
        let is_new = self
            .functions
            .iter()
            .all(|(other, _)| !other.name.eq_ignore_ascii_case(&signature.name));
        assert!(is_new, "two functions have the name {:?}", signature.name);
        self.functions.push((signature, Box::new(function)));
        self
    }

    /// Gives it schemas, tables, views and macros.
    ///
    /// # Panics
    /// If it has a catalog already.
    #[track_caller]
    pub fn catalog(mut self, catalog: impl Catalog) -> Self {
        self.catalog = Arc::new(catalog);
        let [whole, splits] =
            [false, true].map(|has_splits| TableScan { catalog: self.catalog.clone(), has_splits });
        self.function(whole).function(splits)
    }

    /// Adds a format for `COPY FROM`.
    ///
    /// # Panics
    /// If another for `COPY FROM` has its name.
    pub fn copy_from(mut self, format: impl CopyFrom) -> Self {
        let import = Import(Arc::new(format));
        declare(&mut self.formats, &import.signature(), "from");
        self.imports.push((import.signature(), Box::new(import)));
        self
    }

    /// Adds a format for `COPY TO`.
    ///
    /// # Panics
    /// If another for `COPY TO` has its name.
    pub fn copy_to(mut self, format: impl CopyTo) -> Self {
        let export = Export::new(format);
        declare(&mut self.formats, &export.signature, "to");
        self.exports.push(export);
        self
    }

    /// Limits what one `COPY TO` may keep in the temporary folder until its query has succeeded: 64 GiB by default.
    pub fn max_copy_bytes(mut self, bytes: u64) -> Self {
        self.max_copy_bytes = bytes;
        self
    }

    /// Adds a setting for `SET`. Its value comes in [`Call::settings`].
    pub fn setting(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    /// Adds an option of `ATTACH`. A value that is given comes in [`Call::options`].
    pub fn option(mut self, option: Setting) -> Self {
        self.options.push(option);
        self
    }

    /// Adds a type for `CREATE SECRET`.
    pub fn secret_type(mut self, secret_type: SecretType) -> Self {
        self.secret_types.push(secret_type);
        self
    }

    /// Puts these scripts into the schema `main`.
    pub fn scripts(mut self, scripts: Scripts) -> Self {
        self.scripts = Some(scripts);
        self
    }

    fn option_specs(&self) -> Result<Vec<SettingSpec>> {
        self.options
            .iter()
            .map(Setting::spec)
            .chain(self.scripts.iter().map(|_| Ok(connections_option())))
            .collect()
    }

    fn attach(&self, request: &Request) -> Result<Reply> {
        let attach: CatalogAttachRequest = request.record()?;
        if !attach.name.eq_ignore_ascii_case(&self.name) {
            return Err(format!(
                "this worker has the catalog '{}', not '{:.128}'",
                self.name, attach.name
            )
            .into());
        }
        if [attach.data_version_spec, attach.implementation_version]
            .iter()
            .flatten()
            .any(|version| !version.is_empty())
        {
            return Err(super::refusal("attaching a certain version"));
        }
        let (options, known) =
            (Values::decode(attach.options.as_deref(), request.codec())?, self.option_specs()?);
        if let Some(unknown) =
            options.names().find(|name| known.iter().all(|option| option.name != *name))
        {
            return Err(format!("the catalog '{}' has no option {unknown:?}", self.name).into());
        }
        let attach_opaque_data = options.encode(request.codec())?;
        let call = Call::within(Some(&attach_opaque_data), None, request.codec())?;
        let secret_types = self.secret_types.iter().map(SecretType::spec);
        request.reply(&CatalogAttachResult {
            attach_opaque_data,
            attach_opaque_data_required: true,
            supports_transactions: self.catalog.transactions().is_some(),
            supports_time_travel: self.catalog.has_time_travel(),
            supports_catalog_contents: true,
            catalog_version: Lookup { catalog: &*self.catalog, call: &call }.version()?,
            default_schema: DEFAULT_SCHEMA.into(),
            settings: self.settings.iter().map(Setting::spec).collect::<Result<_>>()?,
            secret_types: secret_types
                .chain(self.scripts.iter().map(|_| connection_secret_type()))
                .collect(),
            comment: self.comment.clone(),
            ..Default::default()
        })
    }

    fn function_infos(&self, call: &Call) -> Result<Vec<FunctionInfo>> {
        let mut infos: Vec<_> =
            self.functions.iter().map(|(signature, _)| signature.info()).collect();
        if let Some(scripts) = &self.scripts {
            infos.extend(
                scripts.infos(
                    &call
                        .options
                        .get::<Option<String>>(&connections_option().name)?
                        .unwrap_or_default(),
                )?,
            );
        }
        Ok(infos)
    }

    /// Answers with the table function that `bind` names, or else leaves the request to the others.
    fn with_function(
        &self,
        request: &Request,
        bind: &BindRequest,
        opaque: Option<&[u8]>,
        answer: impl FnOnce(Bound) -> Result<Reply>,
    ) -> Result<Reply> {
        let functions = match (&bind.copy_from, &bind.copy_to) {
            (Some(_), _) => &self.imports[..],
            (_, Some(_)) => &[],
            _ => &self.functions,
        };
        match find_named(functions, &bind.function_name, |(signature, _)| &signature.name) {
            Some((signature, function)) => {
                answer(Bound::new(&**function, signature, request, bind, opaque)?)
            }
            None => self.export_or_script(request, &bind.function_name),
        }
    }

    fn export_or_script(&self, request: &Request, function: &str) -> Result<Reply> {
        match (self.exports.iter().find(|export| export.signature.name == function), &self.scripts)
        {
            (Some(export), _) => export.answer(request, self.max_copy_bytes),
            (None, Some(scripts)) => scripts.call(request),
            (None, None) => Err(format!("this worker has no function \"{function:.128}\"").into()),
        }
    }

    fn write(&self, request: &Request, bind: &BindRequest) -> Result<Option<BoundWrite>> {
        let operation =
            Operation::ALL.into_iter().find(|operation| operation.function() == bind.function_name);
        operation
            .map(|operation| BoundWrite::new(&*self.catalog, operation, request, bind))
            .transpose()
    }
}

/// The one field that the records of all buffering and aggregate methods share.
fn function_name(request: &Request) -> Result<String> {
    let record = Values::decode(Some(&request.param::<Vec<u8>>("request")?), request.codec())?;
    record.get("function_name")
}

impl Service for Database {
    fn call(&self, request: &Request) -> Result<Reply> {
        let (catalog, codec) = (&*self.catalog, request.codec());
        let about_scan = |answer: fn(Bound) -> Result<Reply>| {
            // The requests for statistics and diagnostics begin with the same fields.
            let asked: TableFunctionCardinalityRequest = request.record()?;
            self.with_function(request, &asked.bind_call, asked.bind_opaque_data.as_deref(), answer)
        };
        let about_catalog = |call: Call| {
            listing::answer(&Lookup { catalog, call: &call }, request, || {
                self.function_infos(&call)
            })
        };
        match request.method() {
            Method::Bind => {
                let bind = request.record()?;
                match self.write(request, &bind)? {
                    Some(write) => write.bind(catalog, request, &bind),
                    None => self.with_function(request, &bind, None, |bound| bound.bind()),
                }
            }
            Method::Init => {
                let init: InitRequest = request.record()?;
                match self.write(request, &init.bind_call)? {
                    Some(write) => write.init(catalog, request, &init),
                    None => self.with_function(
                        request,
                        &init.bind_call,
                        init.bind_opaque_data.as_deref(),
                        |bound| bound.init(&init),
                    ),
                }
            }
            Method::TableFunctionPlan => {
                let plan: TableFunctionPlanRequest = request.record()?;
                self.with_function(
                    request,
                    &plan.bind_call,
                    plan.bind_opaque_data.as_deref(),
                    |bound| bound.plan(&plan),
                )
            }
            Method::TableFunctionCardinality => about_scan(|bound| bound.cardinality()),
            Method::TableFunctionStatistics => about_scan(|bound| bound.statistics()),
            Method::TableFunctionDynamicToString => about_scan(|bound| bound.diagnostics()),
            Method::CatalogCatalogs => request.items(&[CatalogInfo {
                name: self.name.clone(),
                attach_option_specs: self.option_specs()?,
                ..Default::default()
            }]),
            Method::CatalogAttach => self.attach(request),
            Method::CatalogDetach => Ok(Reply::void()),
            Method::CatalogCopyFromFormats => request.items(&self.formats),
            Method::CatalogTableCreate => {
                let TableCreateRequest { attach_opaque_data, transaction_opaque_data, .. } =
                    request.record()?;
                about_catalog(Call::within(
                    Some(&attach_opaque_data),
                    transaction_opaque_data.as_deref(),
                    codec,
                )?)
            }
            Method::CatalogMacroCreate => {
                let MacroCreateRequest { attach_opaque_data, transaction_opaque_data, .. } =
                    request.record()?;
                about_catalog(Call::within(
                    Some(&attach_opaque_data),
                    transaction_opaque_data.as_deref(),
                    codec,
                )?)
            }
            method if method.name().starts_with("catalog_") => {
                about_catalog(Call::of_request(request)?)
            }
            _ => self.export_or_script(request, &function_name(request)?),
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        drop(scratch::sweep());
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("name", &self.name).finish_non_exhaustive()
    }
}

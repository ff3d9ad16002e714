//! Answers the methods that look at a catalog.

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;

use super::objects::schema_name;
use super::table::own_function;
use super::{
    Catalog, Constants, DEFAULT_SCHEMA, Macro, Name, Operation, Reading, Schema, Table, View,
    find_named, refusal, short_digest,
};
use crate::records::{
    CatalogContentsResult, CatalogVersionResponse, FunctionInfo, MacroInfo, MacroType, Record,
};
use crate::records::{
    ScanBranch, ScanBranchesResult, ScanFunctionResult, SchemaInfo, SchemaObjectType, TableInfo,
    ViewInfo,
};
use crate::table::{Call, encode_statistics};
use crate::{Codec, Method, Reply, Request, Result};

/// Finds objects by a client's names, and gives their names as the catalog spells them.
pub(super) struct Lookup<'a> {
    pub(super) catalog: &'a dyn Catalog,
    pub(super) call: &'a Call,
}

impl Lookup<'_> {
    pub(super) fn schemas(&self) -> Result<Vec<Schema>> {
        let mut schemas = self.catalog.schemas(self.call)?;
        if !schemas.iter().any(|schema| schema.name == DEFAULT_SCHEMA) {
            schemas.insert(0, Schema::new(DEFAULT_SCHEMA));
        }
        Ok(schemas)
    }

    pub(super) fn schema(&self, name: &str) -> Result<Option<Schema>> {
        Ok(find_named(self.schemas()?, name, |schema| &schema.name))
    }

    pub(super) fn table(&self, name: &Name) -> Result<Option<(Name, Table)>> {
        if self.call.at.is_some() && !self.catalog.has_time_travel() {
            return Err(refusal("AT"));
        }
        self.object(name, |name| self.catalog.table(self.call, name), |table| &table.name)
    }

    pub(super) fn existing_table(&self, name: &Name) -> Result<(Name, Table)> {
        self.table(name)?.ok_or_else(|| format!("there is no table {name}").into())
    }

    pub(super) fn view(&self, name: &Name) -> Result<Option<(Name, View)>> {
        let find = |name: &Name| {
            Ok(find_named(self.catalog.views(self.call, &name.schema)?, &name.name, |view| {
                &view.name
            }))
        };
        self.object(name, find, |view| &view.name)
    }

    pub(super) fn r#macro(&self, name: &Name) -> Result<Option<(Name, Macro)>> {
        let find = |name: &Name| {
            Ok(find_named(self.catalog.macros(self.call, &name.schema)?, &name.name, |it| &it.name))
        };
        self.object(name, find, |found| &found.name)
    }

    fn object<T>(
        &self,
        name: &Name,
        find: impl Fn(&Name) -> Result<Option<T>>,
        name_of: fn(&T) -> &String,
    ) -> Result<Option<(Name, T)>> {
        let Some(schema) = self.schema(&name.schema)? else { return Ok(None) };
        let found = find(&Name::new(&schema.name, &name.name))?;
        Ok(found.map(|found| (Name::new(schema.name, name_of(&found)), found)))
    }

    fn table_infos(&self, schema: &str, codec: Codec) -> Result<Vec<TableInfo>> {
        self.catalog
            .tables(self.call, schema)?
            .into_iter()
            .map(|table| table.info(schema, codec))
            .collect()
    }

    fn view_infos(&self, schema: &str) -> Result<Vec<ViewInfo>> {
        Ok(self
            .catalog
            .views(self.call, schema)?
            .into_iter()
            .map(|view| view.info(schema))
            .collect())
    }

    fn macro_infos(&self, schema: &str) -> Result<Vec<MacroInfo>> {
        Ok(self
            .catalog
            .macros(self.call, schema)?
            .into_iter()
            .map(|found| found.info(schema))
            .collect())
    }

    pub(super) fn version(&self) -> Result<i64> {
        // To a client, zero means that the version is unknown.
        Ok((self.catalog.version(self.call)? % i64::MAX.cast_unsigned()).cast_signed() + 1)
    }
}

/// The object that a request with plain columns is about.
pub(super) fn object_name(request: &Request) -> Result<Name> {
    Ok(Name::new(schema_name(request.schema_path()?)?, request.param::<String>("name")?))
}

/// `functions` gives those of every schema and kind.
pub(super) fn answer(
    lookup: &Lookup,
    request: &Request,
    functions: impl Fn() -> Result<Vec<FunctionInfo>>,
) -> Result<Reply> {
    let codec = request.codec();
    let schema_info = |Schema { name, comment, tags }| {
        let attach_opaque_data = request.param("attach_opaque_data")?;
        Ok(SchemaInfo {
            comment,
            tags,
            attach_opaque_data,
            path: vec![name],
            estimated_object_count: None,
        })
    };
    let schema = || lookup.schema(&schema_name(request.schema_path()?)?);
    let table = || lookup.existing_table(&object_name(request)?);
    let write_function = |operation: Operation| {
        let (name, table) = table()?;
        operation.check(&name, &table)?;
        request.reply(&own_function(
            operation.function(),
            Constants::texts([&*name.schema, &name.name]),
            codec,
        )?)
    };
    match request.method() {
        Method::CatalogVersion => {
            request.reply(&CatalogVersionResponse { version: lookup.version()? })
        }
        Method::CatalogSchemas => request.items(&each(lookup.schemas()?, schema_info)?),
        Method::CatalogSchemaGet => request.items(&each(schema()?, schema_info)?),
        Method::CatalogSchemaContentsTables => {
            request.items(&within(&schema()?, |name| lookup.table_infos(name, codec))?)
        }
        Method::CatalogSchemaContentsViews => {
            request.items(&within(&schema()?, |name| lookup.view_infos(name))?)
        }
        Method::CatalogSchemaContentsMacros => {
            let wanted = match request.param("type")? {
                SchemaObjectType::TableMacro => MacroType::Table,
                _ => MacroType::Scalar,
            };
            let mut macros = within(&schema()?, |name| lookup.macro_infos(name))?;
            macros.retain(|info| info.macro_type == wanted);
            request.items(&macros)
        }
        Method::CatalogSchemaContentsFunctions => {
            let (wanted, path): (SchemaObjectType, _) =
                (request.param("type")?, request.schema_path()?);
            let mut functions = functions()?;
            functions.retain(|info| {
                info.schema_path == path && wanted == info.function_type.object_type()
            });
            request.items(&functions)
        }
        Method::CatalogSchemaContentsIndexes | Method::CatalogIndexGet => {
            request.items::<SchemaInfo>(&[])
        }
        Method::CatalogTableGet => request
            .items(&each(lookup.table(&object_name(request)?)?, |(name, table)| {
                table.info(&name.schema, codec)
            })?),
        Method::CatalogViewGet => request.items(
            lookup
                .view(&object_name(request)?)?
                .map(|(name, view)| view.info(&name.schema))
                .as_slice(),
        ),
        Method::CatalogMacroGet => request.items(
            lookup
                .r#macro(&object_name(request)?)?
                .map(|(name, it)| it.info(&name.schema))
                .as_slice(),
        ),
        Method::CatalogTableScanBranchesGet => {
            let (name, table) = table()?;
            request.reply(&ScanBranchesResult {
                branches: table.branches(&name.schema, codec)?,
                ..Default::default()
            })
        }
        Method::CatalogTableScanFunctionGet => {
            let (name, table) = table()?;
            match <[_; 1]>::try_from(table.branches(&name.schema, codec)?) {
                Ok([ScanBranch { function_name, arguments, schema_path, .. }])
                    if !function_name.is_empty() =>
                {
                    request.reply(&ScanFunctionResult {
                        function_name,
                        arguments,
                        schema_path,
                        ..Default::default()
                    })
                }
                _ => Err(format!("{name} can only be read by its branches").into()),
            }
        }
        Method::CatalogTableColumnStatisticsGet => {
            let (name, table) = table()?;
            let statistics = match table.reading {
                Reading::Branches(_) => Vec::new(),
                _ => lookup.catalog.read(lookup.call, &name)?.statistics()?,
            };
            Ok(Reply::bytes(encode_statistics(&statistics, &table.columns, codec)?.as_deref()))
        }
        Method::CatalogTableInsertFunctionGet => write_function(Operation::Insert),
        Method::CatalogTableUpdateFunctionGet => write_function(Operation::Update),
        Method::CatalogTableDeleteFunctionGet => write_function(Operation::Delete),
        Method::CatalogContents => {
            let schemas = lookup.schemas()?;
            let contents = CatalogContentsResult {
                catalog_version: lookup.version()?,
                tables: as_rows(&within(&schemas, |name| lookup.table_infos(name, codec))?, codec)?,
                views: as_rows(&within(&schemas, |name| lookup.view_infos(name))?, codec)?,
                macros: as_rows(&within(&schemas, |name| lookup.macro_infos(name))?, codec)?,
                functions: as_rows(&functions()?, codec)?,
                schemas: as_rows(&each(schemas, schema_info)?, codec)?,
                ..Default::default()
            };
            request.reply(&unless_known(contents, request.param("if_none_match")?, codec)?)
        }
        _ => super::change::answer(lookup, request),
    }
}

fn each<T, U>(
    items: impl IntoIterator<Item = T>,
    convert: impl Fn(T) -> Result<U>,
) -> Result<Vec<U>> {
    items.into_iter().map(convert).collect()
}

/// The objects of all these schemas.
fn within<'a, T>(
    schemas: impl IntoIterator<Item = &'a Schema>,
    list: impl Fn(&str) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    Ok(each(schemas, |schema| list(&schema.name))?.into_iter().flatten().collect())
}

fn as_rows(records: &[impl Record], codec: Codec) -> Result<Option<RecordBatch>> {
    let rows = each(records, |record| codec.row(record))?;
    Ok(rows.first().map(|first| concat_batches(first.schema_ref(), &rows)).transpose()?)
}

/// Names the contents by their digest, and leaves them out if the client has those of that name.
fn unless_known(
    contents: CatalogContentsResult,
    known: Option<String>,
    codec: Codec,
) -> Result<CatalogContentsResult> {
    let etag = Some(short_digest([&codec.encode(&contents)?[..]]));
    Ok(if etag == known {
        CatalogContentsResult {
            catalog_version: contents.catalog_version,
            etag,
            not_modified: true,
            ..Default::default()
        }
    } else {
        CatalogContentsResult { etag, ..contents }
    })
}

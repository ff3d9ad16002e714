//! Scripts for IMPORT, EXPORT, virtual schemas and EXECUTE SCRIPT.

use std::sync::Arc;

use serde_json::{Value, json};
use udf_sdk::arrow_array::{ArrayRef, RecordBatch, StringArray};
use udf_sdk::payloads::{ExportSpecification, ImportSpecification, Parameter};
use udf_sdk::types::Identifier;
use udf_sdk::{Context, Definition, Group, Result, scalar, set};

/// The numbers from 1 to `count`. IMPORT FROM SCRIPT takes `count` as a parameter.
#[scalar(emits(n), import_sql = import_series)]
pub(crate) fn series(count: i64) -> impl Iterator<Item = i64> {
    1..=count
}

fn import_series(cx: &Context<'_>, import: &ImportSpecification) -> Result<String> {
    let count =
        import.parameters.iter().find(|parameter| parameter.key.eq_ignore_ascii_case("count"));
    let count = count.ok_or("the parameter COUNT is missing")?;
    let count: i64 =
        count.value.parse().map_err(|_| "the parameter COUNT is not a whole number")?;
    Ok(format!("SELECT {}({count})", qualified_name(cx)))
}

/// Counts a group's rows. EXPORT INTO SCRIPT counts the exported ones.
#[set(input(x), export_sql = export_count)]
pub(crate) fn count_rows(group: &mut Group<Option<bool>>) -> Result<i64> {
    let mut count = 0;
    while group.next()?.is_some() {
        count += 1;
    }
    Ok(count)
}

/// The DB puts the exported table in the place of `DUAL`.
fn export_count(cx: &Context<'_>, _: &ExportSpecification) -> Result<String> {
    Ok(format!("SELECT {}(TRUE) FROM DUAL", qualified_name(cx)))
}

fn qualified_name(cx: &Context<'_>) -> String {
    let name = Identifier::new(cx.call().script_name);
    match cx.call().metadata.script_schema.as_str() {
        "" => name.to_string(),
        schema => format!("{}.{name}", Identifier::quoted(schema)),
    }
}

pub(crate) fn empty_schema() -> Definition {
    Definition::new("empty_schema", "The adapter of a virtual schema without tables.")
        .on_adapter_call(|_, request| {
            let request: Value = serde_json::from_str(request)
                .map_err(|error| format!("the request is not JSON: {error}"))?;
            let kind = request["type"].as_str().ok_or("the request has no \"type\"")?;
            let answer = match kind {
                "createVirtualSchema" | "refresh" | "setProperties" => {
                    json!({"type": kind, "schemaMetadata": {"tables": []}})
                }
                "getCapabilities" => json!({"type": kind, "capabilities": []}),
                "dropVirtualSchema" => json!({"type": kind}),
                _ => return Err(format!("a schema without tables cannot answer {kind:?}").into()),
            };
            Ok(answer.to_string())
        })
}

pub(crate) fn show_parameters() -> Definition {
    Definition::new("show_parameters", "Returns its parameters as a table.").on_execute(
        |_, arguments, table| {
            let column = |part: fn(&Parameter) -> &String| -> ArrayRef {
                Arc::new(StringArray::from_iter_values(arguments.parameters.iter().map(part)))
            };
            let (keys, values) =
                (column(|parameter| &parameter.key), column(|parameter| &parameter.value));
            table.send(RecordBatch::try_from_iter([("key", keys), ("value", values)])?)
        },
    )
}

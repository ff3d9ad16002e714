//! The calls that take no rows: an adapter, SQL for IMPORT and EXPORT, EXECUTE SCRIPT and cleanup.
//!
//! ```sh
//! cargo run -p udf-sdk --example operations
//! ```

mod in_process;

use futures_util::TryStreamExt;
use udf_sdk::arrow_array::record_batch;
use udf_sdk::payloads::{ExportSpecification, ImportSpecification};
use udf_sdk::protocol::db::Callbacks;
use udf_sdk::protocol::{CallExt, Metadata, calls};
use udf_sdk::types::Shape;
use udf_sdk::{Definition, Result, Runner};

fn everything() -> Definition {
    Definition::new("everything", "Answers each call that takes no rows.")
        .on_adapter_call(|_, request| Ok(format!(r#"{{"received": {}}}"#, request.len())))
        .on_import_sql(|_, import| Ok(format!("SELECT {}", import.parameters.len())))
        .on_export_sql(|_, export| Ok(format!("SELECT {} FROM DUAL", export.has_truncate)))
        .on_execute(|cx, _, table| {
            table.send(record_batch!(("script", Utf8, [cx.call().script_name]))?)
        })
        .on_cleanup(|| {
            println!("cleaning up");
            Ok(())
        })
}

#[tokio::main]
async fn main() -> Result<()> {
    let db = in_process::connect(Runner::new().script(everything), Callbacks::new()).await?;
    let script = || Metadata::builder("everything", Shape::SCALAR_RETURNS).build();

    let adapt =
        calls::VirtualSchemaAdapter { metadata: script(), virtual_schema_request: "{}".into() };
    println!("{}", db.invoke(adapt).await?);
    let import_specification = ImportSpecification::new(false);
    println!(
        "{}",
        db.invoke(calls::GenerateSqlForImportSpec { metadata: script(), import_specification })
            .await?
    );
    let export_specification = ExportSpecification::new(false, false);
    println!(
        "{}",
        db.invoke(calls::GenerateSqlForExportSpec { metadata: script(), export_specification })
            .await?
    );
    let execute = calls::ExecuteScript { metadata: script(), script_arguments: Default::default() };
    for batch in db.fetch(execute).try_collect::<Vec<_>>().await? {
        println!("{:?}", batch.column(0));
    }
    Ok(db.invoke(calls::Cleanup).await?)
}

//! The calls that take no rows.

use futures_util::TryStreamExt;
use udf_calls::calls::*;
use udf_calls::payloads::{ExportSpecification, ImportSpecification, Parameter, ScriptArguments};
use udf_calls::types::{Shape, Signature, parse_columns};
use udf_calls::{CallExt, ErrorCode, Metadata};

use crate::support::*;

pub(crate) fn named(script: &str) -> Metadata {
    Metadata::builder(script, Shape::SCALAR_RETURNS).build()
}

pub(crate) fn execute(script: &str, key: &str, value: &str) -> ExecuteScript {
    let script_arguments =
        ScriptArguments { parameters: vec![Parameter::new(key, value)], ..Default::default() };
    ExecuteScript { metadata: named(script), script_arguments }
}

#[tokio::test]
async fn describe_gives_signatures_from_rust_types() {
    let scripts = Db::start().await.client.invoke(Describe).await.unwrap().scripts;
    let find = |name| scripts.iter().find(|script| script.name == name).unwrap();
    for (name, signature) in [
        ("echo", "SCALAR (...) EMITS (...)"),
        ("add", "SCALAR (a DOUBLE, b DOUBLE) RETURNS DOUBLE"),
        ("checked_sqrt", "SCALAR (x DOUBLE) RETURNS DOUBLE"),
        ("split_words", "SCALAR (text TEXT) EMITS (word TEXT)"),
        ("total", "SET (x DECIMAL(18,0)) RETURNS DECIMAL(36,0)"),
        ("share", "SET (x DOUBLE) EMITS (x DOUBLE, share DOUBLE)"),
        ("connection_user", "SCALAR (name TEXT) RETURNS TEXT"),
        ("script_source", "SCALAR (name TEXT) RETURNS TEXT"),
        ("sleep", "SCALAR (seconds DOUBLE) RETURNS DOUBLE"),
        ("panic", "SCALAR (x DOUBLE) RETURNS DOUBLE"),
        ("coalesce", "SCALAR (text VARCHAR(5), default TEXT) RETURNS VARCHAR(5)"),
        ("parse_all", "SCALAR (text TEXT) EMITS (position DECIMAL(18,0), number DECIMAL(9,0))"),
        ("width", "SCALAR (...) RETURNS DECIMAL(18,0)"),
    ] {
        let described = Signature::try_from(find(name)).unwrap().to_string();
        assert_eq!(
            described
                .replace('"', "")
                .replace(" PRECISION", "")
                .replace("VARCHAR(2000000)", "TEXT"),
            signature
        );
    }
    assert_eq!(find("share").description, "Each value, and its share of its group's sum.");
    assert_eq!(find("total").description, "The exact sum.");
    assert_eq!(find("framed").input_columns.as_ref().unwrap()[0].extra["large_value"], true);
}

#[tokio::test]
async fn default_output_columns_are_sql() {
    let db = Db::start().await;
    let ask = |metadata| db.client.invoke(DefaultOutputColumns { metadata });
    let columns = parse_columns(r#""a"", b" CHAR(3) ASCII, day DATE"#).unwrap();
    let echo = Metadata::builder("echo", Shape::SCALAR_EMITS).input(columns.clone()).build();
    assert_eq!(parse_columns(&ask(echo).await.unwrap()).unwrap(), columns);
    assert_eq!(ask(named("series")).await.unwrap(), r#""n" DECIMAL(18,0)"#);
    assert_fails(
        ask(named("lazy")).await,
        ErrorCode::ScriptError,
        "does not have default output columns",
    );
}

#[tokio::test]
async fn an_adapter_answers_requests() {
    let db = Db::start().await;
    let ask = |script, request: &str| {
        db.client.invoke(VirtualSchemaAdapter {
            metadata: named(script),
            virtual_schema_request: request.into(),
        })
    };
    assert_eq!(
        ask("empty_schema", r#"{"type": "dropVirtualSchema"}"#).await.unwrap(),
        r#"{"type":"dropVirtualSchema"}"#
    );
    assert_fails(ask("empty_schema", "?").await, ErrorCode::ScriptError, "not JSON");
    assert_fails(
        ask("add", "{}").await,
        ErrorCode::ScriptError,
        "add: the script does not serve as",
    );
    assert_fails(
        db.run("SCALAR empty_schema() RETURNS INT", &[""]).await,
        ErrorCode::ScriptError,
        "does not take rows",
    );
}

#[tokio::test]
async fn import_and_export_give_sql() {
    let db = Db::start().await;
    let import = |count: &str| {
        let parameters = vec![Parameter::new("COUNT", count)];
        let import_specification =
            ImportSpecification { parameters, ..ImportSpecification::new(false) };
        db.client
            .invoke(GenerateSqlForImportSpec { metadata: named("series"), import_specification })
    };
    assert!(import("3").await.unwrap().ends_with(r#""SERIES"(3)"#));
    assert_fails(import("3); DROP TABLE t").await, ErrorCode::ScriptError, "not a whole number");
    let export_specification = ExportSpecification::new(false, false);
    let sql = db
        .client
        .invoke(GenerateSqlForExportSpec { metadata: named("count_rows"), export_specification })
        .await;
    assert!(sql.unwrap().ends_with(r#""COUNT_ROWS"(TRUE) FROM DUAL"#));
    assert_eq!(db.rows("SET count_rows(x BOOL) RETURNS INT", &["true", "NULL"]).await, ["2"]);
}

#[tokio::test]
async fn execute_script_returns_a_table() {
    let db = Db::start().await;
    let batches: Vec<_> =
        db.client.fetch(execute("show_parameters", "a", "b")).try_collect().await.unwrap();
    assert_eq!(
        batches[0].columns(),
        table(&parse_columns("key CHAR, value CHAR").unwrap(), &["a|b"]).columns()
    );
    assert_fails(
        db.client.invoke(execute("add", "a", "b")).await,
        ErrorCode::ScriptError,
        "EXECUTE SCRIPT",
    );
}

#[tokio::test]
async fn a_route_answers_another_call() {
    let sent = integers(0..5);
    let db = Db::start().await;
    let echoed = db.client.exchange(
        EchoStream,
        sent.schema(),
        futures_util::stream::iter([Ok(sent.clone())]),
    );
    assert_eq!(echoed.try_collect::<Vec<_>>().await.unwrap(), [sent]);
}

//! `udf call`.

use std::future::pending;

use udf_calls::calls::{
    Cleanup, ExecuteScript, GenerateSqlForExportSpec, GenerateSqlForImportSpec,
};
use udf_calls::transport::LocalStream;
use udf_calls::{CallContext, Config, Error, ErrorCode, Router, runner};
use udf_payloads::PayloadBody;

use crate::support::{Folder, Outcome};

/// Runs `udf` against a runner in this process.
fn against(router: Router, folder: &Folder, line: &str) -> Outcome {
    let listener = std::os::unix::net::UnixListener::bind(folder.path("own.sock")).unwrap();
    std::thread::spawn(move || {
        let (socket, _) = listener.accept().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let stream = LocalStream::from_std(socket).unwrap();
            runner::serve(stream, Config::default(), router, pending()).await
        })
    });
    folder.udf(&format!("{line} --connect unix:own.sock"))
}

#[test]
fn the_example_scripts_answer() {
    let folder = Folder::with("request.json", r#"{"type": "dropVirtualSchema"}"#);
    for (line, expected) in [
        ("default_output_columns echo --types 'day DATE'", "\"day\" DATE\n"),
        ("virtual_schema_adapter empty_schema request.json", "{\"type\":\"dropVirtualSchema\"}\n"),
        ("generate_sql_for_import_spec series --param COUNT=3", "SELECT \"SERIES\"(3)\n"),
        ("generate-sql-for-export-spec count_rows", "SELECT \"COUNT_ROWS\"(TRUE) FROM DUAL\n"),
        ("execute_script show_parameters --param a=1=2 --param b=", "key,value\na,1=2\nb,\n"),
        ("cleanup", ""),
    ] {
        assert_eq!(folder.udf(&format!("call {line}")).output(), expected);
    }
    let piped = folder.pipe("{}", "call virtual_schema_adapter empty_schema");
    piped.fails_with("the request has no \"type\"");
    folder.udf("call generate_sql_for_import_spec nothing").fails_with("unknown_script");
}

#[test]
fn a_scripts_table_goes_to_a_file() {
    let folder = Folder::new();
    folder.udf("call execute_script show_parameters --param k=v -o out.parquet").output();
    assert_eq!(folder.udf("run echo out.parquet").output(), "key,value\nk,v\n");
}

#[test]
fn a_script_without_a_table_writes_none() {
    let silent = Router::new().route(|_: ExecuteScript, _: CallContext| async { Ok(()) });
    assert_eq!(against(silent.clone(), &Folder::new(), "call execute_script s").output(), "");
    let folder = Folder::with("old.csv", "precious");
    against(silent, &folder, "call execute_script s -o old.csv").fails_with("returned no table");
    assert_eq!(folder.read("old.csv"), "precious");
}

#[test]
fn every_clause_reaches_the_script() {
    let mirror = Router::new()
        .route(|call: GenerateSqlForImportSpec, _: CallContext| async move {
            Ok(call.import_specification.to_text())
        })
        .route(|call: GenerateSqlForExportSpec, _: CallContext| async move {
            Ok(call.export_specification.to_text())
        });
    let sent = |line: &str| -> serde_json::Value {
        let folder = Folder::with("c.json", r#"{"ftp": {"address": "host", "password": "pw"}}"#);
        serde_json::from_str(&against(mirror.clone(), &folder, line).output()).unwrap()
    };

    let import = sent("call generate_sql_for_import_spec s --at FTP --subselect 'd DATE'");
    assert_eq!(import["connection_name"], "FTP");
    assert_eq!(import["is_subselect"], true);
    assert_eq!(import["subselect_column_specification"][0]["type_name"], "DATE");

    let export = sent(
        "call generate_sql_for_export_spec s --columns a,b --truncate --created-by 'CREATE x' \
         --param k=v --at-details-of ftp --allow-connection ftp --connections c.json",
    );
    let expected = serde_json::json!({
        "connection_information": {"kind": "password", "address": "host", "user": "", "password": "pw"},
        "created_by": "CREATE x",
        "has_replace": false,
        "has_truncate": true,
        "parameters": [{"key": "k", "value": "v"}],
        "source_column_names": ["a", "b"],
    });
    assert_eq!(export, expected);
}

#[test]
fn a_password_that_a_script_quotes_is_blanked() {
    let careless = Router::new().route(|call: GenerateSqlForImportSpec, _: CallContext| async {
        let password = call.import_specification.connection_information.unwrap().password;
        Err(Error::new(ErrorCode::ScriptError, format!("cannot use {}", password.expose())))
    });
    let folder = Folder::with("c.json", r#"{"ftp": {"address": "host", "password": "sesame"}}"#);
    let line = "call generate_sql_for_import_spec s --at-details-of ftp --allow-connection ftp \
                --connections c.json";
    against(careless, &folder, line).fails_with("cannot use [password]");
}

#[test]
fn a_runner_needs_neither_describe_nor_cleanup() {
    let bare = Router::new().on_run(|mut call: runner::RunCall| async move {
        while let Some(rows) = call.input.next().await? {
            call.output.send(rows).await?;
        }
        Ok(())
    });
    against(bare.clone(), &Folder::new(), "run same").fails_with("run one from a .sql file");
    let folder = Folder::with("s.sql", "CREATE RUST SCALAR SCRIPT same (x INT) RETURNS INT AS");
    folder.write("in.csv", "x\n1\n");
    assert_eq!(against(bare, &folder, "run s.sql in.csv").output(), "same\n1\n");
}

#[test]
fn a_failed_cleanup_fails_the_command() {
    let untidy = Router::new()
        .route(|_: Cleanup, _: CallContext| async {
            Err(Error::new(ErrorCode::ScriptError, "stuck"))
        })
        .on_run(|mut call: runner::RunCall| async move {
            while call.input.next().await?.is_some() {}
            Ok(())
        });
    against(untidy.clone(), &Folder::new(), "call cleanup").fails_with("stuck");
    let folder = Folder::with("s.sql", "CREATE RUST SCALAR SCRIPT s (x INT) EMITS (y INT) AS");
    folder.write("in.csv", "x\n1\n");
    against(untidy, &folder, "run s.sql in.csv -o out.csv").fails_with("stuck");
    assert!(!folder.path("out.csv").exists());
}

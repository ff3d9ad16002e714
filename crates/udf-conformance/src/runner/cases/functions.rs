//! The Function operations, which have no data stream.

use serde_json::{Value, json};

use super::prelude::*;
use crate::case::Skip;

fn import() -> String {
    json!({"is_subselect": false, "parameters": [{"key": "COUNT", "value": "3"}]}).to_string()
}

fn opening(db: &ScriptedDb, function: &str, script: &str) -> Message {
    db.opening(function).payloads(Script::new(script, Shape::ScalarEmits, [], []).metadata())
}

/// The result of a call to a script beyond the examples that every runner has.
fn optional_result(db: &mut ScriptedDb, call: u64, result: &str) -> Result<String> {
    db.until("a result or a close", |it| {
        it[call].text(result).is_some() || it[call].ending.is_some()
    })?;
    if let Some(Ending::Failed(error)) = &db[call].ending {
        let is_missing = ["unknown_script", "unknown_call"].contains(&&*error.code);
        ensure!(!is_missing, Skip(format!("the runner lacks the optional script: {}", error.code)));
    }
    db.expect_text(call, result)
}

fn check_query(db: &mut ScriptedDb, call: u64, result: &str, script: &str) -> Result<()> {
    let query = optional_result(db, call, result)?.to_lowercase();
    ensure!(query.starts_with("select") && query.contains(script), "the query is {query:.100}");
    Ok(())
}

fn ask_for_columns(db: &mut ScriptedDb) -> Result<u64> {
    let script = Script { output: Vec::new(), ..echo([Column::double(), Column::decimal(9, 2)]) };
    db.open("default_output_columns", |it| it.payloads(script.metadata()))
}

cases!(
    /// default_output_columns answers with default_output_columns_result, from the call's metadata.
    #[level(Spec)]
    fn default_output_columns_are_given(mut db: ScriptedDb) -> Result<()> {
        let call = ask_for_columns(&mut db)?;
        let columns = db.expect_text(call, "default_output_columns_result")?;
        let plain = columns.to_uppercase().replace(['"', ' '], "").replace("PRECISION", "");
        ensure!(plain == "C0DOUBLE,C1DECIMAL(9,2)", "the columns are {columns:.100}");
        Ok(())
    }

    /// A Function has no data stream, and the runner closes it after its result.
    #[level(Decision)]
    fn function_closes_without_data(mut db: ScriptedDb) -> Result<()> {
        let call = ask_for_columns(&mut db)?;
        ensure!(db.expect_close(call)?.schema.is_none(), "it sent a schema");
        Ok(())
    }

    /// A Function and a Run share the connection's metadata.
    #[level(Spec)]
    fn function_shares_metadata_with_run(mut db: ScriptedDb) -> Result<()> {
        db.check(&echo_doubles(), &[numbers(1)], &numbers(1))?;
        let call = db.open("default_output_columns", |it| it)?;
        let columns = db.expect_text(call, "default_output_columns_result")?;
        ensure!(columns.to_uppercase().contains("DOUBLE"), "the columns are {columns:.100}");
        Ok(())
    }

    /// A Function that its script does not have fails, and harms nothing else.
    #[level(Decision)]
    fn missing_function_fails_the_call(mut db: ScriptedDb) -> Result<()> {
        let request =
            |it: Message| it.payloads(add().metadata()).text("virtual_schema_request", "{}");
        let call = db.open("virtual_schema_adapter", request)?;
        db.expect_call_fault(call, &[])
    }

    /// virtual_schema_adapter turns virtual_schema_request into virtual_schema_result.
    #[level(Spec)]
    fn adapter_is_answered(mut db: ScriptedDb) -> Result<()> {
        let request = opening(&db, "virtual_schema_adapter", "empty_schema");
        let call = db.send(request.text("virtual_schema_request", r#"{"type": "refresh"}"#))?;
        let result = optional_result(&mut db, call, "virtual_schema_result")?;
        let is_refresh =
            serde_json::from_str(&result).is_ok_and(|it: Value| it["type"] == "refresh");
        ensure!(is_refresh, "the result is {result:.100}");
        Ok(())
    }

    /// generate_sql_for_import_spec turns import_specification into import_specification_result.
    #[level(Spec)]
    fn import_is_answered(mut db: ScriptedDb) -> Result<()> {
        let request = opening(&db, "generate_sql_for_import_spec", "series");
        let call = db.send(request.text("import_specification", import()))?;
        check_query(&mut db, call, "import_specification_result", "series")
    }

    /// generate_sql_for_export_spec turns export_specification into export_specification_result.
    #[level(Spec)]
    fn export_is_answered(mut db: ScriptedDb) -> Result<()> {
        let export = json!({"has_truncate": false, "has_replace": false}).to_string();
        let request = opening(&db, "generate_sql_for_export_spec", "count_rows");
        let call = db.send(request.text("export_specification", export))?;
        check_query(&mut db, call, "export_specification_result", "count_rows")
    }

    /// A request's payload may come in a later frame than its opening.
    #[level(Decision)]
    fn request_may_follow_the_opening(mut db: ScriptedDb) -> Result<()> {
        let request = opening(&db, "generate_sql_for_import_spec", "series");
        let call = db.send(request)?;
        db.round_trip()?;
        db.send(Message::on(call).text("import_specification", import()))?;
        check_query(&mut db, call, "import_specification_result", "series")
    }
);

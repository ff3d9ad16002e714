//! `describe`, `cleanup` and `execute_script`.

use anyhow::Context;
use serde_json::{Value, json};

use super::prelude::*;
use crate::case::Skip;

fn describe(db: &mut ScriptedDb) -> Result<Vec<Value>> {
    let call = db.open("describe", |it| it)?;
    let list = db.expect_close(call)?.text("script_list").context("script_list is missing")?;
    let list: Value = serde_json::from_str(list).context("script_list is not JSON")?;
    list["scripts"].as_array().cloned().context("script_list has no array of scripts")
}

fn find<'a>(scripts: &'a [Value], name: &str) -> Result<&'a Value> {
    let has_name =
        |it: &&Value| it["name"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
    scripts.iter().find(has_name).with_context(|| format!("{name} is not listed"))
}

/// The shape, and the type family of each column.
fn signature(script: &Value) -> Value {
    let families = |side: &str| {
        let columns = script[side].as_array().into_iter().flatten();
        Value::from_iter(columns.map(|column| column["type"].clone()))
    };
    let shape = [&script["input_iter_type"], &script["output_iter_type"]];
    json!([shape, families("input_columns"), families("output_columns")])
}

cases!(
    /// describe needs no metadata, and lists each script with its shape and column types.
    #[level(Extension("describe"))]
    fn describe_gives_signatures(mut db: ScriptedDb) -> Result<()> {
        let scripts = describe(&mut db)?;
        for script in [add(), split_words(), total(), share(), of_text("connection_user")] {
            let listed = signature(find(&scripts, &script.name)?);
            let wanted = signature(&script.script_list()["scripts"][0]);
            ensure!(listed == wanted, "{} is {:.200}", script.name, listed.to_string());
        }
        Ok(())
    }

    /// A script that takes and gives any columns is described without them.
    #[level(Extension("describe"))]
    fn dynamic_columns_are_left_out(mut db: ScriptedDb) -> Result<()> {
        let scripts = describe(&mut db)?;
        let echo = find(&scripts, "echo")?;
        ensure!(
            echo["input_columns"].is_null() && echo["output_columns"].is_null(),
            "echo has columns"
        );
        Ok(())
    }

    /// cleanup has no payloads, closes cleanly, and leaves the connection's metadata in place.
    #[level(Extension("cleanup"))]
    fn cleanup_keeps_the_connection_usable(mut db: ScriptedDb) -> Result<()> {
        db.expect_service()?;
        let cleanup = db.open("cleanup", |it| it)?;
        db.expect_close(cleanup)?;
        let call = db.start_bare(&add())?;
        db.complete_add(call)
    }

    /// cleanup succeeds when there is nothing to release.
    #[level(Extension("cleanup"))]
    fn cleanup_needs_no_earlier_call(mut db: ScriptedDb) -> Result<()> {
        let cleanup = db.open("cleanup", |it| it)?;
        db.expect_close(cleanup).map(drop)
    }

    /// execute_script runs a script once with its arguments, and streams its table back without
    /// ids.
    #[level(Extension("execute_script"))]
    fn executed_script_streams_a_table(mut db: ScriptedDb) -> Result<()> {
        let arguments =
            json!({"parameters": [{"key": "A", "value": "1"}, {"key": "B", "value": "2"}]});
        let metadata = Script::new("show_parameters", Shape::ScalarEmits, [], []).metadata();
        let opening = db.opening("execute_script").payloads(metadata).end_of_data();
        let call = db.begin(opening.text("script_arguments", arguments.to_string()))?;
        let is_missing = db.expect_error(call, &["unknown_script"]).is_ok();
        ensure!(!is_missing, Skip("the runner lacks the optional script show_parameters".into()));
        let table = db.expect_close(call)?;
        ensure!(table.batches.iter().all(|it| it.row_ids.is_none()), "the table has row ids");
        check_rows(&table.batches, &batch([texts(["A", "B"]), texts(["1", "2"])]))
    }
);

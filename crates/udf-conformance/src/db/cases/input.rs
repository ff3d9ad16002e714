//! The metadata and rows that a DB sends.

use anyhow::Context;
use serde_json::Value;

use super::prelude::*;

fn json(runner: &ScriptedRunner, name: &str) -> Result<Value> {
    serde_json::from_str(runner.metadata(name)?).with_context(|| format!("{name} is not JSON"))
}

/// Checks that `sent` has each of the wanted properties, with a value that is `alike`.
fn check_properties(sent: &Value, wanted: &Value, alike: fn(&Value, &Value) -> bool) -> Result<()> {
    for (name, value) in wanted.as_object().into_iter().flatten() {
        ensure!(alike(&sent[name], value), "{name} is {:.60}", sent[name].to_string());
    }
    Ok(())
}

fn check_shape(db: Db<'_>, shape: Shape) -> Result<()> {
    let call = json(&ScriptedRunner::running(db, Job::new(shape))?, "call_metadata")?;
    let sent = [&call["input_iter_type"], &call["output_iter_type"]];
    ensure!(
        sent == shape.iter_types(),
        "the iteration types of {shape:?} are {:.60} and {:.60}",
        sent[0].to_string(),
        sent[1].to_string()
    );
    Ok(())
}

cases!(
    /// script_name has come by the time that the Run opens.
    #[level(Spec)]
    fn script_is_named(runner: ScriptedRunner) -> Result<()> {
        let name = runner.metadata("script_name")?;
        ensure!(name.eq_ignore_ascii_case("echo"), "the name is {name:.60}");
        Ok(())
    }

    /// script_source comes with script_name, even if it is empty.
    #[level(Decision)]
    fn source_comes_with_the_name(runner: ScriptedRunner) -> Result<()> {
        runner.metadata("script_source").map(drop)
    }

    /// call_metadata has every required property, and its 64-bit numbers are strings of digits.
    #[level(Spec)]
    fn call_metadata_is_complete(runner: ScriptedRunner) -> Result<()> {
        let sent = json(&runner, "call_metadata")?;
        check_properties(&sent, &runner.job.script.call_metadata(), |sent, example| {
            std::mem::discriminant(sent) == std::mem::discriminant(example)
        })?;
        for name in ["session_id", "vm_id", "maximal_memory_limit"] {
            let is_number = sent[name].as_str().is_some_and(|it| it.parse::<u64>().is_ok());
            ensure!(is_number, "{name} is not a string of digits");
        }
        Ok(())
    }

    /// SCALAR and RETURNS are EXACTLY_ONCE, and EMITS is MULTIPLE.
    #[level(Decision)]
    fn scalar_shapes_are_declared(db: Db<'_>) -> Result<()> {
        check_shape(db, Shape::ScalarReturns)?;
        check_shape(db, Shape::ScalarEmits)
    }

    /// SET input is MULTIPLE.
    #[level(Decision)]
    fn set_shape_is_declared(db: Db<'_>) -> Result<()> {
        check_shape(db, Shape::SetReturns)
    }

    /// column_metadata gives each column's type family, its whole declaration, and no wrong parameter.
    #[level(Spec)]
    fn columns_are_declared(db: Db<'_>) -> Result<()> {
        let runner = ScriptedRunner::running(db, Job::emits().giving(Column::decimal(9, 2)))?;
        let (sent, script) = (json(&runner, "column_metadata")?, &runner.job.script);
        for (side, columns) in
            [("input_columns", &script.input), ("output_columns", &script.output)]
        {
            ensure!(sent[side].as_array().map(Vec::len) == Some(1), "{side} is not one column");
            check_properties(&sent[side][0], &columns[0].json, |sent, wanted| {
                sent == wanted || sent.is_null() && wanted.is_number()
            })?;
        }
        Ok(())
    }

    /// The input has group ids, row ids, and then the declared columns in their Arrow types.
    #[level(Spec)]
    fn rows_arrive_as_declared(mut runner: ScriptedRunner) -> Result<()> {
        let rows = runner.read()?;
        let values = decimals(18, 0, rows.iter().map(|row| i128::from(row.value)));
        check_rows(&runner.call().batches, &batch([values]))
    }

    /// Each row of a group has its own id, over any number of batches.
    #[level(Spec)]
    fn row_ids_are_distinct(db: Db<'_>) -> Result<()> {
        let rows = ScriptedRunner::running(db, Job::emits().rows(150_000))?.read()?;
        let mut ids: Vec<_> = rows.iter().map(|row| (row.group, row.id)).collect();
        ids.sort_unstable();
        ensure!(ids.windows(2).all(|pair| pair[0] != pair[1]), "two rows have the same ids");
        Ok(())
    }

    /// The rows of a group come together under one id, and no other row has that id.
    #[level(Spec)]
    fn groups_arrive_whole(db: Db<'_>) -> Result<()> {
        let rows = ScriptedRunner::running(db, Job::new(Shape::SetReturns))?.read()?;
        let groups = groups(&rows);
        ensure!(groups.len() == 3, "three groups came as {}", groups.len());
        ensure!(groups[0][0].group != groups[2][0].group, "two groups have one id");
        let is_pure = |group: &&[Row]| {
            group.iter().all(|it| Job::key_of(it.value) == Job::key_of(group[0].value))
        };
        ensure!(groups.iter().all(is_pure), "a group holds rows of another");
        Ok(())
    }

    /// The last batch marks its group as ended, since the runner cannot know that from the ids.
    #[level(Spec)]
    fn last_group_is_marked(db: Db<'_>) -> Result<()> {
        let job = Job::new(Shape::SetReturns).without("end_of_data");
        let mut runner = ScriptedRunner::running(db, job)?;
        runner.read()?;
        let last = runner.call().batches.iter().rfind(|batch| batch.rows() > 0);
        ensure!(last.is_some_and(|batch| batch.ends_group), "is_end_of_group is false");
        Ok(())
    }
);

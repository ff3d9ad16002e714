//! Output that a DB must refuse. In each case the runner goes on to close its call cleanly.

use arrow_array::ArrayRef;
use udf_wire::DataSchema;

use super::prelude::*;

/// Spoils the right answer to a job.
fn check_ids(db: Db<'_>, shape: Shape, spoil: impl FnOnce(&mut Vec<Row>)) -> Result<()> {
    let mut runner = ScriptedRunner::running(db, Job::new(shape))?;
    let mut rows = runner.read()?;
    if shape.is_set() {
        rows = sums(&rows);
        ensure!(rows.len() == 3, "three groups came as {}", rows.len());
    }
    spoil(&mut rows);
    runner.expect_rejection(&rows)
}

/// An id that none of these rows has.
fn unused(rows: &[Row], id: fn(&Row) -> u64) -> u64 {
    rows.iter().map(id).max().unwrap_or_default().wrapping_add(1000)
}

/// Answers a job of one row with this value, in a schema of its own type.
fn check_value(db: Db<'_>, declared: Column, value: ArrayRef) -> Result<()> {
    let mut runner = ScriptedRunner::running(db, Job::returns().rows(1).giving(declared))?;
    let row = runner.read()?[0];
    let answer = with_ids(batch([value]), [row.group], [row.id]);
    runner.say(|it| it.schema_of(&answer).batch(&answer))?;
    runner.close_and_expect_failure(&["invalid_data"])
}

cases!(
    /// SCALAR RETURNS must not skip a row.
    #[level(Decision)]
    fn skipped_row(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::ScalarReturns, |rows| _ = rows.remove(5))
    }

    /// SCALAR RETURNS must answer the last row too. Otherwise the result would be silently short.
    #[level(Decision)]
    fn missing_last_row(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::ScalarReturns, |rows| _ = rows.pop())
    }

    /// SCALAR RETURNS must not answer a row twice, even if the count comes out right.
    #[level(Decision)]
    fn doubled_row(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::ScalarReturns, |rows| rows[5] = rows[4])
    }

    /// SCALAR output must follow the order of the rows.
    #[level(Decision)]
    fn rows_out_of_order(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::ScalarEmits, |rows| rows.swap(2, 7))
    }

    /// Output must not name a row that was never sent.
    #[level(Decision)]
    fn unknown_row(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::ScalarEmits, |rows| rows[11].id = unused(rows, |row| row.id))
    }

    /// Output must not name a group that was never sent.
    #[level(Decision)]
    fn unknown_group(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::ScalarEmits, |rows| rows[11].group = unused(rows, |row| row.group))
    }

    /// SET RETURNS must answer every group.
    #[level(Decision)]
    fn skipped_group(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::SetReturns, |rows| _ = rows.remove(1))
    }

    /// SET RETURNS must not answer a group twice.
    #[level(Decision)]
    fn doubled_group(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::SetReturns, |rows| rows.insert(0, rows[0]))
    }

    /// SET output must follow the order of the groups.
    #[level(Decision)]
    fn groups_out_of_order(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::SetEmits, |rows| rows.swap(0, 1))
    }

    /// SET output must name a row of its own group.
    #[level(Decision)]
    fn row_outside_its_group(db: Db<'_>) -> Result<()> {
        check_ids(db, Shape::SetEmits, |rows| rows[0].id = unused(rows, |row| row.id))
    }

    /// A column must have its declared type, even if the value would fit.
    #[level(Decision)]
    fn wrong_type(db: Db<'_>) -> Result<()> {
        check_value(db, Column::decimal(9, 0), doubles([1.0]))
    }

    /// A DECIMAL must have no more digits than declared.
    #[level(Decision)]
    fn too_many_digits(db: Db<'_>) -> Result<()> {
        check_value(db, Column::decimal(3, 0), decimals(3, 0, [1000]))
    }

    /// Text must be no longer than declared.
    #[level(Decision)]
    fn text_too_long(db: Db<'_>) -> Result<()> {
        check_value(db, Column::string("VARCHAR", 3, "UTF8"), texts(["four"]))
    }

    /// ASCII text must be ASCII.
    #[level(Decision)]
    fn text_outside_its_character_set(db: Db<'_>) -> Result<()> {
        check_value(db, Column::string("VARCHAR", 9, "ASCII"), texts(["größer"]))
    }

    /// A DATE must lie before the year 10000.
    #[level(Decision)]
    fn date_out_of_range(db: Db<'_>) -> Result<()> {
        let date = arrow_array::Date32Array::from(vec![2_932_897]);
        check_value(db, Column::date(), std::sync::Arc::new(date))
    }

    /// A Run's output must have both id columns.
    #[level(Decision)]
    fn output_without_ids(mut runner: ScriptedRunner) -> Result<()> {
        let rows = Batch::from(output(&runner.read()?).columns);
        runner.answer_in(&DataSchema::new(rows.columns.schema())?, &[rows])?;
        runner.close_and_expect_failure(&["invalid_data", "protocol_violation"])
    }

    /// A batch must not come before its schema.
    #[level(Spec)]
    fn batch_before_schema(mut runner: ScriptedRunner) -> Result<()> {
        let rows = runner.read()?;
        runner.say(|it| it.batch(&output(&rows)))?;
        runner.close_and_expect_failure(&["protocol_violation"])
    }

    /// A direction has only one schema.
    #[level(Spec)]
    fn second_schema(mut runner: ScriptedRunner) -> Result<()> {
        let (rows, schema) = (runner.read()?, runner.schema()?);
        runner.say(|it| it.schema(&schema))?;
        runner.expect_rejection(&rows)
    }

    /// The DB checks a batch's buffers before it uses them.
    #[level(Spec)]
    fn short_buffer(mut runner: ScriptedRunner) -> Result<()> {
        let (row, schema, run) = (runner.read()?[0], runner.schema()?, runner.run);
        runner.answer_in(&schema, &[])?;
        let forged = ForgedBatch::new(9).runs(&[(9, row.group)]).runs(&[(9, row.id)]).words([1]);
        runner.peer.send_bytes(&forged.on(run))?;
        runner.close_and_expect_failure(&["invalid_data"])
    }
);

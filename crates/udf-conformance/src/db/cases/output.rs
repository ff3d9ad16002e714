//! Output that a DB must accept, in each of its legal forms.

use udf_wire::IdEncoding;

use super::prelude::*;

fn check_answer(db: Db<'_>, job: Job, answer: impl FnOnce(&[Row]) -> Vec<Row>) -> Result<()> {
    let mut runner = ScriptedRunner::running(db, job)?;
    let rows = answer(&runner.read()?);
    runner.complete(&rows)
}

fn check_encodings(db: Db<'_>, job: Job, groups: IdEncoding, ids: IdEncoding) -> Result<()> {
    let mut runner = ScriptedRunner::running(db, job)?;
    let (rows, schema) =
        (runner.read()?, runner.schema()?.with_group_ids(groups).with_row_ids(ids));
    runner.answer_in(&schema, &[Batch { ends_group: true, ..output(&rows) }])?;
    runner.close_run()?;
    runner.expect_success(&rows)
}

cases!(
    /// SCALAR RETURNS: the DB's result is the runner's row for each input row.
    #[level(Spec)]
    fn scalar_returns(db: Db<'_>) -> Result<()> {
        let negated = |row: &Row| Row { value: -row.value, ..*row };
        check_answer(db, Job::returns(), |rows| rows.iter().map(negated).collect())
    }

    /// SCALAR EMITS: an input row may have no output row, or several.
    #[level(Spec)]
    fn scalar_emits(db: Db<'_>) -> Result<()> {
        let repeated = |row: &Row| std::iter::repeat_n(*row, row.value as usize % 4);
        check_answer(db, Job::emits(), |rows| rows.iter().flat_map(repeated).collect())
    }

    /// SET RETURNS: the DB's result is the runner's row for each group.
    #[level(Spec)]
    fn set_returns(db: Db<'_>) -> Result<()> {
        check_answer(db, Job::new(Shape::SetReturns), sums)
    }

    /// SET EMITS: a group may have no output, and the others may name their rows in any order.
    #[level(Decision)]
    fn set_emits(db: Db<'_>) -> Result<()> {
        check_answer(db, Job::new(Shape::SetEmits), |rows| {
            groups(rows).into_iter().skip(1).flat_map(|group| group.iter().rev().copied()).collect()
        })
    }

    /// Both id columns of the output may be plain.
    #[level(Spec)]
    fn plain_ids_are_accepted(db: Db<'_>) -> Result<()> {
        check_encodings(db, Job::returns(), IdEncoding::Plain, IdEncoding::Plain)
    }

    /// The row ids of EMITS output may be plain beside run-end encoded group ids.
    #[level(Spec)]
    fn mixed_ids_are_accepted(db: Db<'_>) -> Result<()> {
        check_encodings(db, Job::emits(), IdEncoding::Repeated, IdEncoding::Plain)
    }

    /// A DB that asks for range_row_ids takes range runs as the row ids of EMITS output.
    #[level(Extension("range_row_ids"))]
    fn range_row_ids_are_accepted(db: Db<'_>) -> Result<()> {
        let job = Job::emits().with("range_row_ids");
        check_encodings(db, job, IdEncoding::Repeated, IdEncoding::Ranges)
    }

    /// The output may be cut anywhere, and have empty batches.
    #[level(Spec)]
    fn any_cut_is_accepted(mut runner: ScriptedRunner) -> Result<()> {
        let rows = runner.read()?;
        let whole = Batch { ends_group: true, ..output(&rows) };
        let pieces = (0..rows.len()).flat_map(|row| [whole.slice(row, 0), whole.slice(row, 1)]);
        let schema = runner.schema()?;
        runner.answer_in(&schema, &pieces.collect::<Vec<_>>())?;
        runner.close_run()?;
        runner.expect_success(&rows)
    }

    /// One frame may bring the schema, the whole output, its end and the close.
    #[level(Extension("end_of_data"))]
    fn all_parts_in_one_frame(mut runner: ScriptedRunner) -> Result<()> {
        let (rows, schema) = (runner.read()?, runner.schema()?);
        runner.until_run("end_of_data", |it| it.has_data_ended)?;
        runner.say(|it| it.schema(&schema).batch(&output(&rows)).end_of_data().close())?;
        runner.expect_success(&rows)
    }

    /// Buffer.offset means nothing, and a buffer may be longer than its array needs.
    #[level(Decision)]
    fn loose_buffers_are_accepted(mut runner: ScriptedRunner) -> Result<()> {
        let row = runner.read()?[0];
        let mut forged = ForgedBatch { ends_group: true, ..ForgedBatch::new(1) }
            .runs(&[(1, row.group)])
            .runs(&[(1, row.id)])
            .words([row.value as u64, 77]);
        forged.buffers.iter_mut().for_each(|buffer| buffer[0] = 3);
        let (schema, run) = (runner.schema()?, runner.run);
        runner.answer_in(&schema, &[])?;
        runner.peer.send_bytes(&forged.on(run))?;
        runner.close_run()?;
        runner.expect_success(&[row])
    }
);

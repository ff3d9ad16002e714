//! Credit, in both directions.

use super::prelude::*;
use crate::case::{Skip, needed_more_grants, rows_that_overrun};

/// More than a DB is likely to put in its free batch.
const MANY: u32 = 300_000;

/// A DB that has sent its free batch, and has rows left.
pub(super) fn after_free_batch(db: Db<'_>) -> Result<ScriptedRunner> {
    let mut runner = ScriptedRunner::running(db, Job::emits().rows(MANY))?;
    runner.say(|it| it.grant(0))?;
    let sent = runner.until_run("the free first batch", |it| !it.batches.is_empty())?.rows();
    ensure!(sent + 1000 < MANY as usize, Skip(format!("the free batch took {sent} rows")));
    Ok(runner)
}

cases!(
    /// Without credit, no batch follows the first.
    #[level(Spec)]
    fn second_batch_waits_for_credit(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::emits().rows(MANY))?;
        (0..200).try_for_each(|_| runner.round_trip())?;
        runner.read().map(drop)
    }

    /// The DB cuts its batches to fit the credit.
    #[level(Decision)]
    fn input_is_cut_to_fit(db: Db<'_>) -> Result<()> {
        after_free_batch(db)?.read_with(10_000).map(drop)
    }

    /// With any positive credit the DB sends its next row, alone if it does not fit.
    #[level(Decision)]
    fn one_byte_moves_one_row(db: Db<'_>) -> Result<()> {
        let mut runner = after_free_batch(db)?;
        let (run, sent) = (runner.run, runner.call().rows());
        runner.keep_granting(run, 1)?;
        runner.until_rows(run, sent + 20).map(drop)
    }

    /// Grants add up, and one grant pays for any number of batches.
    #[level(Decision)]
    fn grants_add_up(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::emits().rows(MANY))?;
        runner.say(|it| it.grant(u32::MAX))?;
        runner.say(|it| it.grant(1))?;
        runner.until_run("all rows", |it| it.rows() == MANY as usize).map(drop)
    }

    /// The DB grants again as it consumes, for as long as the output lasts.
    #[level(Spec)]
    fn grants_keep_coming(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::emits().rows(1).giving(Column::text()))?;
        let row = Row { value: 7, ..runner.read()?[0] };
        let sevens = texts(vec![format!("{:0>10000}", row.value); 50]);
        let piece = with_ids(batch([sevens]), [row.group; 50], [row.id; 50]);
        let mut pieces = vec![Batch { ends_group: false, ..piece.clone() }; 19];
        pieces.push(piece);
        let schema = runner.schema()?;
        runner.answer_in(&schema, &pieces)?;
        runner.close_run()?;
        runner.expect_success(&[row; 1000])?;
        needed_more_grants(runner.call())
    }

    /// A batch of several rows that overruns the credit fails the call.
    #[level(Spec)]
    fn overrun_fails_the_call(mut runner: ScriptedRunner) -> Result<()> {
        let (row, schema) = (runner.read()?[0], runner.schema()?);
        runner.answer_in(&schema, &[output(&[row])])?;
        let (run, rows) = (runner.run, |count| output(&vec![row; count]));
        let count = rows_that_overrun(&mut runner, run)?;
        runner.say(|it| it.batch(&rows(count)))?;
        runner.close_and_expect_failure(&["protocol_violation"])
    }
);

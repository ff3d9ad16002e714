//! How a `Run` ends, and that no failure passes for a short result.

use super::prelude::*;

/// Sends the output of half of the rows.
fn answer_half(runner: &mut ScriptedRunner) -> Result<()> {
    let (rows, schema) = (runner.read()?, runner.schema()?);
    runner.answer_in(&schema, &[output(&rows[..rows.len() / 2])])
}

fn check_db_closes(db: Db<'_>, job: Job) -> Result<()> {
    let mut runner = ScriptedRunner::running(db, job.without("end_of_data"))?;
    let rows = runner.read()?;
    runner.answer(&rows)?;
    runner.expect_success(&rows)?;
    ensure!(runner.call().ending == Some(Ending::Clean), "the DB did not close the call cleanly");
    Ok(())
}

cases!(
    /// The DB sends end_of_data after its last row.
    #[level(Decision)]
    fn input_is_ended(mut runner: ScriptedRunner) -> Result<()> {
        runner.read()?;
        runner.until_run("end_of_data", |it| it.has_data_ended).map(drop)
    }

    /// A clean close ends the output, even one that never had a schema.
    #[level(Extension("end_of_data"))]
    fn close_implies_the_end(mut runner: ScriptedRunner) -> Result<()> {
        runner.read()?;
        runner.close_run()?;
        runner.expect_success(&[])
    }

    /// With a runner that never closes, the DB closes a RETURNS call once every row is answered.
    #[level(Spec)]
    fn db_closes_answered_returns(db: Db<'_>) -> Result<()> {
        check_db_closes(db, Job::returns())
    }

    /// With a runner that never closes, the DB closes an EMITS call once the last group has ended.
    #[level(Spec)]
    fn db_closes_ended_emits(db: Db<'_>) -> Result<()> {
        check_db_closes(db, Job::emits())
    }

    /// A close with an Error fails the query, whatever output came before.
    #[level(Spec)]
    fn error_fails_the_query(mut runner: ScriptedRunner) -> Result<()> {
        answer_half(&mut runner)?;
        runner.say(|it| it.error("script_error", "the kit fails on purpose").close())?;
        runner.expect_failure()
    }

    /// Even a complete output is a failure if its close has an Error, of any code.
    #[level(Extension("end_of_data"))]
    fn late_error_fails_the_query(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::returns())?;
        let rows = runner.read()?;
        runner.answer(&rows)?;
        runner.round_trip()?;
        runner.say(|it| it.error("a code of the future", "").close())?;
        runner.expect_failure()
    }

    /// A connection that is lost between frames is a failure, never a short result.
    #[level(Decision)]
    fn lost_connection_fails_the_query(mut runner: ScriptedRunner) -> Result<()> {
        answer_half(&mut runner)?;
        runner.peer.hang_up();
        runner.expect_failure()
    }

    /// A frame that closes the call counts only once its buffers have come whole.
    #[level(Decision)]
    fn cut_batch_fails_the_query(mut runner: ScriptedRunner) -> Result<()> {
        let rows = runner.read()?;
        let message = Message::on(runner.run).schema(&runner.schema()?).batch(&output(&rows));
        let bytes = runner.encode(message.close())?;
        runner.peer.write(&bytes[..bytes.len() - 1])?;
        runner.peer.hang_up();
        runner.expect_failure()
    }

    /// A clean close before the DB has sent all of its input is a failure.
    #[level(Decision)]
    fn early_close_fails_the_query(db: Db<'_>) -> Result<()> {
        let mut runner = super::credit::after_free_batch(db)?;
        runner.say(Message::close)?;
        runner.expect_failure()
    }

    /// A batch after end_of_data fails the call.
    #[level(Decision)]
    fn batch_after_the_end_fails_the_query(mut runner: ScriptedRunner) -> Result<()> {
        let (rows, schema) = (runner.read()?, runner.schema()?);
        runner.say(|it| it.schema(&schema).end_of_data())?;
        runner.say(|it| it.batch(&output(&rows)))?;
        runner.close_and_expect_failure(&["protocol_violation"])
    }
);

//! Keep-alives and deadlines.

use std::time::Duration;

use super::prelude::*;

/// Waits for most of the 30 s, during which the DB must be patient.
fn expect_patience(runner: &mut ScriptedRunner) -> Result<()> {
    runner.idle(Duration::from_secs(25))?;
    ensure!(!runner.control.is_over() && runner.call().is_open(), "the DB gave up within 25 s");
    Ok(())
}

cases!(
    /// A DB that has sent nothing for 5 s sends a keep-alive.
    #[level(Decision)]
    #[slow(5)]
    fn keep_alive_follows_five_silent_seconds(mut runner: ScriptedRunner) -> Result<()> {
        runner.read()?;
        runner.expect_keep_alive()
    }

    /// The DB gives up on a runner that has been silent for 30 s.
    #[level(Decision)]
    #[slow(30)]
    fn silent_runner_is_given_up(mut runner: ScriptedRunner) -> Result<()> {
        runner.is_mute = true;
        expect_patience(&mut runner)?;
        runner.expect_fatal("timeout")
    }

    /// A runner that has promised to close may take longer than that, if it sends keep-alives.
    #[level(Extension("end_of_data"))]
    #[slow(32)]
    fn busy_runner_is_awaited(mut runner: ScriptedRunner) -> Result<()> {
        let rows = runner.read()?;
        runner.idle(Duration::from_secs(32))?;
        runner.complete(&rows)
    }

    /// Without that promise, output that stalls for 30 s is a failure, and not the end.
    #[level(Decision)]
    #[slow(30)]
    fn stalled_output_is_given_up(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::emits().without("end_of_data"))?;
        let (rows, schema) = (runner.read()?, runner.schema()?);
        runner.answer_in(&schema, &[output(&rows[..3])])?;
        expect_patience(&mut runner)?;
        runner.expect_failure()
    }
);

//! Seeks in a SET group.

use udf_wire::Next;

use super::prelude::*;

/// A DB that has sent all input of a SET job, and that input.
fn read_groups(db: Db<'_>) -> Result<(ScriptedRunner, Vec<Row>)> {
    let mut runner = ScriptedRunner::running(db, Job::new(Shape::SetReturns))?;
    let rows = runner.read()?;
    runner.until_run("end_of_data", |it| it.has_data_ended)?;
    Ok((runner, rows))
}

/// Seeks to the first of these rows, and expects just them.
fn check_replay(runner: &mut ScriptedRunner, rows: &[Row]) -> Result<()> {
    runner.say(|it| it.seek(rows[0].id, PLENTY))?;
    runner.until_run("replay_from, the rows and end_of_data", |it| it.has_data_ended)?;
    let replayed = runner.received()?;
    ensure!(
        replayed == rows,
        "expected {} rows again as they were, but got {} others",
        rows.len(),
        replayed.len()
    );
    Ok(())
}

cases!(
    /// After a seek the DB sends replay_from, the rows from there on, and end_of_data again.
    #[level(Decision)]
    fn group_is_replayed(db: Db<'_>) -> Result<()> {
        let (mut runner, rows) = read_groups(db)?;
        check_replay(&mut runner, &rows)?;
        runner.complete(&sums(&rows))
    }

    /// A seek may go to the middle of a group, and may be repeated once it is answered.
    #[level(Decision)]
    fn seeks_may_repeat(db: Db<'_>) -> Result<()> {
        let (mut runner, rows) = read_groups(db)?;
        [10, 9, 11].into_iter().try_for_each(|first| check_replay(&mut runner, &rows[first..]))
    }

    /// Replayed rows cost credit like any others.
    #[level(Decision)]
    fn replay_needs_credit(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::new(Shape::SetReturns))?;
        let rows = runner.read_with(1)?;
        runner.say(|it| it.seek(rows[0].id, 0))?;
        // Granting had stopped, if the input's end came with its free batch.
        let run = runner.run;
        runner.keep_granting(run, 1)?;
        runner.until_run("the replay", |it| !it.is_seeking() && it.rows() == rows.len()).map(drop)
    }

    /// A seek to a row that was never sent fails the call with seek_unavailable.
    #[level(Decision)]
    fn unknown_row_is_unavailable(db: Db<'_>) -> Result<()> {
        let (mut runner, rows) = read_groups(db)?;
        runner.say(|it| it.seek(rows[11].id.wrapping_add(1000), PLENTY))?;
        runner.close_and_expect_failure(&["seek_unavailable"])
    }

    /// A replay_from that answers no seek fails the call.
    #[level(Decision)]
    fn unrequested_replay_fails_the_call(mut runner: ScriptedRunner) -> Result<()> {
        let rows = runner.read()?;
        runner.say(|it| it.replay_from(rows[0].id))?;
        runner.expect_rejection(&rows)
    }

    /// A release frees only what lies before its row, so that row can still be sought.
    #[level(Extension("release"))]
    fn released_row_itself_is_kept(db: Db<'_>) -> Result<()> {
        let (mut runner, rows) = read_groups(db)?;
        runner.say(|it| it.next(Next { row_id: rows[9].id, ..Next::default() }))?;
        runner.round_trip()?;
        check_replay(&mut runner, &rows[9..])
    }

    /// A release of every row is no seek, and the input goes on.
    #[level(Extension("release"))]
    fn everything_may_be_released(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::new(Shape::SetReturns))?;
        runner.say(|it| it.next(Next { row_id: u64::MAX, ..Next::default() }))?;
        let rows = runner.read()?;
        runner.complete(&sums(&rows))
    }
);

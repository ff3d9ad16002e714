//! The shared ring.

use std::fs::File;

use anyhow::Context;
use rustix::fs::{SealFlags, fcntl_get_seals};

use super::prelude::*;
use crate::case::Skip;

/// A DB that has offered a ring, and the ring's file.
fn await_offer(db: Db<'_>, job: Job) -> Result<(ScriptedRunner, File)> {
    let mut runner = ScriptedRunner::connected(db, job.with("ring"))?;
    let greeting = runner.greeting();
    runner.send(greeting)?;
    let has_offered = |it: &Referee| it.control.text("ring_offer").is_some();
    runner.until("ring_offer or a call", |it| has_offered(it) || it.has_opened())?;
    runner.round_trip()?;
    runner.require("ring")?;
    ensure!(has_offered(&runner), Skip("the DB offers no ring".into()));
    let file = runner.peer.take_file().context("ring_offer came without a descriptor")?;
    Ok((runner, file))
}

fn move_to_ring(db: Db<'_>, job: Job) -> Result<ScriptedRunner> {
    let (mut runner, file) = await_offer(db, job)?;
    let ring = Ring::new(file, Role::Runner)?;
    runner.send(Message::control().text("ring_accept", ""))?;
    runner.is_mute = true;
    runner.until("ring_start", |it| it.control.text("ring_start").is_some())?;
    runner.peer.start_ring(ring);
    runner.is_mute = false;
    runner.await_run().map(|()| runner)
}

cases!(
    /// The offered file is sealed against growing and shrinking.
    #[level(Extension("ring"))]
    fn offered_file_is_sealed(db: Db<'_>) -> Result<()> {
        let seals = fcntl_get_seals(await_offer(db, Job::emits())?.1)?;
        ensure!(seals.contains(SealFlags::GROW | SealFlags::SHRINK), "its seals are {seals:?}");
        Ok(())
    }

    /// The DB answers ring_accept with ring_start, and the same bytes go on in the ring.
    #[level(Extension("ring"))]
    fn connection_moves_to_the_ring(db: Db<'_>) -> Result<()> {
        move_to_ring(db, Job::emits().rows(150_000))?.complete_echo()
    }

    /// After ring_decline the connection stays on its socket.
    #[level(Extension("ring"))]
    fn ring_may_be_declined(db: Db<'_>) -> Result<()> {
        let (mut runner, _) = await_offer(db, Job::emits())?;
        runner.greet(Message::control().text("ring_decline", ""))?;
        runner.complete_echo()
    }

    /// When the socket closes, the DB reads what is left in the ring before it reports a loss.
    #[level(Extension("ring"))]
    fn ring_is_drained_at_the_end(db: Db<'_>) -> Result<()> {
        let mut runner = move_to_ring(db, Job::emits())?;
        let rows = runner.read()?;
        runner.answer(&rows)?;
        runner.close_run()?;
        runner.send(Message::control().close_connection())?;
        runner.peer.hang_up();
        runner.expect_success(&rows)
    }

    /// A count that claims more bytes than the ring holds ends the connection.
    #[level(Extension("ring"))]
    fn false_count_ends_the_connection(db: Db<'_>) -> Result<()> {
        let mut runner = move_to_ring(db, Job::emits())?;
        runner.is_mute = true;
        runner.peer.overstate_ring(1 << 40)?;
        runner.expect_failure()
    }
);

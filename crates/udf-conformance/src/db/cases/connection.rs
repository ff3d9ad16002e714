//! The greeting, framing and the close.

use super::prelude::*;

fn check_greeting(db: Db<'_>, job: Job, change: impl FnOnce(Message) -> Message) -> Result<()> {
    let mut runner = ScriptedRunner::connected(db, job)?;
    runner.greet(change(runner.greeting()))?;
    runner.complete_echo()
}

cases!(
    /// A later minor version is no obstacle.
    #[level(Decision)]
    fn minor_version_may_differ(db: Db<'_>) -> Result<()> {
        check_greeting(db, Job::emits(), |it| it.version(2, 9))
    }

    /// Another major version closes the connection with unsupported_version, before any call.
    #[level(Decision)]
    fn other_major_version_is_refused(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::connected(db, Job::emits())?;
        let greeting = runner.greeting().version(3, 0);
        runner.send(greeting)?;
        runner.until("a close", |it| it.control.is_over() || it.has_opened())?;
        ensure!(!runner.has_opened(), "the DB opened a call");
        ensure!(runner.control.ending.is_some(), "the DB hung up without a reason");
        runner.expect_fatal("unsupported_version")
    }

    /// A greeting needs none of its payloads.
    #[level(Spec)]
    fn bare_greeting_is_enough(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::connected(db, Job::returns().without("describe"))?;
        runner.greet(Message::control().version(2, 0))?;
        runner.complete_echo()
    }

    /// Unknown extensions and payloads in the greeting have no effect.
    #[level(Decision)]
    fn unknown_offers_are_ignored(db: Db<'_>) -> Result<()> {
        check_greeting(db, Job::emits().with("teleport"), |it| it.text("weather", "{not json"))
    }

    /// The DB uses no extension that the runner has not offered.
    #[level(Decision)]
    fn only_offered_extensions_are_used(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::emits().without("describe"))?;
        runner.complete_echo()?;
        ensure!(runner.call_names().all(|name| name != "describe"), "the DB called describe");
        ensure!(runner.control.text("ring_offer").is_none(), "the DB offered a ring");
        Ok(())
    }

    /// A DB that wants extensions lists them, as a JSON array, before its first call.
    #[level(Decision)]
    fn extensions_precede_the_first_call(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::connected(db, Job::emits())?;
        let greeting = runner.greeting();
        runner.send(greeting)?;
        runner.until("a call", Referee::has_opened)?;
        let early = runner.control.extensions()?;
        runner.await_run()?;
        runner.complete_echo()?;
        ensure!(runner.control.extensions()? == early, "the list came after the first call");
        Ok(())
    }

    /// Keep-alives and diagnostics on stream 0 disturb nothing.
    #[level(Spec)]
    fn control_traffic_is_harmless(mut runner: ScriptedRunner) -> Result<()> {
        runner.send(Message::control().keep_alive())?;
        runner.send(Message::control().error("internal", "just so that you know"))?;
        runner.complete_echo()
    }

    /// A frame and its buffers may arrive in pieces of any size.
    #[level(Spec)]
    fn bytes_may_trickle(mut runner: ScriptedRunner) -> Result<()> {
        let rows = runner.read()?;
        let whole = Batch { ends_group: true, ..output(&rows) };
        let message = Message::on(runner.run).schema(&runner.schema()?).batch(&whole);
        runner.trickle(message)?;
        runner.close_run()?;
        runner.expect_success(&rows)
    }

    /// A DB that is done starts the two-way close, without an error.
    #[level(Spec)]
    fn db_closes_in_order(mut runner: ScriptedRunner) -> Result<()> {
        runner.complete_echo()?;
        // Its last frame may trail its exit. A DB that outlives its command may also stay connected.
        runner.idle(std::time::Duration::from_secs(5))?;
        let is_clean = runner.control.ending == Some(Ending::Clean);
        ensure!(is_clean || !runner.control.is_over(), "the DB left without a clean close");
        Ok(())
    }

    /// The DB answers CloseConnection in kind, and its open Run has failed.
    #[level(Spec)]
    fn close_is_answered(mut runner: ScriptedRunner) -> Result<()> {
        runner.read()?;
        runner.expect_farewell(Message::control())?;
        runner.expect_failure()
    }

    /// Bytes that are no frame end the connection.
    #[level(Decision)]
    fn garbage_ends_the_connection(mut runner: ScriptedRunner) -> Result<()> {
        runner.peer.send_bytes(&[&32_u32.to_le_bytes()[..], &[0xee; 32]].concat())?;
        runner.expect_fatal("protocol_violation")
    }

    /// A length of 4 GiB ends the connection at once, without waiting for the bytes.
    #[level(Decision)]
    fn huge_frame_is_refused_unread(mut runner: ScriptedRunner) -> Result<()> {
        runner.peer.send_bytes(&u32::MAX.to_le_bytes())?;
        runner.expect_fatal("limit_exceeded")
    }
);

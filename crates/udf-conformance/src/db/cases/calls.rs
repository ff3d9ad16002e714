//! Stream ids, and the calls that a runner opens.

use super::prelude::*;

fn check_fatal(runner: &mut ScriptedRunner, message: Message) -> Result<()> {
    runner.send(message)?;
    runner.expect_fatal("protocol_violation")
}

fn check_refused(runner: &mut ScriptedRunner, opening: Message, codes: &[&str]) -> Result<()> {
    let callback = runner.send(opening)?;
    runner.expect_error(callback, codes)?;
    runner.complete_echo()
}

fn get_connection(stream: u64) -> Message {
    Message::on(stream).open("get_connection").text("connection_name", "NO_SUCH_CONNECTION")
}

const DENIALS: &[&str] = &["permission_denied", "not_found"];

cases!(
    /// A call that the DB does not know is closed with unknown_call, and the Run goes on.
    #[level(Decision)]
    fn unknown_call_is_refused(mut runner: ScriptedRunner) -> Result<()> {
        check_refused(&mut runner, Message::on(2).open("make_coffee"), &["unknown_call"])
    }

    /// get_connection for a name that nobody granted is refused, and the Run goes on.
    #[level(Decision)]
    fn ungranted_connection_is_refused(mut runner: ScriptedRunner) -> Result<()> {
        check_refused(&mut runner, get_connection(2), DENIALS)
    }

    /// get_script for a script that nobody granted is refused, and the Run goes on.
    #[level(Decision)]
    fn ungranted_script_is_refused(mut runner: ScriptedRunner) -> Result<()> {
        let opening = Message::on(2).open("get_script").text("script_name", "NO_SUCH_SCRIPT");
        check_refused(&mut runner, opening, DENIALS)
    }

    /// The DB answers a callback even while its input waits for credit.
    #[level(Spec)]
    fn callback_overtakes_data(db: Db<'_>) -> Result<()> {
        let mut runner = ScriptedRunner::running(db, Job::emits().rows(200_000))?;
        let callback = runner.send(get_connection(2))?;
        runner.expect_error(callback, &[]).map(drop)
    }

    /// Stream ids may skip, and have 64 bits.
    #[level(Decision)]
    fn stream_ids_may_skip(mut runner: ScriptedRunner) -> Result<()> {
        check_refused(&mut runner, get_connection(u64::MAX - 101), DENIALS)
    }

    /// A batch for a closed call is dropped together with its buffers.
    #[level(Decision)]
    fn batch_for_closed_call_is_skipped(mut runner: ScriptedRunner) -> Result<()> {
        runner.round_trip()?;
        runner.send(Message::on(2).batch(&batch([doubles(vec![f64::MAX; 20_000])])))?;
        runner.complete_echo()
    }

    /// Odd streams are the DB's. A runner that opens one loses the connection.
    #[level(Decision)]
    fn odd_stream_ends_the_connection(mut runner: ScriptedRunner) -> Result<()> {
        let stream = runner.run + 1000;
        check_fatal(&mut runner, get_connection(stream))
    }

    /// Opening a stream again ends the connection.
    #[level(Decision)]
    fn reused_stream_ends_the_connection(mut runner: ScriptedRunner) -> Result<()> {
        runner.round_trip()?;
        check_fatal(&mut runner, get_connection(2))
    }

    /// A frame for a stream above the highest opened one ends the connection.
    #[level(Decision)]
    fn unopened_stream_ends_the_connection(mut runner: ScriptedRunner) -> Result<()> {
        check_fatal(&mut runner, Message::on(4).grant(1))
    }

    /// Diagnostics and unknown payloads in a Run disturb nothing.
    #[level(Spec)]
    fn diagnostic_does_not_close(mut runner: ScriptedRunner) -> Result<()> {
        runner.say(|it| it.text("progress", "half").error("script_error", "only a warning"))?;
        runner.complete_echo()
    }
);

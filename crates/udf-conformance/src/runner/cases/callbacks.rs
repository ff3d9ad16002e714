//! The calls that a runner opens.

use serde_json::json;

use super::prelude::*;

/// Starts a script on one name, and waits for its callback.
fn provoke(db: &mut ScriptedDb, script: &str, name: &str) -> Result<(u64, u64)> {
    let call = db.run(&of_text(script), &[scalar([texts([name])])])?;
    db.until_opened_by(call)?;
    Ok((call, db.accept()?))
}

fn check_request(
    db: &mut ScriptedDb,
    callback: u64,
    call: &str,
    payload: &str,
    value: &str,
) -> Result<()> {
    ensure!(db[callback].name == call, "the callback is {:.60}", db[callback].name);
    let sent = db.expect_text(callback, payload)?;
    ensure!(sent == value, "{payload} is {sent:.60}");
    Ok(())
}

fn login(callback: u64, user: &str) -> Message {
    let information = json!({"kind": "password", "address": "", "user": user, "password": "none"});
    Message::on(callback).text("connection_information", information.to_string())
}

fn expect_result(db: &mut ScriptedDb, call: u64, text: &str) -> Result<()> {
    db.expect_output(call, &scalar([texts([text])]))
}

/// Answers `get_connection` badly, and expects the `Run` to fail alone.
fn check_bad_answer(db: &mut ScriptedDb, answer: impl FnOnce(Message) -> Message) -> Result<()> {
    let (call, callback) = provoke(db, "connection_user", "SALES")?;
    db.send(answer(Message::on(callback)).close())?;
    db.expect_call_fault(call, &[])
}

impl ScriptedDb {
    fn until_opened_by(&mut self, call: u64) -> Result<()> {
        self.until("a callback", |it| it.has_opened() || it[call].ending.is_some())?;
        match &self[call].ending {
            Some(ending) => anyhow::bail!("expected a callback, but the call closed {ending}"),
            None => Ok(()),
        }
    }
}

cases!(
    /// get_connection opens on an even stream with connection_name, and its answer reaches the
    /// script.
    #[level(Spec)]
    fn get_connection_is_used(mut db: ScriptedDb) -> Result<()> {
        let (call, callback) = provoke(&mut db, "connection_user", "SALES")?;
        check_request(&mut db, callback, "get_connection", "connection_name", "SALES")?;
        db.send(login(callback, "zoë").close())?;
        expect_result(&mut db, call, "zoë")
    }

    /// get_script opens with script_name, and its answer reaches the script as plain text.
    #[level(Spec)]
    fn get_script_is_used(mut db: ScriptedDb) -> Result<()> {
        let (call, callback) = provoke(&mut db, "script_source", "LIBRARY")?;
        check_request(&mut db, callback, "get_script", "script_name", "LIBRARY")?;
        db.send(Message::on(callback).text("script", "\"not JSON\n").close())?;
        expect_result(&mut db, call, "\"not JSON\n")
    }

    /// An answer may come before the close, among other payloads.
    #[level(Spec)]
    fn answer_may_precede_the_close(mut db: ScriptedDb) -> Result<()> {
        let (call, callback) = provoke(&mut db, "connection_user", "SALES")?;
        db.send(Message::on(callback).text("progress", "looking it up"))?;
        db.send(login(callback, "ann"))?;
        db.send(Message::on(callback).close())?;
        expect_result(&mut db, call, "ann")
    }

    /// Each callback has a new stream, and each row gets the answer to its own.
    #[level(Spec)]
    fn each_callback_has_its_own_stream(mut db: ScriptedDb) -> Result<()> {
        let call = db.run(&of_text("connection_user"), &[scalar([texts(["A", "B", "C"])])])?;
        for _ in 0..3 {
            db.until_opened_by(call)?;
            let callback = db.accept()?;
            let name = db.expect_text(callback, "connection_name")?;
            db.send(login(callback, &format!("user of {name}")).close())?;
        }
        db.expect_output(call, &scalar([texts(["user of A", "user of B", "user of C"])]))
    }

    /// The callbacks of two calls may be open together, and answered in either order.
    #[level(Spec)]
    fn answers_may_come_out_of_order(mut db: ScriptedDb) -> Result<()> {
        let (first, first_callback) = provoke(&mut db, "connection_user", "ONE")?;
        let second = db.start_bare(&of_text("connection_user"))?;
        db.finish_input(second, &[scalar([texts(["TWO"])])])?;
        let second_callback = db.accept()?;
        db.send(login(second_callback, "second").close())?;
        expect_result(&mut db, second, "second")?;
        db.send(login(first_callback, "first").close())?;
        expect_result(&mut db, first, "first")
    }

    /// A runner opens no call while the DB has none open.
    #[level(Spec)]
    fn idle_runner_opens_nothing(mut db: ScriptedDb) -> Result<()> {
        db.send(Message::control().payloads(of_text("connection_user").metadata()))?;
        db.round_trip()?;
        ensure!(!db.has_opened(), "the runner opened a call");
        Ok(())
    }

    /// The script_name of get_script is no metadata: the next Run still has its own script.
    #[level(Decision)]
    fn get_script_sets_no_metadata(mut db: ScriptedDb) -> Result<()> {
        let (call, callback) = provoke(&mut db, "script_source", "add")?;
        db.send(Message::on(callback).text("script_name", "add").text("script", "1").close())?;
        expect_result(&mut db, call, "1")?;
        let next = db.start_bare(&of_text("script_source"))?;
        db.finish_input(next, &[scalar([texts(["OTHER"])])])?;
        db.until_opened_by(next)
    }

    /// A refused callback fails the script that needs it, and nothing else.
    #[level(Spec)]
    fn refusal_fails_the_script(mut db: ScriptedDb) -> Result<()> {
        check_bad_answer(&mut db, |it| it.error("permission_denied", "not for you"))
    }

    /// An answer that is not what its schema says fails the script, and nothing else.
    #[level(Decision)]
    fn malformed_answer_fails_the_script(mut db: ScriptedDb) -> Result<()> {
        check_bad_answer(&mut db, |it| it.text("connection_information", r#"{"kind": "pass"#))
    }

    /// A callback that closes without its answer fails the script, which gets no made-up value.
    #[level(Decision)]
    fn missing_answer_fails_the_script(mut db: ScriptedDb) -> Result<()> {
        check_bad_answer(&mut db, |it| it)
    }

    /// A Run may be cancelled while its callback is open. The callback then closes with cancelled.
    #[level(Decision)]
    fn cancel_during_a_callback_is_survived(mut db: ScriptedDb) -> Result<()> {
        let (call, callback) = provoke(&mut db, "connection_user", "SALES")?;
        db.send(Message::on(call).close())?;
        db.expect_call_fault(callback, &["cancelled"])
    }
);

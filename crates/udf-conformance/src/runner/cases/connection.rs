//! The greeting, stream 0 and the close.

use super::prelude::*;
use crate::case::Fixture;

cases!(
    /// The runner speaks first, with ServerCapabilities on stream 0.
    #[level(Spec)]
    fn runner_greets_first(runner: Runner<'_>) -> Result<()> {
        ScriptedDb::greeted(runner).map(drop)
    }

    /// The greeting names major version 2.
    #[level(Decision)]
    fn version_is_two(db: ScriptedDb) -> Result<()> {
        let major = db.control.version.unwrap_or_default().major;
        ensure!(major == 2, "the major version is {major}");
        Ok(())
    }

    /// If the greeting names the protocol on top of the frames, that is exasol.udf 2.0-dev.
    #[level(Decision)]
    fn high_level_protocol_is_named_rightly(db: ScriptedDb) -> Result<()> {
        for (name, wanted) in [("high_level_name", "exasol.udf"), ("high_level_version", "2.0-dev")]
        {
            let value = db.control.text(name).unwrap_or(wanted);
            ensure!(value == wanted, "{name} is {value:.60}");
        }
        Ok(())
    }

    /// If the greeting lists extensions, it does so as a JSON array of names.
    #[level(Decision)]
    fn extensions_are_an_array_of_names(db: ScriptedDb) -> Result<()> {
        db.control.extensions().map(drop)
    }

    /// A DB may start calling without a word about extensions.
    #[level(Decision)]
    fn extensions_need_no_answer(runner: Runner<'_>) -> Result<()> {
        ScriptedDb::greeted(runner)?.expect_service()
    }

    /// Extensions that only the DB lists have no effect.
    #[level(Decision)]
    fn unknown_extensions_are_ignored(runner: Runner<'_>) -> Result<()> {
        let mut db = ScriptedDb::greeted(runner)?;
        db.answer(&["teleport", "end_of_data", ""])?;
        db.expect_service()
    }

    /// The DB may send keep-alives too.
    #[level(Spec)]
    fn keep_alive_is_accepted(mut db: ScriptedDb) -> Result<()> {
        db.send(Message::control().keep_alive())?;
        db.expect_service()
    }

    /// A payload on stream 0 whose name the runner does not know has no effect.
    #[level(Decision)]
    fn unknown_control_payload_is_ignored(mut db: ScriptedDb) -> Result<()> {
        db.send(Message::control().text("weather", "{not json"))?;
        db.expect_service()
    }

    /// An Error on stream 0 without a close is a diagnostic, and the connection goes on.
    #[level(Spec)]
    fn diagnostic_does_not_close(mut db: ScriptedDb) -> Result<()> {
        db.send(Message::control().error("internal", "just so that you know"))?;
        db.expect_service()
    }

    /// The runner answers CloseConnection in kind, and then closes its socket.
    #[level(Spec)]
    fn close_is_answered(mut db: ScriptedDb) -> Result<()> {
        db.expect_service()?;
        db.expect_farewell(Message::control())
    }

    /// A CloseConnection with an Error is answered too.
    #[level(Spec)]
    fn abnormal_close_is_answered(mut db: ScriptedDb) -> Result<()> {
        db.expect_farewell(Message::control().error("internal", "the DB gives up"))
    }

    /// CloseConnection does not wait for open calls: it ends them.
    #[level(Spec)]
    fn close_ends_open_calls(mut db: ScriptedDb) -> Result<()> {
        db.start(&add())?;
        db.round_trip()?;
        db.expect_farewell(Message::control())
    }

    /// A runner serves several connections at once, and equal stream ids on them are unrelated.
    #[level(Spec)]
    fn connections_are_independent(runner: Runner<'_>) -> Result<()> {
        let (mut first, mut second) = (ScriptedDb::set_up(runner)?, ScriptedDb::set_up(runner)?);
        let (adding, echoing) = (first.start(&add())?, second.start(&echo_doubles())?);
        second.complete_echo(echoing, &numbers(3))?;
        first.complete_add(adding)
    }

    /// A DB that vanishes in the middle of a call does no harm to another connection.
    #[level(Spec)]
    fn lost_connection_spares_others(runner: Runner<'_>) -> Result<()> {
        let (mut staying, mut leaving) = (ScriptedDb::set_up(runner)?, ScriptedDb::set_up(runner)?);
        let call = staying.start(&add())?;
        leaving.run(&echo_doubles(), &[numbers(100_000)])?;
        leaving.peer.hang_up();
        staying.complete_add(call)
    }
);

//! Keep-alives, and scripts that block.

use std::time::Duration;

use super::prelude::*;

/// Starts a script that blocks for far longer than the case needs.
fn block(db: &mut ScriptedDb) -> Result<u64> {
    let call = db.run(&of_double("sleep"), &[values([25.0])])?;
    db.round_trip().map(|()| call)
}

fn check_still_blocked(db: &ScriptedDb, call: u64) -> Result<()> {
    ensure!(db[call].rows() == 0 && db[call].ending.is_none(), "the sleeping call ended first");
    Ok(())
}

cases!(
    /// A script that blocks does not hold up other calls on its connection.
    #[level(Decision)]
    fn blocked_script_spares_other_calls(mut db: ScriptedDb) -> Result<()> {
        let call = block(&mut db)?;
        db.expect_service()?;
        check_still_blocked(&db, call)
    }

    /// The runner goes on handling its socket while a script blocks, so it answers a close.
    #[level(Spec)]
    fn blocked_script_does_not_delay_close(mut db: ScriptedDb) -> Result<()> {
        let call = block(&mut db)?;
        db.expect_farewell(Message::control())?;
        ensure!(db[call].rows() == 0, "the answer waited for the sleeping call");
        Ok(())
    }

    /// A call whose script blocks can be cancelled, and the connection goes on.
    #[level(Decision)]
    fn blocked_script_can_be_cancelled(mut db: ScriptedDb) -> Result<()> {
        let call = block(&mut db)?;
        db.send(Message::on(call).close())?;
        db.expect_service()
    }

    /// The runner sends keep-alives, again and again.
    #[level(Spec)]
    #[slow(20)]
    fn keep_alives_are_regular(mut db: ScriptedDb) -> Result<()> {
        db.until("two keep-alives", |it| it.control.keep_alives >= 2)
    }

    /// A runner that has sent nothing for 5 s sends a keep-alive, whatever it receives meanwhile.
    #[level(Decision)]
    #[slow(5)]
    fn keep_alive_follows_five_silent_seconds(mut db: ScriptedDb) -> Result<()> {
        db.expect_service()?;
        db.expect_keep_alive()
    }

    /// Keep-alives go on while a script blocks.
    #[level(Decision)]
    #[slow(5)]
    fn keep_alives_outlast_a_blocked_script(mut db: ScriptedDb) -> Result<()> {
        let call = block(&mut db)?;
        db.expect_keep_alive()?;
        check_still_blocked(&db, call)
    }

    /// A runner asks no keep-alives of a DB: a call survives more than 30 s of silence.
    #[level(Decision)]
    #[slow(32)]
    fn silent_db_is_tolerated(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&add())?;
        db.is_mute = true;
        db.idle(Duration::from_secs(32))?;
        db.is_mute = false;
        db.complete_add(call)
    }
);

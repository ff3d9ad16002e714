//! Seeks, and the release of rows.

use anyhow::Context;

use super::prelude::*;
use crate::case::Skip;

cases!(
    /// A runner's output cannot be replayed, so a seek in it fails the call with seek_unavailable.
    #[level(Decision)]
    fn unservable_seek_fails_the_call(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&echo_doubles())?;
        db.feed(call, &[numbers(3)])?;
        db.until_rows(call, 3)?;
        db.send(Message::on(call).seek(FIRST_ROW + 1000, 1000))?;
        db.expect_call_fault(call, &["seek_unavailable"])
    }

    /// A replay_from that answers no seek fails the call with protocol_violation.
    #[level(Decision)]
    fn unrequested_replay_fails_the_call(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&total())?;
        db.send(Message::on(call).replay_from(FIRST_ROW))?;
        db.expect_call_fault(call, &["protocol_violation"])
    }

    /// A group of 1 MiB is passed over twice, by keeping it or by a seek that drops what was
    /// already on its way.
    #[level(Decision)]
    fn large_group_is_read_twice(mut db: ScriptedDb) -> Result<()> {
        let (large, output) = shares(1, 1 << 17);
        db.check(&share(), &pieces(&large, 10_000), &Batch { row_ids: None, ..output })
    }

    /// A runner that seeks in a group of 10 MiB gets it whole again, and has not released its rows.
    #[level(Extension("release"))]
    #[slow(20)]
    fn released_rows_are_not_sought(mut db: ScriptedDb) -> Result<()> {
        let (call, (input, output)) = (db.start(&share())?, shares(1, 5 << 18));
        db.complete(call, &pieces(&input, 50_000), &Batch { row_ids: None, ..output })?;
        let has_sought = db[call].grants.iter().any(|next| next.reset);
        ensure!(has_sought, Skip("the runner kept the group, and did not seek".into()));
        let kept_from = db[call].grants.iter().try_fold(0, |released, next| match next.reset {
            true => (next.row_id >= released).then_some(released),
            false => Some(released.max(next.row_id)),
        });
        kept_from.map(drop).context("it sought a row before the one that it had released")
    }
);

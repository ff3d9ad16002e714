//! Stream ids, and the opening and closing of calls.

use udf_wire::{DataSchema, Payload};

use super::prelude::*;

fn start_add_on(db: &mut ScriptedDb, stream: u64) -> Result<u64> {
    db.begin(
        Message::on(stream).open("Run").payloads(add().metadata()).schema(&add().input_schema()?),
    )
}

/// Opens `count` calls of `echo` under the same metadata.
fn start_echoes(db: &mut ScriptedDb, count: usize) -> Result<Vec<u64>> {
    db.send(Message::control().payloads(echo_doubles().metadata()))?;
    (0..count).map(|_| db.start_bare(&echo_doubles())).collect()
}

fn check_cancel(db: &mut ScriptedDb, close: impl FnOnce(Message) -> Message) -> Result<()> {
    let call = db.start(&echo_doubles())?;
    db.feed(call, &[Batch { ends_group: false, ..numbers(10) }])?;
    db.send(close(Message::on(call)))?;
    db.expect_service()
}

cases!(
    /// A connection carries one call after another.
    #[level(Spec)]
    fn calls_follow_each_other(mut db: ScriptedDb) -> Result<()> {
        (0..20).try_for_each(|_| db.expect_service())
    }

    /// Calls on different streams run side by side, and a later one may finish first.
    #[level(Spec)]
    fn later_call_may_finish_first(mut db: ScriptedDb) -> Result<()> {
        let calls = start_echoes(&mut db, 2)?;
        db.complete_echo(calls[1], &numbers(2))?;
        db.complete_echo(calls[0], &numbers(5))
    }

    /// The batches of many calls may alternate, and each call keeps its own rows in their order.
    #[level(Spec)]
    fn interleaved_calls_keep_their_rows(mut db: ScriptedDb) -> Result<()> {
        let calls = start_echoes(&mut db, 32)?;
        let rows_of = |call: u64| scalar([doubles((0..4).map(|row| (10 * call + row) as f64))]);
        for row in 0..4 {
            calls.iter().try_for_each(|call| db.feed(*call, &[rows_of(*call).slice(row, 1)]))?;
        }
        calls.iter().try_for_each(|call| db.end_feed(*call))?;
        calls.iter().try_for_each(|call| db.expect_output(*call, &rows_of(*call)))
    }

    /// Stream ids have 64 bits.
    #[level(Spec)]
    fn stream_ids_have_64_bits(mut db: ScriptedDb) -> Result<()> {
        let call = start_add_on(&mut db, u64::MAX - 100)?;
        db.complete_add(call)
    }

    /// Stream ids may skip, the first one too.
    #[level(Decision)]
    fn stream_ids_may_skip(mut db: ScriptedDb) -> Result<()> {
        [41, 1001].into_iter().try_for_each(|stream| {
            start_add_on(&mut db, stream)?;
            db.complete_add(stream)
        })
    }

    /// Even streams are the runner's. A DB that opens one loses the connection.
    #[level(Decision)]
    fn even_stream_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        db.expect_fatal(Message::on(2).open("echo_stream"))
    }

    /// A stream is used once. Opening it again ends the connection.
    #[level(Decision)]
    fn reused_stream_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("echo_stream", Message::close)?;
        db.expect_fatal(Message::on(call).open("echo_stream"))
    }

    /// Stream ids rise. Opening one below the highest ends the connection, even if it is unused.
    #[level(Decision)]
    fn falling_stream_id_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        db.send(Message::on(9).open("echo_stream"))?;
        db.expect_fatal(Message::on(5).open("echo_stream"))
    }

    /// A frame for a stream above the highest opened one ends the connection.
    #[level(Decision)]
    fn unopened_stream_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        db.expect_fatal(Message::on(3).grant(1))
    }

    /// Each parity has its own highest id, so the DB's calls do not make an even stream known.
    #[level(Decision)]
    fn parities_are_counted_apart(mut db: ScriptedDb) -> Result<()> {
        db.send(Message::on(9).open("echo_stream"))?;
        db.expect_fatal(Message::on(2).close())
    }

    /// A frame for a skipped stream below the highest opened one is dropped.
    #[level(Decision)]
    fn frame_for_skipped_stream_is_dropped(mut db: ScriptedDb) -> Result<()> {
        let call = start_add_on(&mut db, 9)?;
        db.send(Message::on(5).grant(1).close())?;
        db.complete_add(call)
    }

    /// A batch for a closed call is dropped together with its buffers.
    #[level(Decision)]
    fn batch_for_closed_call_is_skipped(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("no_such_call", |it| it)?;
        db.expect_error(call, &[])?;
        db.send(Message::on(call).batch(&numbers(20_000)))?;
        db.expect_service()
    }

    /// Stream 0 carries no call. OpenCall there ends the connection.
    #[level(Decision)]
    fn call_on_stream_zero_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        db.expect_fatal(Message::control().open("echo_stream"))
    }

    /// CloseConnection on a call's stream is a fault that ends the connection.
    #[level(Decision)]
    fn misplaced_close_ends_the_connection(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&add())?;
        db.expect_fatal(Message::on(call).close_connection())
    }

    /// A call that the runner does not know is closed with unknown_call, and harms nothing else.
    #[level(Decision)]
    fn unknown_call_is_refused(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("make_coffee", |it| it)?;
        db.expect_call_fault(call, &["unknown_call"])
    }

    /// The buffers that come with a refused call are skipped.
    #[level(Decision)]
    fn refused_call_leaves_no_bytes_behind(mut db: ScriptedDb) -> Result<()> {
        let rows = batch([doubles(vec![f64::MAX; 20_000])]);
        let schema = DataSchema::new(rows.columns.schema())?;
        let call = db.open("make_coffee", |it| it.schema(&schema).batch(&rows))?;
        db.expect_call_fault(call, &["unknown_call"])
    }

    /// Payloads of unknown names have no effect on a call, whether text or binary.
    #[level(Decision)]
    fn unknown_payloads_are_ignored(mut db: ScriptedDb) -> Result<()> {
        let call = db.begin(db.run_opening(&add())?.text("trace_id", "17"))?;
        db.send(Message::on(call).payloads([Payload::binary("blob", vec![0xff, 0, 0xfe])]))?;
        db.complete_add(call)
    }

    /// An Error without a close is a diagnostic, and the call goes on.
    #[level(Spec)]
    fn diagnostic_does_not_close(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&add())?;
        db.send(Message::on(call).error("internal", "just so that you know"))?;
        db.complete_add(call)
    }

    /// The DB may close a call at any time, and the connection goes on.
    #[level(Spec)]
    fn db_may_cancel(mut db: ScriptedDb) -> Result<()> {
        check_cancel(&mut db, Message::close)
    }

    /// A CloseCall with an Error ends only its call.
    #[level(Spec)]
    fn db_may_fail_a_call(mut db: ScriptedDb) -> Result<()> {
        check_cancel(&mut db, |it| it.error("internal", "the query has failed").close())
    }

    /// A frame may open a call and close it again.
    #[level(Decision)]
    fn call_may_open_and_close_at_once(mut db: ScriptedDb) -> Result<()> {
        let opening = db.run_opening(&add())?.batch(&sums().0);
        db.send(opening.close())?;
        db.expect_service()
    }

    /// After a CloseCall the runner sends nothing on that stream, not even for new credit.
    #[level(Spec)]
    fn closed_call_falls_silent(mut db: ScriptedDb) -> Result<()> {
        let call = db.open_run(&echo_doubles())?;
        db.feed(call, &pieces(&numbers(20), 10))?;
        db.until_call(call, "the free first batch", |it| !it.batches.is_empty())?;
        db.send(Message::on(call).close())?;
        // What was under way may cross the close.
        db.expect_service()?;
        let late_frames = db[call].late_frames;
        db.send(Message::on(call).grant(PLENTY))?;
        db.expect_service()?;
        ensure!(db[call].late_frames == late_frames, "frames came long after the close");
        Ok(())
    }

    /// A script's failure ends its call with an Error, and leaves the others running.
    #[level(Spec)]
    fn failure_spares_other_calls(mut db: ScriptedDb) -> Result<()> {
        let script = of_double("checked_sqrt");
        let (healthy, failing) = (db.start(&script)?, db.start_bare(&script)?);
        db.finish_input(failing, &[values([-1.0])])?;
        db.expect_error(failing, &[])?;
        db.complete(healthy, &[values([4.0])], &values([2.0]))
    }
);

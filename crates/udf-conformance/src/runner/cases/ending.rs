//! How a data stream and a `Run` end.

use super::prelude::*;

cases!(
    /// A Run works without end_of_data: the DB takes the output, and then closes the call.
    #[level(Spec)]
    fn db_may_close_once_it_has_the_output(runner: Runner<'_>) -> Result<()> {
        let (mut db, (input, output)) = (ScriptedDb::greeted(runner)?, sums());
        let call = db.start(&add())?;
        db.feed(call, &pieces(&input, 2))?;
        db.expect_output(call, &output)?;
        db.expect_service()
    }

    /// The output of finished rows is sent before the runner waits for more input.
    #[level(Decision)]
    fn finished_rows_are_not_held_back(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&split_words())?;
        db.feed(call, &[scalar([texts(["a b c", "d"])]).slice(0, 1)])?;
        check_rows(&db.until_rows(call, 3)?.batches, &batch([texts(["a", "b", "c"])]))
    }

    /// The runner does not close a Run cleanly before the DB has ended its input.
    #[level(Decision)]
    fn no_clean_close_before_the_end(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&echo_doubles())?;
        db.feed(call, &[numbers(3)])?;
        db.until_rows(call, 3)?;
        db.expect_service()?;
        ensure!(db[call].is_open(), "the call was closed at the end of a group");
        Ok(())
    }

    /// end_of_data applies after the batch in its frame.
    #[level(Decision)]
    fn end_follows_the_batch_of_its_frame(mut db: ScriptedDb) -> Result<()> {
        let (call, input) = (db.start(&total())?, addends([(GROUP, 1), (GROUP, 2)]));
        db.send(Message::on(call).end_of_data().batch(&Batch { ends_group: false, ..input }))?;
        db.expect_output(call, &totals([(GROUP, 3)]))
    }

    /// A batch after end_of_data is never taken as input.
    #[level(Decision)]
    fn batch_after_the_end_is_not_used(mut db: ScriptedDb) -> Result<()> {
        let (call, rows) = (db.start(&echo_doubles())?, numbers(2));
        db.send(Message::on(call).end_of_data())?;
        db.send(Message::on(call).batch(&rows))?;
        db.expect_service()?;
        ensure!(db[call].rows() == 0, "the late rows were answered");
        Ok(())
    }

    /// The runner closes a Run by itself once the input has ended and the output is sent.
    #[level(Extension("end_of_data"))]
    fn runner_closes_when_done(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&echo_doubles())?;
        db.feed(call, &[numbers(3)])?;
        db.until_rows(call, 3)?;
        db.end_feed(call)?;
        db.expect_close(call).map(drop)
    }

    /// The close waits until credit has let all of the output go.
    #[level(Extension("end_of_data"))]
    fn close_waits_for_the_output(mut db: ScriptedDb) -> Result<()> {
        let (call, rows) = (db.open_run(&echo_doubles())?, numbers(20));
        db.feed(call, &[rows.slice(0, 1)])?;
        db.await_free_rows(call)?;
        db.finish_input(call, &[rows.slice(1, 19)])?;
        db.expect_service()?;
        db.keep_granting(call, PLENTY)?;
        db.expect_output(call, &rows)
    }

    /// Input of only a schema gives no rows and a clean close.
    #[level(Extension("end_of_data"))]
    fn empty_input_closes_cleanly(mut db: ScriptedDb) -> Result<()> {
        db.check(&add(), &[], &numbers(0))
    }

    /// end_of_data needs neither a schema nor credit.
    #[level(Extension("end_of_data"))]
    fn end_needs_no_schema(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("Run", |it| it.payloads(add().metadata()).end_of_data())?;
        db.expect_output(call, &numbers(0))
    }

    /// Without rows there is no group, so a SET script gives nothing.
    #[level(Extension("end_of_data"))]
    fn empty_input_has_no_group(mut db: ScriptedDb) -> Result<()> {
        db.check(&total(), &[], &totals([]))
    }

    /// A Run that emits nothing closes without ever getting credit.
    #[level(Extension("end_of_data"))]
    fn close_needs_no_credit(mut db: ScriptedDb) -> Result<()> {
        let call = db.open_run(&split_words())?;
        db.complete(call, &[scalar([texts(["", " "])])], &batch([texts([""; 0])]))
    }
);

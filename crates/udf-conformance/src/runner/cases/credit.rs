//! Credit, in both directions.

use udf_wire::Next;

use super::prelude::*;
use crate::case::{needed_more_grants, rows_that_overrun};

/// Opens `echo`, and has it spend its free batch on one row. Returns the rows that are left.
fn spend_free_batch(db: &mut ScriptedDb, script: &Script, rows: &Batch) -> Result<(u64, Batch)> {
    let call = db.open_run(script)?;
    db.feed(call, &[rows.slice(0, 1)])?;
    db.until_call(call, "the free first batch", |it| !it.batches.is_empty())?;
    Ok((call, rows.slice(1, rows.rows() - 1)))
}

/// The referee fails the case if the output overruns the window.
fn check_window(db: &mut ScriptedDb, window: u32, count: u32) -> Result<()> {
    let rows = numbers(count);
    let (call, rest) = spend_free_batch(db, &echo_doubles(), &rows)?;
    db.keep_granting(call, window)?;
    db.complete(call, &[rest], &rows)
}

fn long_texts(count: usize, len: usize) -> Batch {
    scalar([texts((0..count).map(|row| format!("{row:08}").repeat(len / 8)))])
}

cases!(
    /// The DB's first batch needs no credit, and may be large.
    #[level(Spec)]
    fn first_input_batch_is_free(mut db: ScriptedDb) -> Result<()> {
        let rows = numbers(200_000);
        let call = db.begin(db.run_opening(&echo_doubles())?.batch(&rows))?;
        db.complete(call, &[], &rows)
    }

    /// The runner's first batch is free, so a one-row call needs no Next at all.
    #[level(Decision)]
    fn first_output_batch_is_free(mut db: ScriptedDb) -> Result<()> {
        let call = db.open_run(&echo_doubles())?;
        db.finish_input(call, &[numbers(1)])?;
        db.await_free_rows(call)?;
        db.expect_output(call, &numbers(1))
    }

    /// Without credit, no batch follows the first.
    #[level(Spec)]
    fn second_batch_waits_for_credit(mut db: ScriptedDb) -> Result<()> {
        let (call, rows) = (db.open_run(&echo_doubles())?, numbers(300));
        for piece in pieces(&rows, 100) {
            db.feed(call, &[piece])?;
            db.round_trip()?;
        }
        let other = db.start_bare(&echo_doubles())?;
        db.complete_echo(other, &rows)?;
        db.keep_granting(call, PLENTY)?;
        db.complete(call, &[], &rows)
    }

    /// A grant of nothing allows nothing.
    #[level(Decision)]
    fn zero_grant_allows_nothing(mut db: ScriptedDb) -> Result<()> {
        let rows = numbers(10);
        let (call, rest) = spend_free_batch(&mut db, &echo_doubles(), &rows)?;
        db.feed(call, &[rest])?;
        db.send(Message::on(call).grant(0))?;
        db.expect_service()?;
        db.keep_granting(call, PLENTY)?;
        db.complete(call, &[], &rows)
    }

    /// Credit may come before the schema, with the opening.
    #[level(Spec)]
    fn grant_may_precede_the_schema(mut db: ScriptedDb) -> Result<()> {
        let call = db.open("Run", |it| it.payloads(echo_doubles().metadata()).grant(PLENTY))?;
        db.send(Message::on(call).schema(&echo_doubles().input_schema()?))?;
        db.feed(call, &[numbers(20).slice(0, 10)])?;
        db.until_rows(call, 10)?;
        db.complete(call, &[numbers(20).slice(10, 10)], &numbers(20))
    }

    /// One grant pays for any number of batches.
    #[level(Decision)]
    fn one_grant_covers_many_batches(mut db: ScriptedDb) -> Result<()> {
        let call = db.open_run(&echo_doubles())?;
        db.send(Message::on(call).grant(1 << 20))?;
        for (sent, piece) in (1..).zip(pieces(&numbers(10), 1)) {
            db.feed(call, &[piece])?;
            db.until_rows(call, sent)?;
        }
        Ok(())
    }

    /// Grants add up: a small one does not replace a large one.
    #[level(Decision)]
    fn grants_add_up(mut db: ScriptedDb) -> Result<()> {
        let rows = numbers(500);
        let (call, rest) = spend_free_batch(&mut db, &echo_doubles(), &rows)?;
        db.send(Message::on(call).grant(1 << 20))?;
        db.send(Message::on(call).grant(1))?;
        db.complete(call, &[rest], &rows)
    }

    /// Credit may add up to more than 32 bits can count.
    #[level(Decision)]
    fn credit_may_pass_four_gibibytes(mut db: ScriptedDb) -> Result<()> {
        let rows = numbers(500);
        let (call, rest) = spend_free_batch(&mut db, &echo_doubles(), &rows)?;
        db.send(Message::on(call).grant(u32::MAX))?;
        db.send(Message::on(call).grant(1))?;
        db.complete(call, &[rest], &rows)
    }

    /// The runner cuts its batches to fit its credit, and the pieces have the right ids.
    #[level(Decision)]
    fn output_is_cut_to_fit(mut db: ScriptedDb) -> Result<()> {
        check_window(&mut db, 1000, 2000)
    }

    /// With any positive credit the runner sends its next row, alone if it does not fit.
    #[level(Decision)]
    fn one_byte_moves_one_row(mut db: ScriptedDb) -> Result<()> {
        check_window(&mut db, 1, 20)
    }

    /// A row that did not fit leaves a debt, which later grants pay off first.
    #[level(Decision)]
    fn debt_is_paid_first(mut db: ScriptedDb) -> Result<()> {
        let rows = long_texts(3, 10_000);
        let (call, rest) = spend_free_batch(&mut db, &echo([Column::text()]), &rows)?;
        db.await_free_rows(call)?;
        db.feed(call, &[rest])?;
        db.send(Message::on(call).grant(10))?;
        db.until_rows(call, 2)?;
        db.send(Message::on(call).grant(5000))?;
        db.expect_service()?;
        db.keep_granting(call, 1)?;
        db.complete(call, &[], &rows)
    }

    /// Credit belongs to one call. A call without any does not hold up another.
    #[level(Spec)]
    fn starved_call_spares_others(mut db: ScriptedDb) -> Result<()> {
        let starved = db.open_run(&echo_doubles())?;
        db.feed(starved, &pieces(&numbers(50_000), 10_000))?;
        let other = db.start_bare(&echo_doubles())?;
        db.complete(other, &pieces(&numbers(1000), 100), &numbers(1000))
    }

    /// Without reset, the row_id of a Next moves nothing.
    #[level(Spec)]
    fn row_id_without_reset_is_no_seek(mut db: ScriptedDb) -> Result<()> {
        let (call, rows) = (db.open_run(&echo_doubles())?, numbers(10));
        let next = Next { byte_budget: PLENTY, reset: false, row_id: FIRST_ROW + 5 };
        db.send(Message::on(call).next(next))?;
        db.complete(call, &pieces(&rows, 3), &rows)
    }

    /// A runner that has consumed its input and wants more asks for it with Next.
    #[level(Spec)]
    fn runner_grants_when_drained(mut db: ScriptedDb) -> Result<()> {
        let call = db.start(&total())?;
        db.feed(call, &[addends([(GROUP, 1), (GROUP, 2)]).slice(0, 1)])?;
        db.until_call(call, "credit", |it| it.credit() > 0).map(drop)
    }

    /// The runner grants again as it consumes, for as long as the input lasts.
    #[level(Spec)]
    fn grants_keep_coming(mut db: ScriptedDb) -> Result<()> {
        let rows = long_texts(768, 16 << 10);
        let call = db.start(&echo([Column::text()]))?;
        db.complete(call, &pieces(&rows, 32), &rows)?;
        needed_more_grants(&db[call])
    }

    /// The runner takes a lone row that is larger than its grant, and then makes up for the debt.
    #[level(Decision)]
    fn oversized_row_is_accepted(mut db: ScriptedDb) -> Result<()> {
        let wide = texts(["a", &"x".repeat(2_000_000), "b"]);
        let rows = scalar(vec![wide; 4]);
        db.check(&echo(vec![Column::text(); 4]), &pieces(&rows, 1), &rows)
    }

    /// A batch of several rows that overruns the credit fails its call with protocol_violation.
    #[level(Decision)]
    fn overrun_fails_the_call(mut db: ScriptedDb) -> Result<()> {
        let (call, _) = spend_free_batch(&mut db, &echo_doubles(), &numbers(2))?;
        let rows = numbers(rows_that_overrun(&mut db, call)? as u32);
        db.send(Message::on(call).batch(&rows.slice(1, rows.rows() - 1)))?;
        db.expect_call_fault(call, &["protocol_violation"])
    }

    /// The runner goes on reading while the DB reads nothing, so that two full sockets cannot
    /// deadlock.
    #[level(Spec)]
    fn runner_reads_while_it_cannot_write(mut db: ScriptedDb) -> Result<()> {
        let rows = long_texts(128, 16 << 10);
        db.peer.reads_while_writing = false;
        db.send(Message::control().payloads(echo([Column::text()]).metadata()))?;
        let calls = (0..4).map(|_| {
            let call = db.start_bare(&echo([Column::text()]))?;
            db.finish_input(call, std::slice::from_ref(&rows)).map(|()| call)
        });
        let calls = calls.collect::<Result<Vec<_>>>()?;
        calls.into_iter().try_for_each(|call| db.expect_output(call, &rows))
    }
);

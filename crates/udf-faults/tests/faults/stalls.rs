//! Peers that stop: reading, granting, answering, or in the middle of a frame.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use udf_conformance::peer::{Column, Message, Role, Script, Shape, decimals};
use udf_faults::{Call, Order};

use crate::harness::data::{
    byte_field, claim, numbered, opening_run, probe, right_answer, small_run,
};
use crate::harness::{Bout, LITTLE, MIB, Outcome, Setup, Victim};

type Stall = fn(&mut Victim) -> Result<()>;

fn endless_run(shape: Shape) -> Call {
    Call::Run(probe(shape, u64::MAX, 1 << 15))
}

/// On the socket or in the ring, and with no credit or with more than any buffer holds.
fn each_blockage(victim: &mut Victim, test: impl Fn(&mut Bout, u32) -> Result<()>) -> Result<()> {
    [0, u32::MAX].into_iter().try_for_each(|credit| {
        test(&mut Bout::new(victim)?, credit)?;
        test(&mut Bout::in_ring(victim)?.0, credit)
    })
}

#[test]
fn a_db_sleeps_while_a_runner_never_reads_or_never_grants() -> Result<()> {
    Victim::bears(Role::Db, LITTLE, |victim| {
        each_blockage(victim, |bout, credit| {
            let call = bout.order(endless_run(Shape::SetEmits), None)?;
            bout.send(Message::on(call.stream).grant(credit))?;
            bout.victim.process().settle()?;

            // It reads on while its writes are blocked.
            bout.send(Message::on(call.stream).error("script_error", "enough").close())?;
            bout.outcome(call)?.fails("script_error", "enough")
        })
    })
}

#[test]
fn a_runner_sleeps_while_a_db_never_reads_or_never_grants() -> Result<()> {
    let column = || [Column::decimal(18, 0)];
    let series = Script::new("series", Shape::ScalarEmits, column(), column());
    let count = numbered(decimals(18, 0, [10_i128.pow(17)]));
    Victim::bears(Role::Runner, LITTLE, |victim| {
        each_blockage(victim, |bout, credit| {
            let stream = bout.send(opening_run(&bout.peer, &series, &count)?.grant(credit))?;
            bout.victim.check_unharmed(LITTLE)?;

            bout.send(Message::on(stream).grant(MIB as u32))?;
            bout.peer.until_call(stream, "more rows", |it| it.batches.len() > 1).map(drop)
        })?;
        victim.process().idle_usage(usize::MAX).map(drop)
    })
}

#[test]
fn input_that_a_runner_takes_and_never_answers_goes_to_disk() -> Result<()> {
    Victim::bears(Role::Db, 32 * MIB + LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let call = bout.order(Call::Run(probe(Shape::ScalarEmits, 128, 1 << 17)), None)?;
        bout.take_input(call)?;
        bout.finish(call)?.has_rows(0)
    })
}

#[test]
fn a_deadline_ends_every_stall_that_looks_like_a_slow_script() -> Result<()> {
    const DEADLINE: Option<u64> = Some(300);
    Victim::bears(Role::Db, LITTLE, |victim| {
        each_blockage(victim, |bout, credit| {
            let call = bout.order(endless_run(Shape::ScalarReturns), DEADLINE)?;
            bout.send(Message::on(call.stream).grant(credit))?;
            bout.outcome(call)?.fails("timeout", "")?;
            bout.peer.expect_error(call.stream, &[]).map(drop)
        })?;

        let busywork: [fn(u64) -> Message; 3] = [
            |_| Message::control().keep_alive(),
            |stream| Message::on(stream).grant(1),
            |stream| Message::on(stream).text("progress", "nearly there"),
        ];
        for make in busywork {
            let mut bout = Bout::new(victim)?;
            let call = bout.order(small_run(Shape::ScalarReturns), DEADLINE)?;
            // Every result, and no close.
            let mut answer = right_answer(call.stream)?;
            answer.frame.close_call = false;
            bout.send(answer)?;
            while !bout.has_outcome(call) {
                bout.send(make(call.stream))?;
                sleep(Duration::from_millis(1));
            }
            bout.outcome(call)?.fails("timeout", "")?;
            bout.peer.expect_error(call.stream, &[])?;
        }
        Ok(())
    })
}

/// These wait out the real timeouts of 30 s, all at the same time.
#[test]
fn every_other_stall_ends_by_itself() -> Result<()> {
    let stalls: [(Role, Stall); 11] = [
        (Role::Db, |victim| falls_silent(Bout::new(victim)?, |_| Vec::new())),
        (Role::Db, |victim| falls_silent(Bout::new(victim)?, |it| claim(9).on(it)[..20].into())),
        (Role::Db, |victim| falls_silent(Bout::new(victim)?, half_a_batch)),
        (Role::Db, |victim| falls_silent(Bout::in_ring(victim)?.0, half_a_batch)),
        (Role::Db, trickles_its_greeting),
        (Role::Db, promises_no_close_and_only_keeps_alive),
        (Role::Db, never_answers_a_close),
        (Role::Db, never_sends_its_request),
        (Role::Runner, never_sends_its_request),
        (Role::Db, is_only_slow),
        (Role::Runner, is_only_slow),
    ];
    let setup = Setup { is_impatient: true, ..Setup::USUAL };
    std::thread::scope(|scope| {
        let running = stalls.map(|(role, stall)| {
            scope.spawn(move || Victim::start(role, setup)?.endure(LITTLE, stall))
        });
        running.into_iter().try_for_each(|stall| stall.join().expect("no panic"))
    })
}

fn half_a_batch(stream: u64) -> Vec<u8> {
    [byte_field().on(stream), claim(100).on(stream), vec![0; 50]].concat()
}

fn falls_silent(mut bout: Bout, last_bytes: fn(u64) -> Vec<u8>) -> Result<()> {
    let call = bout.data_call()?;
    bout.write(&last_bytes(call.stream))?;
    bout.outcome(call)?.fails("timeout", "silent for 30s")
}

fn trickles_its_greeting(victim: &mut Victim) -> Result<()> {
    let mut bout = Bout::unopened(victim)?;
    bout.write(&1000_u32.to_le_bytes())?;
    while !bout.victim.db().is_done(bout.connecting) {
        ensure!(Instant::now() < bout.peer.peer.deadline, "it still waits for the greeting");
        bout.write(&[0])?;
        sleep(Duration::from_secs(1));
    }
    Outcome(bout.victim.db().outcome(bout.connecting)?).fails("timeout", "no greeting")
}

fn promises_no_close_and_only_keeps_alive(victim: &mut Victim) -> Result<()> {
    let mut bout = Bout::greeted(victim, &[])?;
    let call = bout.order(small_run(Shape::ScalarEmits), None)?;
    bout.peer.expect_error(call.stream, &["timeout"])?;
    bout.outcome(call)?.fails("timeout", "neither sent output nor closed")
}

fn never_answers_a_close(victim: &mut Victim) -> Result<()> {
    let mut bout = Bout::greeted(victim, &[])?;
    bout.peer.is_mute = true;
    let closing = bout.victim.db().order(&Order::Close)?;
    bout.victim.db().success(closing)?;
    bout.peer.expect_hang_up()
}

fn never_sends_its_request(victim: &mut Victim) -> Result<()> {
    let mut bout = Bout::new(victim)?;
    let stream = bout.send(bout.waiting_call())?;
    bout.ending_of(stream)?.fails("invalid_payload", "")
}

/// A runner that keeps alive, or a DB that says nothing at all, may take as long as it likes.
fn is_only_slow(victim: &mut Victim) -> Result<()> {
    let mut bout = Bout::new(victim)?;
    let call = bout.data_call()?;
    bout.peer.is_mute = !bout.is_against_db();
    let end = Instant::now() + Duration::from_secs(32);
    while Instant::now() < end {
        bout.peer.step(end)?;
    }
    ensure!(bout.peer.control.keep_alives > 0);
    bout.send_bulk(call.stream, 1)?;
    bout.finish(call)?.has_rows(1)
}

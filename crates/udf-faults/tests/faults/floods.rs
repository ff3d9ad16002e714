//! Frames that cost their sender next to nothing, in great numbers.

use std::time::Duration;

use anyhow::{Result, ensure};
use udf_conformance::peer::{ForgedBatch, Message, Referee, Role, Shape, doubles};
use udf_wire::Payload;

use crate::harness::data::{byte_field, claim, null_field, numbered, numeric, opening_run};
use crate::harness::{Bout, LITTLE, MIB, Setup, Victim, on_both_ends, wait_for};

/// Checks that a flood has left no more behind than the allocator keeps.
fn leaves_nothing(flood: impl Fn(&mut Bout) -> Result<()>) -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let bystander = bout.data_call()?;
        bout.peer.round_trip()?;
        let before = bout.victim.process().usage()?.memory;
        flood(&mut bout)?;
        bout.peer.round_trip()?;
        let after = bout.victim.process().usage()?.memory;
        ensure!(after <= before + 8 * MIB, "{before} bytes became {after}");
        bout.send_bulk(bystander.stream, 1)?;
        bout.finish(bystander)?.has_rows(1)
    })
}

#[test]
fn calls_that_open_and_cancel() -> Result<()> {
    leaves_nothing(|bout| {
        for round in 0..30_000 {
            let opening = bout.waiting_call().text("ballast", "x".repeat(500));
            let stream = opening.frame.stream_id;
            if round % 2 == 0 {
                bout.send(opening.close())?;
            } else {
                bout.send(opening).and_then(|_| bout.send(Message::on(stream).close()))?;
            }
        }
        Ok(())
    })
}

#[test]
fn keep_alives_and_frames_without_parts() -> Result<()> {
    leaves_nothing(|bout| {
        bout.repeat(Message::control().keep_alive(), 50_000)?;
        bout.repeat(Message::control(), 50_000)
    })
}

#[test]
fn payloads_that_nobody_knows_and_metadata_that_nobody_uses() -> Result<()> {
    let ballast = "x".repeat(2000);
    leaves_nothing(|bout| {
        let stream = bout.send(bout.waiting_call())?;
        for (stream, name) in [(0, "other"), (0, "script_source"), (0, "extensions"), (stream, "p")]
        {
            bout.repeat(Message::on(stream).text(name, &ballast), 10_000)?;
        }
        bout.check_open(&[stream])
    })
}

#[test]
fn grants_of_nothing_and_of_everything() -> Result<()> {
    leaves_nothing(|bout| {
        let stream = bout.send(bout.waiting_call())?;
        bout.repeat(Message::on(stream).grant(0), 20_000)?;
        bout.repeat(Message::on(stream).grant(u32::MAX), 20_000)?;
        bout.check_open(&[stream])
    })
}

#[test]
fn batches_for_a_call_that_is_over() -> Result<()> {
    leaves_nothing(|bout| {
        let stream = bout.send(bout.waiting_call().close())?;
        (0..100).try_for_each(|_| bout.send_bulk(stream, MIB))
    })
}

#[test]
fn empty_batches_payloads_and_diagnostics_end_only_their_call() -> Result<()> {
    leaves_nothing(|bout| {
        let streams = [(); 3].map(|()| bout.send(bout.waiting_call()));
        let [batches, payloads, remarks] = streams;
        let (batches, payloads, remarks) = (batches?, payloads?, remarks?);
        let empty = ForgedBatch::new(0).array(0, &[&[], &[]]).on(batches);
        bout.write(&[byte_field().on(batches), empty.repeat(20_000)].concat())?;
        let names = (0..20_000).map(|name| Payload::text(name.to_string(), ""));
        for payload in names {
            bout.send(Message::on(payloads).payloads([payload]))?;
        }
        bout.repeat(Message::on(remarks).error("internal", &"x".repeat(2000)), 20_000)?;
        [batches, payloads, remarks]
            .into_iter()
            .try_for_each(|stream| bout.ending_of(stream)?.fails("limit_exceeded", ""))
    })
}

#[test]
fn batches_without_bytes_that_are_consumed() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let call = bout.data_call()?;
        let row = ForgedBatch::new(1).array(1, &[]).on(call.stream);
        bout.write(&[null_field().on(call.stream), row.repeat(10_000)].concat())?;
        bout.finish(call)?.has_rows(10_000)
    })
}

#[test]
fn batches_past_the_credit() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let stream = bout.send(bout.waiting_call())?;
        bout.send_bulk(stream, 1)?;
        for _ in 0..100 {
            bout.write(&claim(MIB).on(stream)).and_then(|()| bout.write_zeros(MIB))?;
        }
        bout.ending_of(stream)?.fails("protocol_violation", "overran a credit of 0")
    })
}

#[test]
fn calls_that_are_cancelled_with_data_under_way_leak_no_credit() -> Result<()> {
    on_both_ends(2 * LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        // More than the connection may hold, and many times the credit that it shares out.
        for _ in 0..600 {
            let call = bout.data_call()?;
            let waiting = bout.send(bout.waiting_call())?;
            bout.send_bulk(waiting, MIB)?;
            bout.peer.until_call(call.stream, "a whole window", |it| it.credit() == 4 << 20)?;
            bout.check_open(&[waiting])?;
            bout.send(Message::on(waiting).close())?;
            bout.send(Message::on(call.stream).error("cancelled", "").close())?;
        }
        Ok(())
    })
}

#[test]
fn refusals_wait_for_a_slow_reader_but_not_without_end() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        bout.peer.peer.reads_while_writing = false;
        let provoke = |bout: &mut Bout, count| -> Result<Vec<u64>> {
            (0..count).map(|_| bout.send(bout.peer.opening("unheard_of"))).collect()
        };
        for stream in provoke(&mut bout, 3072)? {
            bout.peer.expect_error(stream, &["unknown_call", "limit_exceeded"])?;
        }
        // The socket takes some first.
        provoke(&mut bout, 40_000)?;
        wait_for("the victim to hang up", || {
            std::thread::sleep(Duration::from_millis(50));
            let sent = bout.send(Message::control().keep_alive());
            (sent.is_err() || bout.peer.peer.is_cut_off()).then_some(sent)
        })
        .map(drop)
    })
}

#[test]
fn cancelling_blocked_scripts_frees_no_room_for_more() -> Result<()> {
    let (sleep, hour) = (numeric("sleep", Shape::ScalarReturns), numbered(doubles([3600.0])));
    Victim::start(Role::Runner, Setup::ROOMY)?.endure(256 * MIB, |victim| {
        let mut bout = Bout::new(victim)?;
        let start = |bout: &mut Bout| bout.send(opening_run(&bout.peer, &sleep, &hour)?);
        let streams = (0..1024).map(|_| start(&mut bout)).collect::<Result<Vec<_>>>()?;
        bout.victim.process().settle()?;
        for stream in streams {
            bout.send(Message::on(stream).close())?;
        }
        bout.victim.process().settle()?;
        let over = start(&mut bout)?;
        bout.ending_of(over)?.expect_over_limit(1024)
    })
}

#[test]
fn a_call_that_the_memory_cap_leaves_no_thread_for_is_refused() -> Result<()> {
    let (echo, row) = (numeric("echo", Shape::ScalarEmits), numbered(doubles([1.0])));
    Victim::bears(Role::Runner, LITTLE, |victim| {
        for running in [0, 2] {
            let mut peer = Bout::new(victim)?.peer;
            let start = |peer: &mut Referee| peer.send(opening_run(peer, &echo, &row)?);
            let streams = (0..running).map(|_| start(&mut peer)).collect::<Result<Vec<_>>>()?;
            streams.iter().try_for_each(|&stream| peer.until_rows(stream, 1).map(drop))?;
            peer.round_trip()?;
            // Too little for a stack, though the C library may have kept a few.
            let refusal = victim.process().squeezed(4 * MIB, || {
                loop {
                    let stream = start(&mut peer)?;
                    if peer.until_rows(stream, 1).is_err() {
                        return Ok(stream);
                    }
                }
            })?;
            peer.expect_error(refusal, &["limit_exceeded"])?;
            for stream in streams.into_iter().chain([start(&mut peer)?]) {
                peer.send(Message::on(stream).end_of_data())?;
                ensure!(peer.expect_close(stream)?.rows() == 1);
            }
            drop(peer);
            victim.process().idle_usage(usize::MAX)?;
        }
        Ok(())
    })
}

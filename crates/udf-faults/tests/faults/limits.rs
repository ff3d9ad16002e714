//! Each default limit, exactly reached and passed by one.

use std::os::unix::net::UnixStream;

use anyhow::{Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use udf_conformance::peer::{
    Column, ForgedBatch, ForgedFrame, Message, Role, Script, Shape, doubles,
};
use udf_faults::Call;
use udf_wire::Payload;

use crate::harness::data::{byte_field, null_field, numbered, numeric, opening_run, struct_of};
use crate::harness::{Bout, LITTLE, MIB, Setup, Victim, on_both_ends};

/// `send` gives a call so much of something, and returns how many rows that was.
fn check_data_limit(
    limit: usize,
    peak: usize,
    send: impl Fn(&mut Bout, u64, usize) -> Result<usize>,
) -> Result<()> {
    on_both_ends(peak, |victim| {
        let mut bout = Bout::new(victim)?;
        let call = bout.data_call()?;
        send(&mut bout, call.stream, limit + 1)?;
        bout.outcome(call)?.expect_over_limit(limit)?;

        let call = bout.data_call()?;
        let rows = send(&mut bout, call.stream, limit)?;
        bout.finish(call)?.has_rows(rows)
    })
}

#[test]
fn bytes_in_a_frame() -> Result<()> {
    const LIMIT: usize = 64 * MIB;
    on_both_ends(LIMIT + LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let call = bout.data_call()?;
        let frame = &bout.bytes_of(Message::control().keep_alive())?[4..];
        bout.write(&[&(LIMIT as u32).to_le_bytes(), frame].concat())?;
        bout.write_zeros(LIMIT - frame.len())?;
        bout.check_open(&[call.stream])?;

        bout.write(&(LIMIT as u32 + 1).to_le_bytes())?;
        bout.outcome(call)?.expect_over_limit(LIMIT)?;
        bout.peer.expect_connection_error(&["limit_exceeded"])
    })
}

#[test]
fn payloads_in_a_frame() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let call = bout.data_call()?;
        let many = |count| Message::control().payloads(vec![Payload::text("", ""); count]);
        bout.send(many(65_536))?;
        bout.check_open(&[call.stream])?;
        bout.send(many(65_537))?;
        bout.outcome(call)?.expect_over_limit(65_536)
    })
}

#[test]
fn bytes_in_a_batch() -> Result<()> {
    const LIMIT: usize = 256 * MIB;
    check_data_limit(LIMIT, LIMIT + LITTLE, |bout, stream, bytes| {
        bout.send_bulk(stream, bytes).map(|()| 1)
    })
}

#[test]
fn rows_in_a_batch() -> Result<()> {
    check_data_limit(1 << 24, LITTLE, |bout, stream, rows| {
        let batch = ForgedBatch::new(rows as i64).array(rows as i64, &[]);
        bout.write(&[null_field().on(stream), batch.on(stream)].concat()).map(|()| rows)
    })
}

#[test]
fn columns_in_a_schema() -> Result<()> {
    check_data_limit(10_000, LITTLE, |bout, stream_id, columns| {
        let batch = (0..columns).fold(ForgedBatch::new(1), |it, _| it.array(0, &[&[], &[7]]));
        let (schema, batch) = (Some(vec![byte_field(); columns]), Some(batch));
        let frame = ForgedFrame { stream_id, schema, batch, ..ForgedFrame::default() };
        bout.write(&frame.to_bytes()).map(|()| 1)
    })
}

#[test]
fn levels_of_nesting() -> Result<()> {
    check_data_limit(64, LITTLE, |bout, stream, levels| {
        let field = (0..levels).fold(byte_field(), |inner, _| struct_of(vec![inner]));
        let outer = (0..levels).fold(ForgedBatch::new(1), |batch, _| batch.array(0, &[&[]]));
        let batch = outer.array(0, &[&[], &[7]]);
        bout.write(&[field.on(stream), batch.on(stream)].concat()).map(|()| 1)
    })
}

#[test]
fn empty_batches_in_a_row() -> Result<()> {
    check_data_limit(1024, LITTLE, |bout, stream, count| {
        let empty = ForgedBatch::new(0).array(0, &[&[], &[]]).on(stream);
        bout.write(&[byte_field().on(stream), empty.repeat(count)].concat()).map(|()| 0)
    })
}

#[test]
fn diagnostics_in_a_row() -> Result<()> {
    check_data_limit(1024, LITTLE, |bout, stream, count| {
        bout.repeat(Message::on(stream).error("internal", "a remark"), count).map(|()| 0)
    })
}

#[test]
fn diagnostics_about_the_connection() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let (call, remark) = (bout.data_call()?, Message::control().error("internal", "a remark"));
        bout.repeat(remark.clone(), 1024)?;
        bout.check_open(&[call.stream])?;
        bout.repeat(remark, 1025)?;
        bout.outcome(call)?.expect_over_limit(1024)
    })
}

#[test]
fn names_of_payloads_in_a_call() -> Result<()> {
    check_data_limit(256, LITTLE, |bout, stream, count| {
        let mut names = (0..count).map(|name| name.to_string());
        names.try_for_each(|name| bout.send(Message::on(stream).text(&name, "")).map(drop))?;
        Ok(0)
    })
}

/// `hold` opens a call that holds so much of something. `shares` of them reach the limit.
fn check_shared_limit(
    limit: usize,
    shares: usize,
    peak: usize,
    hold: impl Fn(&mut Bout, usize) -> Result<u64>,
) -> Result<()> {
    on_both_ends(peak, |victim| {
        let (mut bout, share) = (Bout::new(victim)?, limit / shares);
        let held = (1..shares).map(|_| hold(&mut bout, share)).collect::<Result<Vec<_>>>()?;
        let over = hold(&mut bout, share + 1)?;
        bout.ending_of(over)?.expect_over_limit(limit)?;
        let last = hold(&mut bout, share)?;
        bout.check_open(&[&held[..], &[last]].concat())?;

        // A cancel gives its share back.
        bout.send(Message::on(last).close())?;
        bout.victim.process().settle()?;
        let again = hold(&mut bout, share)?;
        bout.check_open(&[again])
    })
}

#[test]
fn unconsumed_bytes_on_a_connection() -> Result<()> {
    const LIMIT: usize = 512 * MIB;
    const ARRAYS_BYTES: usize = 3 * 128;
    check_shared_limit(LIMIT, 32, LIMIT + LITTLE, |bout, bytes| {
        let stream = bout.send(bout.waiting_call())?;
        bout.send_bulk(stream, bytes - ARRAYS_BYTES).map(|()| stream)
    })
}

#[test]
fn bytes_of_payloads_on_a_connection() -> Result<()> {
    const LIMIT: usize = 256 * MIB;
    check_shared_limit(LIMIT, 32, LIMIT + 2 * LITTLE, |bout, bytes| {
        bout.send(bout.waiting_call().text("", "x".repeat(bytes)))
    })
}

#[test]
fn calls_on_a_connection() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let held = (0..1024).map(|_| bout.send(bout.waiting_call())).collect::<Result<Vec<_>>>()?;
        let over = bout.send(bout.waiting_call())?;
        bout.ending_of(over)?.expect_over_limit(1024)?;
        bout.check_open(&held)
    })
}

#[test]
fn values_in_a_json_payload() -> Result<()> {
    const LIMIT: usize = 500_000;
    Victim::bears(Role::Db, 2 * LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let mut describe = |values: usize| {
            let list = format!(r#"{{"scripts":[],"more":[0{}]}}"#, ",0".repeat(values - 4));
            let call = bout.order(Call::Describe, None)?;
            bout.send(Message::on(call.stream).text("script_list", list))?;
            bout.finish(call)
        };
        describe(LIMIT + 1)?.fails("limit_exceeded", "script_list")?;
        describe(LIMIT)?.has_rows(0)
    })
}

#[test]
fn bytes_in_an_error_message() -> Result<()> {
    const LIMIT: usize = 64 << 10;
    Victim::bears(Role::Db, LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        for bytes in [LIMIT, LIMIT + 1] {
            let call = bout.data_call()?;
            bout.send(Message::on(call.stream).error("script_error", &"x".repeat(bytes)).close())?;
            ensure!(bout.outcome(call)?.0.is_err_and(|failure| failure.message.len() == LIMIT));
        }
        Ok(())
    })
}

#[test]
fn declared_columns() -> Result<()> {
    Victim::bears(Role::Runner, 2 * LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let mut ask = |count| {
            let columns = (0..count).map(|index| Column::double().named(&format!("C{index}")));
            let script = Script::new("echo", Shape::ScalarEmits, Vec::from_iter(columns), []);
            let opening = bout.peer.opening("default_output_columns").payloads(script.metadata());
            bout.send(opening).and_then(|stream| bout.ending_of(stream))
        };
        ask(10_001)?.expect_over_limit(10_000)?;
        ask(10_000)?.has_rows(0)
    })
}

#[test]
fn connections_to_a_runner() -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    Victim::start(Role::Runner, Setup::ROOMY)?.endure(256 * MIB, |victim| {
        victim.process().baseline()?;
        let mut connect = || -> Result<UnixStream> {
            let mut bout = Bout::unopened(victim)?;
            bout.peer.round_trip().map(|()| bout.socket)
        };
        let held = (0..1024).map(|_| connect()).collect::<Result<Vec<_>>>()?;
        let refusal = Bout::unopened(victim)?.peer.peer.receive()?.and_then(|it| it.frame.error);
        ensure!(refusal.is_some_and(|it| it.code == "limit_exceeded"));
        drop(held);
        victim.process().idle_usage(usize::MAX).map(drop)
    })
}

#[test]
fn running_scripts_in_a_runner() -> Result<()> {
    let (echo, row) = (numeric("echo", Shape::ScalarEmits), numbered(doubles([1.0])));
    Victim::start(Role::Runner, Setup::ROOMY)?.endure(768 * MIB, |victim| {
        let mut held = Vec::new();
        for _ in 0..4 {
            let mut peer = Bout::new(victim)?.peer;
            let mut opening = opening_run(&peer, &echo, &row)?;
            for _ in 0..1024 {
                let stream = peer.send(opening.clone())?;
                peer.until_rows(stream, 1)?;
                opening.frame.stream_id += 2;
                opening.frame.payloads.clear();
            }
            held.push(peer);
        }
        let mut bout = Bout::new(victim)?;
        let over = bout.send(opening_run(&bout.peer, &echo, &row)?)?;
        bout.ending_of(over)?.expect_over_limit(4096)?;
        drop((held, bout.peer, bout.socket));
        victim.process().idle_usage(usize::MAX).map(drop)
    })
}

//! Bytes that are wrong, cut short or split.

use std::net::Shutdown;

use anyhow::{Context, Result, ensure};
use udf_conformance::peer::{ForgedBatch, ForgedField, ForgedFrame, Message, Role, Shape, doubles};

use crate::harness::data::{
    byte_field, claim, numbered, numeric, right_answer, small_run, struct_of,
};
use crate::harness::{Bout, Judged, LITTLE, Outcome, Victim, on_both_ends};

#[test]
fn a_fault_in_the_framing_fails_every_call_and_spares_the_process() -> Result<()> {
    type Fault = fn(&mut Bout, u64) -> Result<Vec<u8>>;
    let faults: [(&str, Fault); 11] = [
        ("malformed frame", |_, _| Ok(vec![0; 4])),
        ("malformed frame", |_, _| Ok([&[64, 0, 0, 0], &[0xff; 64][..]].concat())),
        ("negative", |_, stream| Ok(ForgedBatch::new(-1).on(stream))),
        ("overflow", |_, stream| {
            Ok(ForgedBatch { buffers: vec![[0, i64::MAX]; 3], ..claim(0) }.on(stream))
        }),
        ("never opened", |bout, _| bout.bytes_of(Message::on(u64::MAX).grant(1))),
        ("other end", |bout, _| {
            bout.bytes_of(Message::on(bout.waiting_call().frame.stream_id + 99).open("x"))
        }),
        ("not above", |bout, _| {
            let opening = bout.waiting_call();
            Ok(bout.bytes_of(opening)?.repeat(2))
        }),
        ("ServerCapabilities", |bout, _| bout.bytes_of(Message::greeting(&[]))),
        ("belongs to a call", |_, _| Ok(claim(0).on(0))),
        ("stream 0", |bout, stream| bout.bytes_of(Message::on(stream).close_connection())),
        ("out of turn", |bout, _| bout.bytes_of(Message::control().text("ring_start", ""))),
    ];
    on_both_ends(LITTLE, |victim| {
        faults.iter().try_for_each(|(words, fault)| {
            let mut bout = Bout::in_ring(victim)?.0;
            let call = bout.data_call()?;
            let bytes = fault(&mut bout, call.stream)?;
            bout.write(&bytes)?;
            bout.outcome(call)?.fails("protocol_violation", words)?;
            bout.peer.expect_connection_error(&["protocol_violation"])
        })
    })
}

#[test]
fn a_bad_schema_or_batch_fails_only_its_call() -> Result<()> {
    let text = || ForgedField::new(5, &[]);
    let text_of = |ends: [i32; 2], bytes: &[u8]| {
        ForgedBatch::new(1).array(0, &[&[], ends.map(i32::to_le_bytes).as_flattened(), bytes])
    };
    let union = || ForgedField { children: vec![byte_field()], ..ForgedField::new(14, &[1]) };
    let union_of = |member: u8, offset: i32| {
        ForgedBatch::new(1).array(0, &[&[member], &offset.to_le_bytes()]).array(0, &[&[], &[7]])
    };
    let bad = [
        (ForgedField::new(200, &[]), claim(0)),
        (ForgedField::new(ForgedField::INT, &[7, 0]), claim(0)),
        (ForgedField::new(ForgedField::LIST, &[]), claim(0)),
        (ForgedField::new(ForgedField::FIXED_SIZE_BINARY, &[-1]), claim(0)),
        (byte_field(), ForgedBatch::new(1)),
        (byte_field(), ForgedBatch::new(1).array(0, &[&[]])),
        (byte_field(), ForgedBatch::new(2).array(0, &[&[], &[7]])),
        (byte_field(), ForgedBatch::new(9).array(1, &[&[0xfe], &[7; 9]])),
        (byte_field(), ForgedBatch::new(1).array(0, &[&[], &[7]]).array(0, &[&[], &[7]])),
        (byte_field(), ForgedBatch { transport: 1, ..claim(1) }),
        (struct_of(vec![byte_field()]), ForgedBatch::new(1).array(0, &[&[]])),
        (text(), text_of([0, 9], b"short")),
        (text(), text_of([-1, 1], b"a")),
        (text(), text_of([0, 1], b"\xff")),
        (union(), union_of(1, 0)),
        (union(), union_of(0, 1)),
    ];
    // On the wire, the union's offsets are not aligned.
    let good = [(text(), text_of([0, 1], b"a")), (union(), union_of(0, 0))];
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let mut send = |(field, batch): &(ForgedField, ForgedBatch)| {
            let call = bout.data_call()?;
            let (schema, batch) = (Some(vec![field.clone()]), Some(batch.clone()));
            let frame =
                ForgedFrame { stream_id: call.stream, schema, batch, has_future_fields: true };
            bout.write(&frame.to_bytes()).and_then(|()| bout.finish(call))
        };
        for case in &bad {
            send(case)?.fails("invalid_data", "").with_context(|| format!("{case:?}"))?;
        }
        good.iter().try_for_each(|case| send(case)?.has_rows(1))
    })
}

#[test]
fn a_bad_greeting_fails_the_connecting() -> Result<()> {
    Victim::bears(Role::Db, LITTLE, |victim| {
        for (greeting, code) in [
            (Message::control().version(0, 0), "unsupported_version"),
            (Message::control().version(u32::MAX, u32::MAX), "unsupported_version"),
            (Message::control().keep_alive(), "protocol_violation"),
            (Message::on(2).version(2, 0), "protocol_violation"),
            (Message::control().close_connection(), "unavailable"),
        ] {
            let mut bout = Bout::unopened(victim)?;
            let bytes = bout.bytes_of(greeting)?;
            bout.write(&bytes)?;
            Outcome(bout.victim.db().outcome(bout.connecting)?).fails(code, "")?;
        }
        Ok(())
    })
}

#[test]
fn a_senseless_list_of_extensions_offers_none() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        for list in ["", "null", "[1]", r#"{"ring":1}"#, &"[".repeat(60_000), &"[".repeat(1 << 20)]
        {
            let mut bout = Bout::unopened(victim)?;
            let mut first = Message::control().text("extensions", list);
            if bout.is_against_db() {
                first = first.version(2, u32::MAX);
            }
            bout.send(first)?;
            let call = bout.data_call()?;
            bout.finish(call)?.has_rows(0)?;
            ensure!(bout.peer.control.text("ring_offer").is_none());
        }
        Ok(())
    })
}

/// Starts a `Run` of four rows. Returns it, and the bytes that would complete it.
fn begin_run(bout: &mut Bout) -> Result<(Judged, Vec<u8>)> {
    if bout.is_against_db() {
        let call = bout.order(small_run(Shape::ScalarReturns), None)?;
        bout.take_input(call)?;
        return Ok((call, bout.bytes_of(right_answer(call.stream)?)?));
    }
    let echo = numeric("echo", Shape::ScalarEmits);
    let call =
        Judged::on(bout.send(bout.peer.opening("Run").payloads(echo.metadata()).grant(999))?);
    let data = Message::on(call.stream).schema(&echo.input_schema()?).end_of_data();
    Ok((call, bout.bytes_of(data.batch(&numbered(doubles([7.0; 4]))))?))
}

#[test]
fn bytes_that_come_one_at_a_time_mean_the_same() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let trickle = |bout: &mut Bout, bytes: Vec<u8>| {
            bytes.into_iter().try_for_each(|byte| {
                std::thread::sleep(std::time::Duration::from_micros(200));
                bout.write(&[byte])
            })
        };
        let mut bout = Bout::unopened(victim)?;
        let bytes = first_bytes(&mut bout)?;
        trickle(&mut bout, bytes)?;
        let (call, bytes) = begin_run(&mut bout)?;
        trickle(&mut bout, bytes)?;
        bout.outcome(call)?.has_rows(4)
    })
}

fn first_bytes(bout: &mut Bout) -> Result<Vec<u8>> {
    let names = ["end_of_data"];
    let list = Message::control().extensions(&names);
    bout.bytes_of(if bout.is_against_db() { Message::greeting(&names) } else { list })
}

#[test]
fn a_handshake_that_is_cut_at_any_byte_ends_the_connection() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        for cut in 0.. {
            let mut bout = Bout::unopened(victim)?;
            let bytes = first_bytes(&mut bout)?;
            bout.write(&bytes[..cut])?;
            bout.socket.shutdown(Shutdown::Write)?;
            bout.await_hang_up();
            if cut == bytes.len() {
                break;
            }
            if bout.is_against_db() {
                Outcome(bout.victim.db().outcome(bout.connecting)?).fails("unavailable", "")?;
            }
        }
        Ok(())
    })
}

#[test]
fn a_call_that_is_cut_at_any_byte_fails() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        for cut in 0.. {
            let mut bout = Bout::greeted(victim, &["end_of_data"])?;
            let (call, bytes) = begin_run(&mut bout)?;
            bout.write(&bytes[..cut])?;
            if cut == bytes.len() {
                return bout.outcome(call)?.has_rows(4);
            }
            bout.peer.is_mute = true;
            bout.socket.shutdown(Shutdown::Write)?;
            bout.outcome(call)?.fails("unavailable", "hung up")?;
        }
        unreachable!("the whole call comes at last")
    })
}

#[test]
fn a_call_with_changed_bytes_ends_and_a_db_takes_no_short_result() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        (0..500).try_for_each(|seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bout = Bout::greeted(victim, &["end_of_data"])?;
            let (call, mut bytes) = begin_run(&mut bout)?;
            for _ in 0..random.u8(1..4) {
                let (at, any) = (random.usize(..bytes.len()), random.u8(..));
                bytes[at] = [0, 0xff, bytes[at] ^ 1, any][random.usize(..4)];
            }
            bout.write(&bytes)?;
            bout.socket.shutdown(Shutdown::Write)?;
            bout.await_hang_up();
            if bout.is_against_db()
                && let Ok(answer) = bout.outcome(call)?.0
            {
                ensure!(answer.rows == 4, "seed {seed} gave {answer:?}");
            }
            bout.victim.process().check_silent().with_context(|| format!("seed {seed}"))
        })
    })
}

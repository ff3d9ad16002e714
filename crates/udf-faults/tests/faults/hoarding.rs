//! Ways to make an end hold memory that no batch or payload pays for.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use arrow_schema::{DataType, Field, Schema};
use udf_conformance::peer::{Column, ForgedBatch, Message, Role, Script, Shape, doubles};
use udf_faults::{Call, Probe};
use udf_wire::{DataSchema, Payload};

use crate::harness::data::{
    byte_field, claim, null_field, numbered, numeric, opening_run, probe, struct_of,
};
use crate::harness::{Bout, LITTLE, MIB, Setup, Victim, on_both_ends};

const PAYLOAD_LIMIT: usize = 256 * MIB;
const BATCH_LIMIT: usize = 512 * MIB;

/// Opens calls until one is refused, which must be for `limit` and within so many.
fn hoard(
    bout: &mut Bout,
    (calls, limit): (usize, usize),
    open: impl Fn(&mut Bout) -> Result<u64>,
) -> Result<()> {
    for _ in 0..calls {
        let stream = open(bout)?;
        bout.peer.round_trip()?;
        if bout.peer[stream].ending.is_some() {
            return bout.ending_of(stream)?.expect_over_limit(limit);
        }
    }
    anyhow::bail!("it holds all of {calls} calls")
}

#[test]
fn claimed_lengths_take_no_memory() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut held = Vec::new();
        for _ in 0..16 {
            let mut bout = Bout::new(victim)?;
            bout.write(&[&(64 * MIB as u32).to_le_bytes()[..], &[0; 100]].concat())?;
            held.push(bout.peer);

            // Together these claim twice the victim's memory cap.
            let mut bout = Bout::new(victim)?;
            let stream = bout.data_call()?.stream;
            bout.write(&[byte_field().on(stream), claim(256 * MIB).on(stream)].concat())?;
            held.push(bout.peer);
        }
        victim.check_unharmed(LITTLE)
    })
}

#[test]
fn a_batch_that_the_memory_cap_has_no_room_for_fails_only_its_call() -> Result<()> {
    [Role::Runner, Role::Db].into_iter().try_for_each(|role| {
        let setup = Setup { memory_cap: 200 * MIB, ..Setup::USUAL };
        Victim::start(role, setup)?.endure(LITTLE, |victim| {
            let mut bout = Bout::new(victim)?;
            let call = bout.data_call()?;
            bout.send_bulk(call.stream, 200 * MIB)?;
            bout.outcome(call)?.fails("limit_exceeded", "no memory")?;
            bout.peer.round_trip()
        })
    })
}

#[test]
fn schemas_count_against_a_limit() -> Result<()> {
    let field = Field::new("x".repeat(4 * MIB), DataType::Null, true);
    let schema = DataSchema::new(Schema::new(vec![field]).into())?;
    on_both_ends(2 * PAYLOAD_LIMIT, |victim| {
        let open = |bout: &mut Bout| bout.send(bout.waiting_call().schema(&schema));
        hoard(&mut Bout::new(victim)?, (64, PAYLOAD_LIMIT), open)
    })
}

#[test]
fn a_replaced_payload_counts_while_its_call_lasts() -> Result<()> {
    let payload = Payload::text("p", "x".repeat(8 * MIB));
    on_both_ends(PAYLOAD_LIMIT + 2 * LITTLE, |victim| {
        hoard(&mut Bout::new(victim)?, (64, PAYLOAD_LIMIT), |bout| {
            let stream = bout.send(bout.waiting_call().payloads([payload.clone()]))?;
            bout.peer.round_trip()?;
            bout.send(Message::on(stream).text("p", ""))
        })
    })
}

#[test]
fn nested_arrays_without_bytes_count_against_a_limit() -> Result<()> {
    let outer = ForgedBatch::new(1).array(0, &[&[]]);
    let batch = (0..10_000).fold(outer, |batch, _| batch.array(1, &[]));
    on_both_ends(BATCH_LIMIT, |victim| {
        let mut bout = Bout::new(victim)?;
        let stream = bout.send(bout.waiting_call())?;
        bout.write(&struct_of(vec![null_field(); 10_000]).on(stream))?;
        let bytes = batch.clone().on(stream);
        hoard(&mut bout, (500, BATCH_LIMIT), |bout| bout.write(&bytes).map(|()| stream))
    })
}

#[test]
fn a_long_call_name_is_refused() -> Result<()> {
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        for (bytes, words) in [(1024, "no call named"), (1025, "more than 1024 bytes")] {
            let stream = bout.send(bout.peer.opening(&"x".repeat(bytes)))?;
            bout.ending_of(stream)?.fails("unknown_call", words)?;
        }
        Ok(())
    })
}

#[test]
fn metadata_that_is_parsed_again_for_each_call_counts_against_a_limit() -> Result<()> {
    let (mut echo, row) = (numeric("echo", Shape::ScalarEmits), numbered(doubles([1.0])));
    echo.input[0] = Column::double().with("more", vec![0; 200_000]);
    Victim::bears(Role::Runner, PAYLOAD_LIMIT, |victim| {
        let mut bout = Bout::new(victim)?;
        bout.send(Message::control().payloads(echo.metadata()))?;
        let run = |bout: &mut Bout, renames: bool| {
            let opening = bout.peer.opening("Run").schema(&echo.input_schema()?).batch(&row);
            let name = renames.then(|| Payload::text("script_name", "echo"));
            let stream = bout.send(opening.payloads(name))?;
            let answered = |it: &udf_conformance::peer::Call| it.rows() > 0 || !it.is_open();
            bout.peer.until_call(stream, "an answer", answered).map(|_| stream)
        };
        let first = run(&mut bout, true)?;
        hoard(&mut bout, (32, PAYLOAD_LIMIT), |bout| run(bout, true))?;

        // The refusal lasts only while there is no room.
        bout.send(Message::on(first).end_of_data())?;
        bout.ending_of(first)?.has_rows(1)?;
        bout.victim.process().settle()?;
        let again = run(&mut bout, false)?;
        bout.check_open(&[again])
    })
}

#[test]
fn long_geometry_metadata_is_not_parsed() -> Result<()> {
    let mut column = Column::geometry(4326);
    let json = format!(r#"{{"crs":"4326","more":[0{}]}}"#, ",0".repeat(2 * MIB));
    let entries = [("name", "geoarrow.wkb".to_owned()), ("metadata", json)];
    let entries = entries.map(|(key, value)| (format!("ARROW:extension:{key}"), value));
    column.field = column.field.with_metadata(HashMap::from(entries));
    let script = Script::new("echo", Shape::ScalarEmits, [column.clone()], [column]);
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        let outcome = if bout.is_against_db() {
            let run = Probe { output: "GEOMETRY(4326)".into(), ..probe(script.shape, 1, 4) };
            let call = bout.order(Call::Run(run), None)?;
            bout.send(Message::on(call.stream).schema(&script.output_schema()?).close())?;
            bout.outcome(call)?
        } else {
            let opening = bout.peer.opening("Run").payloads(script.metadata());
            let stream = bout.send(opening.schema(&script.input_schema()?).end_of_data())?;
            bout.ending_of(stream)?
        };
        outcome.fails("invalid_data", "has more than 262144 bytes")
    })
}

#[test]
fn unread_answers_to_callbacks_share_their_memory() -> Result<()> {
    Victim::bears(Role::Db, LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        bout.peer.peer.reads_while_writing = false;
        let mut ask = || bout.send(bout.waiting_call().text("script_name", "LARGE"));
        let streams = (0..1000).map(|_| ask()).collect::<Result<Vec<_>>>()?;
        bout.victim.process().settle()?;
        ensure!(bout.peer.expect_text(streams[0], "script")?.len() == MIB);
        Ok(())
    })
}

#[test]
fn padding_does_not_multiply_a_batch() -> Result<()> {
    let column = Column::string("CHAR", 2000, "UTF8");
    let script = Script::new("echo", Shape::ScalarEmits, [column.clone()], [column]);
    // These 500 KB stand for 200 MB.
    let rows = numbered(udf_conformance::peer::texts(vec!["x"; 100_000]));
    on_both_ends(2 * LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        if !bout.is_against_db() {
            let stream = bout.send(opening_run(&bout.peer, &script, &rows)?)?;
            bout.victim.process().settle()?;
            return bout.check_open(&[stream]);
        }
        let run = Probe { output: "CHAR(2000)".into(), ..probe(script.shape, 1, 100_000) };
        let call = bout.order(Call::Run(run), None)?;
        bout.take_input(call)?;
        bout.send(Message::on(call.stream).schema(&script.output_schema()?).batch(&rows))?;
        bout.finish(call)?.has_rows(100_000)
    })
}

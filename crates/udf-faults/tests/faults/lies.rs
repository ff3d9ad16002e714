//! Well-formed batches that are not true to their call.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, Int32Array, RecordBatch, TimestampSecondArray,
};
use arrow_schema::Schema;
use udf_conformance::peer::{
    Column, Message, Role, Script, Shape, batch, decimals, doubles, texts, with_ids,
};
use udf_faults::{Call, Probe};
use udf_wire::{Batch, DataSchema, IdEncoding};

use crate::harness::data::{numbered, numeric, opening_run, probe, right_answer, small_run};
use crate::harness::{Bout, LITTLE, Outcome, Victim, on_both_ends};

const SHAPES: [Shape; 4] =
    [Shape::ScalarReturns, Shape::ScalarEmits, Shape::SetReturns, Shape::SetEmits];
const ENCODINGS: [IdEncoding; 3] = [IdEncoding::Plain, IdEncoding::Repeated, IdEncoding::Ranges];

/// A group id and a row id.
type Ids = [u64; 2];

/// The key that each row's result belongs to, if the ids are a lawful answer to a `small_run`.
fn keys_of(shape: Shape, ids: &[Ids]) -> Option<Vec<u64>> {
    let rows_per_unit = if shape.is_set() { 2 } else { 1 };
    let was_sent =
        |&[group, row]: &Ids| row < 4 && group == if shape.is_set() { row / 2 } else { 0 };
    let keys: Vec<_> = ids.iter().map(|[_, row]| row - row % rows_per_unit).collect();
    let is_complete = keys.iter().copied().eq((0..4).step_by(rows_per_unit as usize));
    let is_lawful = if shape.emits() { keys.is_sorted() } else { is_complete };
    (ids.iter().all(was_sent) && is_lawful).then_some(keys)
}

/// A right answer with up to two changes, which may leave it right.
fn tampered(shape: Shape, random: &mut fastrand::Rng) -> Vec<Ids> {
    let mut ids = match shape {
        Shape::SetReturns => vec![[0, 1], [1, 2]],
        Shape::SetEmits => vec![[0, 0], [0, 1], [1, 2], [1, 3]],
        _ => vec![[0, 0], [0, 1], [0, 2], [0, 3]],
    };
    for _ in 0..random.u8(..3) {
        let [at, other] = [(); 2].map(|()| random.usize(..ids.len()));
        match random.u8(..5) {
            0 => _ = ids.remove(at),
            1 => ids.insert(at, ids[other]),
            2 => ids.swap(at, other),
            3 => ids[at][random.usize(..2)] = random.u64(..5),
            _ => ids[at][random.usize(..2)] = [1 << 32, 1 << 63, u64::MAX][random.usize(..3)],
        }
    }
    ids
}

fn answer(
    bout: &mut Bout,
    shape: Shape,
    ids: &[Ids],
    random: &mut fastrand::Rng,
) -> Result<Outcome> {
    let call = bout.order(small_run(shape), None)?;
    bout.take_input(call)?;
    bout.peer.until_call(call.stream, "credit", |it| it.credit() > 0)?;
    let values = batch([doubles((0..ids.len()).map(|index| index as f64))]);
    let rows = with_ids(values, ids.iter().map(|it| it[0]), ids.iter().map(|it| it[1]));
    let [groups, row_ids] = [(); 2].map(|()| ENCODINGS[random.usize(..3)]);
    let schema = DataSchema::new(rows.columns.schema())?;
    bout.send(
        Message::on(call.stream).schema(&schema.with_group_ids(groups).with_row_ids(row_ids)),
    )?;
    let cut = random.usize(..=ids.len());
    for piece in [rows.slice(0, cut), rows.slice(cut, ids.len() - cut)] {
        bout.send(Message::on(call.stream).batch(&Batch { ends_group: false, ..piece }))?;
    }
    bout.finish(call)
}

#[test]
fn false_ids_and_missing_or_extra_rows_never_make_a_result() -> Result<()> {
    Victim::bears(Role::Db, LITTLE, |victim| {
        let (mut bout, mut lies) = (Bout::new(victim)?, 0);
        for (seed, shape) in (0..2000).zip(SHAPES.into_iter().cycle()) {
            let random = &mut fastrand::Rng::with_seed(seed);
            let ids = tampered(shape, random);
            let outcome = answer(&mut bout, shape, &ids, random)?;
            let case = format!("seed {seed}: {shape:?} with {ids:?} gave {outcome:?}");
            let Some(keys) = keys_of(shape, &ids) else {
                lies += 1;
                outcome.fails("protocol_violation", "output is wrong").context(case)?;
                continue;
            };
            let expected = keys.iter().zip(0..).map(|(key, value)| format!("{key}.0={value}.0"));
            ensure!(outcome.0.is_ok_and(|it| it.first_rows == Vec::from_iter(expected)), case);
        }
        ensure!((500..1500).contains(&lies), "{lies} of the answers were lies");
        Ok(())
    })
}

#[test]
fn a_clean_close_before_the_end_of_the_input_is_no_short_result() -> Result<()> {
    Victim::bears(Role::Db, LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        for shape in SHAPES {
            let call = bout.order(Call::Run(probe(shape, 100, 1 << 12)), None)?;
            bout.finish(call)?.fails("protocol_violation", "before its input had ended")?;
        }
        Ok(())
    })
}

#[test]
fn a_whole_result_with_a_bad_ending_is_a_failure() -> Result<()> {
    type Ending = fn(u64) -> Message;
    let endings: [(Ending, &str); 6] = [
        (|it| Message::on(it).error("script_error", "").close(), "script_error"),
        (|it| Message::on(it).error("", "").close(), "internal"),
        (|it| Message::on(it).replay_from(0).close(), "protocol_violation"),
        (|it| Message::on(it).seek(0, 1).close(), "seek_unavailable"),
        (|it| Message::on(it).batch(&numbered(doubles([7.0]))).close(), "protocol_violation"),
        (|_| Message::control().close_connection(), "unavailable"),
    ];
    Victim::bears(Role::Db, LITTLE, |victim| {
        endings.into_iter().try_for_each(|(ending, code)| {
            let mut bout = Bout::new(victim)?;
            let call = bout.order(small_run(Shape::ScalarReturns), None)?;
            bout.take_input(call)?;
            let mut answer = right_answer(call.stream)?.end_of_data();
            answer.frame.close_call = false;
            bout.send(answer).and_then(|stream| bout.send(ending(stream)))?;
            bout.outcome(call)?.fails(code, "")
        })
    })
}

#[test]
fn seeks_out_of_bounds_fail_their_call() -> Result<()> {
    Victim::bears(Role::Db, LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        for row in [4, 1 << 63, u64::MAX] {
            let call = bout.order(small_run(Shape::SetEmits), None)?;
            bout.send(Message::on(call.stream).seek(row, 1000))?;
            bout.outcome(call)?.fails("seek_unavailable", "never sent")?;
        }
        Ok(())
    })
}

#[test]
fn a_callback_gets_only_what_was_granted() -> Result<()> {
    Victim::bears(Role::Db, LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        for (call, name, code) in [
            ("get_connection", "other", "permission_denied"),
            ("get_connection", "granted\0", "permission_denied"),
            ("execute_query", "", "permission_denied"),
            ("write_value", "", "permission_denied"),
            ("Run", "", "unknown_call"),
        ] {
            let stream = bout.send(bout.peer.opening(call).text("connection_name", name))?;
            bout.ending_of(stream)?.fails(code, "")?;
        }
        let mut bout = Bout::greeted(victim, &[])?;
        let ask = bout.peer.opening("get_connection").text("connection_name", "granted");
        let stream = bout.send(ask)?;
        bout.ending_of(stream)?.fails("cancelled", "an active call")
    })
}

/// Has the victim take one value for a column that is declared so.
fn offer(bout: &mut Bout, declared: &Column, value: &ArrayRef) -> Result<Outcome> {
    let field = declared.field.clone().with_data_type(value.data_type().clone());
    let columns = RecordBatch::try_new(Schema::new(vec![field]).into(), vec![value.clone()])?;
    let schema = DataSchema::new(columns.schema())?.with_group_ids(IdEncoding::Plain);
    let (schema, rows) =
        (schema.with_row_ids(IdEncoding::Plain), with_ids(columns.into(), [0], [0]));
    if bout.is_against_db() {
        let output = declared.clone().named("").sql();
        let call =
            bout.order(Call::Run(Probe { output, ..probe(Shape::ScalarEmits, 1, 2) }), None)?;
        bout.take_input(call)?;
        bout.send(Message::on(call.stream).schema(&schema).batch(&rows))?;
        return bout.finish(call);
    }
    let echo = Script::new("echo", Shape::ScalarEmits, [declared.clone()], [declared.clone()]);
    let opening = bout.peer.opening("Run").payloads(echo.metadata()).schema(&schema);
    let stream = bout.send(opening.batch(&rows).end_of_data())?;
    bout.ending_of(stream)
}

#[test]
fn a_value_just_outside_its_declaration_fails_its_call() -> Result<()> {
    const LAST_DAY: i32 = 2_932_896;
    const LAST_SECOND: i64 = (LAST_DAY as i64 + 1) * 86_400 - 1;
    let days = |day| Arc::new(Date32Array::from(vec![day])) as ArrayRef;
    let seconds = |second| Arc::new(TimestampSecondArray::from(vec![second])) as ArrayRef;
    let months = |months| Arc::new(Int32Array::from(vec![months])) as ArrayRef;
    let shape = |bytes: &[u8]| Arc::new(BinaryArray::from(vec![bytes])) as ArrayRef;
    let point = [&[1, 1, 0, 0, 0][..], &[0; 16]].concat();
    let cases = [
        (Column::decimal(5, 2), decimals(5, 2, [99_999]), decimals(5, 2, [100_000])),
        (Column::decimal(36, 0), decimals(36, 0, [-1]), decimals(36, 0, [i128::MIN])),
        (Column::decimal(5, 2), decimals(5, 2, [1]), decimals(5, 1, [1])),
        (Column::string("VARCHAR", 3, "UTF8"), texts(["äöü"]), texts(["abcd"])),
        (Column::string("VARCHAR", 3, "ASCII"), texts(["abc"]), texts(["ä"])),
        (Column::string("CHAR", 2, "UTF8"), texts(["a"]), texts(["abc"])),
        (Column::date(), days(LAST_DAY), days(LAST_DAY + 1)),
        (Column::timestamp(0, false), seconds(LAST_SECOND), seconds(LAST_SECOND + 1)),
        (Column::year_to_month(2), months(-1199), months(-1200)),
        (Column::geometry(4326), shape(&point), shape(&point[..20])),
        (Column::geometry(4326), shape(&point), shape(&[1, 2, 0, 0, 0, 0xff, 0xff, 0xff, 0xff])),
        (Column::double(), doubles([1.0]), texts(["1"])),
    ];
    on_both_ends(LITTLE, |victim| {
        let mut bout = Bout::new(victim)?;
        cases.iter().try_for_each(|(column, inside, outside)| {
            let refused = offer(&mut bout, column, outside)?.fails("invalid_data", "");
            refused.and(offer(&mut bout, column, inside)?.has_rows(1)).with_context(|| column.sql())
        })
    })
}

/// A runner can know nothing of a DB's numbering, so it only has to come through.
#[test]
fn a_runner_bears_any_ids() -> Result<()> {
    let share = Script { output: vec![Column::double(); 2], ..numeric("share", Shape::SetEmits) };
    let scripts = [numeric("checked_sqrt", SHAPES[0]), numeric("echo", SHAPES[1]), share];
    Victim::bears(Role::Runner, LITTLE, |victim| {
        (0..300).zip(scripts.iter().cycle()).try_for_each(|(seed, script)| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut ids = || [(); 6].map(|()| random.u64(..4).wrapping_sub(2));
            let rows = with_ids(batch([doubles([1.0; 6])]), ids(), ids());
            let mut bout = Bout::new(victim)?;
            let opening = opening_run(&bout.peer, script, &rows)?.end_of_data().grant(u32::MAX);
            let bytes = bout.bytes_of(opening)?;
            bout.write(&bytes)?;
            // Any seek goes unanswered, since equal ids name no one row.
            let mut answered = 0;
            while let Some(Message { frame, batch }) = bout.peer.peer.receive()? {
                answered += batch.map_or(0, |it| it.rows());
                if frame.close_call || frame.next.is_some_and(|next| next.reset) {
                    let is_success = frame.close_call && frame.error.is_none();
                    ensure!(!is_success || answered == 6, "seed {seed} gave {answered} rows");
                    break;
                }
            }
            bout.victim.process().check_silent().with_context(|| format!("seed {seed}"))
        })
    })
}

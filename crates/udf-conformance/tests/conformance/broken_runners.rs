//! Our runner behind a relay that breaks one rule. The case for that rule must say what is wrong.

use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use udf_conformance::Verdict;
use udf_conformance::peer::{Message, doubles};
use udf_wire::{Batch, Frame, IdEncoding, Ids};

use crate::support::Relay::{self, ToDb, ToRunner};
use crate::support::{Runner, assert_passed, quick};

const DEADLINE: &str = "before the deadline";

fn frame(mut message: Message, change: impl FnOnce(&mut Frame)) -> Vec<Message> {
    change(&mut message.frame);
    vec![message]
}

fn rows(mut message: Message, change: impl FnOnce(&mut Batch)) -> Vec<Message> {
    if let Some(batch) = message.batch.as_mut().filter(|batch| batch.rows() > 0) {
        change(batch);
    }
    vec![message]
}

fn followed_by(message: Message, is_due: bool, extra: Message) -> Vec<Message> {
    [Some(message), is_due.then_some(extra)].into_iter().flatten().collect()
}

fn renumber_callback(message: Message, renumber: fn(u64) -> u64) -> Vec<Message> {
    frame(message, |it| {
        if it.stream_id > 0 && it.stream_id.is_multiple_of(2) {
            it.stream_id = renumber(it.stream_id);
        }
    })
}

fn replace_doubles(batch: &mut Batch, change: fn(Option<f64>) -> Option<f64>) {
    let values = batch.columns.column(0).as_primitive::<Float64Type>();
    batch.columns = udf_conformance::peer::batch([doubles(values.iter().map(change))]).columns;
}

#[track_caller]
fn assert_caught(case: &str, evidence: &str, relay: Relay) {
    let faithful = match relay {
        ToRunner(_) => ToRunner(|it| vec![it]),
        ToDb(_) => ToDb(|it| vec![it]),
    };
    assert_passed(&Runner::behind(faithful).judge_cases(&[case]));

    let timeout = Duration::from_secs(if evidence == DEADLINE { 1 } else { 60 });
    let report = Runner::behind(relay).judge(quick(&[case]), timeout);
    let [outcome] = &report.outcomes[..] else { panic!("{case} is not one case") };
    let is_caught =
        matches!(&outcome.verdict, Verdict::Failed { reason, .. } if reason.contains(evidence));
    assert!(is_caught, "expected a failure with {evidence:?}, but got\n{outcome}");
}

#[test]
fn faults_of_the_connection_are_caught() {
    assert_caught(
        "connection/runner_greets_first",
        "no ServerCapabilities",
        ToDb(|it| frame(it, |it| it.server_capabilities = None)),
    );
    assert_caught(
        "connection/version_is_two",
        "major version is 1",
        ToDb(|it| frame(it, |it| it.server_capabilities.iter_mut().for_each(|it| it.major = 1))),
    );
    assert_caught(
        "connection/extensions_are_an_array",
        "not a JSON array",
        ToDb(|it| vec![it.text("extensions", "ring")]),
    );
    assert_caught(
        "connection/close_is_answered",
        "CloseConnection in reply",
        ToDb(|it| frame(it, |it| it.close_connection = false)),
    );
    assert_caught(
        "connection/diagnostic_does_not_close",
        "ended the connection",
        ToRunner(|it| frame(it, |it| it.close_connection |= it.error.is_some())),
    );
}

#[test]
fn faults_of_streams_are_caught() {
    assert_caught(
        "calls/stream_ids_have_64_bits",
        "never opened",
        ToDb(|it| frame(it, |it| it.stream_id &= u64::from(u32::MAX))),
    );
    assert_caught(
        "calls/even_stream_ends",
        "never opened",
        ToRunner(|it| renumber_callback(it, |stream| stream + 1)),
    );
    assert_caught(
        "calls/unopened_stream_ends",
        DEADLINE,
        ToRunner(|it| if it.frame.stream_id == 3 { vec![] } else { vec![it] }),
    );
    assert_caught(
        "calls/unknown_call_is_refused",
        "with internal",
        ToDb(|it| frame(it, |it| it.error.iter_mut().for_each(|it| it.code = "internal".into()))),
    );
    assert_caught(
        "calls/calls_follow_each_other",
        "after its own CloseCall",
        ToDb(|it| {
            let (is_close, late) = (it.frame.close_call, Message::on(it.frame.stream_id).grant(1));
            followed_by(it, is_close, late)
        }),
    );
    assert_caught(
        "callbacks/get_connection_is_used",
        "parity",
        ToDb(|it| renumber_callback(it, |stream| stream + 101)),
    );
    assert_caught(
        "callbacks/each_callback_has_its_own_stream",
        "not above its last",
        ToDb(|it| renumber_callback(it, |_| 2)),
    );
}

#[test]
fn faults_of_metadata_are_caught() {
    assert_caught(
        "metadata/may_come_on_stream_zero",
        "invalid_payload",
        ToRunner(|it| vec![if it.frame.stream_id == 0 { it.without("script_name") } else { it }]),
    );
    assert_caught(
        "metadata/cancelled_call_still_sets_it",
        "invalid_payload",
        ToRunner(|it| if it.frame.close_call { vec![] } else { vec![it] }),
    );
    assert_caught(
        "metadata/later_frames_set_nothing",
        "closed the call",
        ToRunner(|it| {
            let (is_late, copy) =
                (it.frame.open_call.is_none() && it.has("script_name"), it.frame.payloads.clone());
            followed_by(it, is_late, Message::control().payloads(copy))
        }),
    );
}

#[test]
fn wrong_rows_are_caught() {
    assert_caught(
        "rows/returns_answers_each_row",
        "expected 3 rows, but got 2",
        ToDb(|it| rows(it, |it| *it = it.slice(0, it.rows() - 1))),
    );
    assert_caught(
        "rows/nulls_are_rows",
        "expected NULL in row 0",
        ToDb(|it| rows(it, |it| replace_doubles(it, |value| value.or(Some(0.0))))),
    );
    assert_caught(
        "types/double",
        "expected 0.1 in row 0",
        ToDb(|it| rows(it, |it| replace_doubles(it, |value| value.map(|it| f64::from(it as f32))))),
    );
    assert_caught(
        "rows/emitted_rows_name_their_input",
        "expected the row id 100 in row 1",
        ToDb(|it| rows(it, |it| it.row_ids = Some(Ids::range(100, it.rows())))),
    );
    assert_caught(
        "rows/scalar_rows_keep_their_groups",
        "expected the group id 1",
        ToDb(|it| rows(it, |it| it.group_ids = Some(Ids::constant(0, it.rows())))),
    );
    assert_caught(
        "rows/emits_uses_no_range_runs",
        "range runs",
        ToDb(|it| {
            frame(it, |it| {
                it.data_schema =
                    it.data_schema.take().map(|it| Ok(it?.with_row_ids(IdEncoding::Ranges)))
            })
        }),
    );
    assert_caught(
        "rows/script_error_is_reported",
        "without an error",
        ToDb(|it| frame(it, |it| it.error = None)),
    );
    assert_caught(
        "rows/order_holds_across_batches",
        "second schema",
        ToDb(|it| {
            let again = Frame {
                stream_id: it.frame.stream_id,
                data_schema: it.frame.data_schema.clone(),
                ..Frame::default()
            };
            followed_by(it, again.data_schema.is_some(), again.into())
        }),
    );
}

#[test]
fn wrong_groups_are_caught() {
    assert_caught(
        "groups/group_may_span_batches",
        "went on with a group after its end",
        ToRunner(|it| rows(it, |it| it.ends_group = true)),
    );
    assert_caught(
        "groups/flag_ends_a_group",
        DEADLINE,
        ToRunner(|it| rows(it, |it| it.ends_group = false)),
    );
    assert_caught(
        "groups/result_names_a_row_of_its_group",
        "not in its group",
        ToDb(|it| rows(it, |it| it.row_ids = Some(Ids::constant(100, it.rows())))),
    );
}

#[test]
fn faults_of_credit_are_caught() {
    assert_caught(
        "credit/one_byte_moves_one_row",
        "with a credit of 1",
        ToRunner(|it| vec![if it.frame.open_call.is_some() { it.grant(1 << 20) } else { it }]),
    );
    assert_caught(
        "credit/output_is_cut_to_fit",
        "with a credit of 1000",
        ToRunner(|it| frame(it, |it| it.next.iter_mut().for_each(|it| it.byte_budget *= 2))),
    );
    assert_caught(
        "credit/one_byte_moves_one_row",
        DEADLINE,
        ToRunner(|it| {
            frame(it, |it| it.next.take_if(|it| it.byte_budget == 1).into_iter().for_each(drop))
        }),
    );
    assert_caught(
        "credit/runner_grants_when_drained",
        DEADLINE,
        ToDb(|it| frame(it, |it| it.next = None)),
    );
    assert_caught(
        "credit/row_id_without_reset_is_no_seek",
        "seek_unavailable",
        ToRunner(|it| frame(it, |it| it.next.iter_mut().for_each(|it| it.reset = it.row_id > 0))),
    );
}

#[test]
fn wrong_endings_are_caught() {
    assert_caught(
        "ending/runner_closes_when_done",
        DEADLINE,
        ToDb(|it| frame(it, |it| it.close_call = false)),
    );
    assert_caught(
        "ending/no_clean_close_before_the_end",
        "closed at the end of a group",
        ToRunner(|it| vec![if it.batch.is_some() { it.end_of_data() } else { it }]),
    );
    assert_caught(
        "seeking/unrequested_replay_fails_the_call",
        DEADLINE,
        ToRunner(|it| vec![it.without("replay_from")]),
    );
}

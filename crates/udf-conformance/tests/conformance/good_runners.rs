//! Runners that keep the rules in different ways all pass.

use std::time::Duration;

use udf_calls::Config;
use udf_conformance::peer::Message;
use udf_conformance::{Level, Report, Selection, Verdict};
use udf_wire::{Frame, Payload};

use crate::support::{Relay, Runner, assert_passed, quick};

fn skipped(report: &Report) -> Vec<(String, Level)> {
    let skipped = report.outcomes.iter().filter(|it| matches!(it.verdict, Verdict::Skipped { .. }));
    skipped.map(|it| (it.rule.to_string(), it.rule.level())).collect()
}

#[test]
fn our_runner_passes_every_case() {
    let report = Runner::start(Config::default(), None).judge_cases(&[]);
    assert_passed(&report);
    assert_eq!(skipped(&report), []);
    assert!(report.outcomes.len() >= 150);
}

#[test]
fn our_runner_keeps_alive_and_seeks() {
    let config = Config { keep_alive: Duration::from_millis(50), ..Config::default() };
    let selection =
        Selection { is_quick: false, ..quick(&["liveness/keep_alive", "released_rows"]) };
    let report = Runner::start(config, None).judge(selection, Duration::from_secs(60));
    assert_passed(&report);
    assert_eq!((report.outcomes.len(), skipped(&report)), (4, Vec::new()));
}

#[test]
fn small_grants_and_small_batches_pass() {
    let config = Config { window_bytes: 3000, target_batch_bytes: 2000, ..Config::default() };
    assert_passed(&Runner::start(config, None).judge_cases(&[]));
}

/// A frame for each part, with keep-alives, diagnostics and unknown payloads in between.
fn scatter(Message { frame, batch }: Message) -> Vec<Message> {
    if frame.stream_id == 0 {
        return vec![frame.into()];
    }
    let Frame { stream_id, open_call, payloads, data_schema, next, error, close_call, .. } = frame;
    let (end, payloads): (Vec<_>, _) =
        payloads.into_iter().partition(|it| it.name == "end_of_data");
    let empty = || Frame { stream_id, ..Frame::default() };
    vec![
        Frame { open_call, payloads: vec![Payload::text("mood", "fine")], ..empty() }.into(),
        Frame { payloads, ..empty() }.into(),
        Frame { data_schema, ..empty() }.into(),
        Message::control().keep_alive(),
        Message { frame: empty(), batch },
        Frame { payloads: end, ..empty() }.into(),
        Message::on(stream_id).error("internal", "only a diagnostic"),
        Frame { next, ..empty() }.into(),
        Frame { error, close_call, ..empty() }.into(),
    ]
}

#[test]
fn another_grouping_of_frames_passes() {
    assert_passed(&Runner::behind(Relay::ToDb(scatter)).judge_cases(&[]));
}

#[test]
fn runner_without_extensions_passes_and_skips_them() {
    let bare = |mut message: Message| {
        if message.frame.server_capabilities.is_some() {
            message.frame.payloads.clear();
        }
        vec![message]
    };
    let report = Runner::behind(Relay::ToDb(bare)).judge_cases(&[]);
    assert_passed(&report);
    let rules = report.outcomes.iter().map(|it| (it.rule.to_string(), it.rule.level()));
    let extensions: Vec<_> = rules.filter(|(_, it)| matches!(it, Level::Extension(_))).collect();
    assert!(!extensions.is_empty());
    assert_eq!(skipped(&report), extensions);
}

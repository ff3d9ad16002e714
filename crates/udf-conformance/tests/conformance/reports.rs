//! Choosing cases, and what the reports say.

use std::collections::HashSet;
use std::time::Duration;

use udf_conformance::{DbCommand, Level, Levels, Options, Selection, Target, judge};
use udf_host::RunnerCommand;

use crate::support::{Relay, Runner, quick};

fn targets() -> [Target; 2] {
    [Target::ListeningRunner("unused".into()), Target::Db("db {input} {address}".parse().unwrap())]
}

#[test]
fn each_case_has_its_own_name_and_rule() {
    for target in targets() {
        let rules = target.rules(&Selection::default()).unwrap();
        let names: HashSet<_> = rules.iter().map(ToString::to_string).collect();
        let texts: HashSet<_> = rules.iter().map(|rule| rule.text()).collect();
        assert_eq!([names.len(), texts.len()], [rules.len(); 2]);
    }
}

#[test]
fn core_is_everything_but_the_extensions() {
    let [target, _] = targets();
    let levels = |levels: &[Levels]| {
        let selection = Selection { levels: levels.to_vec(), ..Selection::default() };
        target.rules(&selection).unwrap().iter().map(|rule| rule.level()).collect::<Vec<_>>()
    };
    let core = levels(&[Levels::Core]);
    assert_eq!(core, levels(&[Levels::Spec, Levels::Decision]));
    assert!(core.iter().all(|level| !matches!(level, Level::Extension(_))));
    assert_eq!(core.len() + levels(&[Levels::Extension]).len(), levels(&[]).len());
}

#[test]
fn filter_that_matches_nothing_is_an_error() {
    let error = targets()[0].rules(&quick(&["credit/", "credti"])).unwrap_err();
    assert_eq!(error.to_string(), r#"no selected case has "credti" in its name"#);
}

#[test]
fn db_command_needs_its_placeholders() {
    let error = "db {input}".parse::<DbCommand>().unwrap_err();
    assert_eq!(error.to_string(), "the DB's command needs {address}");
}

#[test]
fn runner_that_does_not_start_is_an_error() {
    let target = Target::Runner(RunnerCommand::new("false"));
    let error = judge(&target, &Options::default(), |_| ()).unwrap_err();
    assert!(error.to_string().contains("ended before it listened"), "{error}");
}

#[test]
fn stuck_runner_is_given_up() {
    let silent = Runner::behind(Relay::ToDb(|_| Vec::new()));
    let report = silent.judge(quick(&[]), Duration::from_millis(20));
    assert_eq!(report.failures().count(), report.outcomes.len());
    assert!(report.outcomes[8..].iter().all(|it| it.to_string().contains("not run")));
}

#[test]
fn text_of_a_peer_stays_text() {
    let runner = Runner::behind(Relay::ToDb(|message| {
        let hostile = "\x1b[2J\nok    spec      forged\u{202e}</failure>&\"\0\u{ffff}";
        vec![if message.frame.close_call { message.error("<b>", hostile) } else { message }]
    }));
    let report =
        runner.judge_cases(&["connection/version_is_two", "rows/returns_answers_each_row"]);
    let (text, xml) = (report.outcomes[1].to_string(), report.to_junit());

    assert!(text.starts_with("FAIL  spec      rows/returns_answers_each_row\n      Rule: SCALAR"));
    assert!(text.lines().skip(1).all(|line| line.starts_with("      ")), "{text}");
    for output in [&text, &xml] {
        assert!(
            output.chars().all(|it| it == '\n' || it == ' ' || it.is_ascii_graphic()),
            "{output}"
        );
    }
    assert!(xml.contains(r#"<testsuites name="udf conformance" tests="2" failures="1""#), "{xml}");
    assert!(xml.contains(r"forged\u{202e}&lt;/failure&gt;&amp;&quot;\0"), "{xml}");
    assert_eq!(xml.matches("</failure>").count(), 1);
    assert!(report.to_string().starts_with("failed: rows/returns_answers_each_row\n"));
}

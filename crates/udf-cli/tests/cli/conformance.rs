//! `udf conformance`, and `udf run` before it: as it is, and broken on purpose.

use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use udf_conformance::peer::{Message, batch, decimals, relay, texts};

use crate::support::{Folder, UDF, is_running, wait_for};

const RUN: &str = "run {sql} {input} --connect {address} --group-by={group_by}";

/// The report, and whether the command succeeded.
fn judge(folder: &Folder, option: &str, command: &str, cases: &str) -> (String, bool) {
    let command = shlex::try_quote(command).unwrap();
    let outcome =
        folder.udf(&format!("conformance --quick --timeout 60 {option} {command} {cases}"));
    (String::from_utf8(outcome.stdout).unwrap() + &outcome.stderr, outcome.code == Some(0))
}

fn udf(arguments: &str) -> String {
    format!("{} {arguments}", shlex::try_quote(UDF).unwrap())
}

/// A DB that is a shell script, with `udf` as `$0`, the input as `$1` and the address as `$2`.
fn script(body: &str) -> String {
    shlex::try_join(["sh", "-c", body, UDF, "{input}", "{address}"]).unwrap()
}

#[track_caller]
fn assert_caught((report, has_passed): (String, bool), case: &str, evidence: &str) {
    let is_named = report.contains(&format!("failed: {case}\n"));
    assert!(!has_passed && is_named && report.contains(evidence), "{report}");
}

/// Judges `udf run` behind a relay that changes what it says, or else what it hears.
#[track_caller]
fn assert_relayed_db_caught(
    case: &str,
    evidence: &str,
    changes_what_it_says: bool,
    tamper: fn(Message) -> Vec<Message>,
) {
    let run = |tamper: fn(Message) -> Vec<Message>| {
        let folder = Folder::new();
        let listener = UnixListener::bind(folder.path("relay")).unwrap();
        let kit = folder.path("kit");
        std::thread::spawn(move || {
            let (db, kit) = (listener.accept().unwrap().0, UnixStream::connect(kit).unwrap());
            let (from, to) = if changes_what_it_says { (db, kit) } else { (kit, db) };
            relay(&from, &to, Duration::from_secs(120), tamper)
        });
        let db =
            script(r#"ln -s "${2#unix:}" kit && exec "$0" run echo "$1" --connect unix:relay"#);
        judge(&folder, "--db", &db, case)
    };
    let (report, has_passed) = run(|message| vec![message]);
    assert!(has_passed && report.starts_with("ok "), "{report}");
    assert_caught(run(tamper), case, evidence);
}

#[test]
fn the_example_runner_passes() {
    let folder = Folder::new();
    let (report, has_passed) = judge(&folder, "--runner", &udf("serve"), "--junit report.xml");
    assert!(has_passed && report.contains(" 0 failed, 0 skipped, in "), "{report}");
    let cases = report.lines().filter(|line| line.starts_with("ok ")).count();
    assert_eq!(folder.read("report.xml").matches("<testcase ").count(), cases);
}

#[test]
fn a_listening_runner_is_judged_at_one_level() {
    let folder = Folder::new();
    let _server = folder.serve("socket");
    let (report, has_passed) = judge(&folder, "--connect", "unix:socket", "--level spec groups/");
    assert!(has_passed && report.starts_with("ok    spec      groups/"), "{report}");
    assert!(!report.contains("decision"), "{report}");
}

#[test]
fn a_runner_that_dies_fails_one_case_and_is_started_again() {
    // At its first start it is a relay that ends with its first connection.
    let folder = Folder::new();
    let _server = folder.serve("socket");
    let body = r#"[ -e once ] && exec "$0" serve "$@"
        touch once; exec "$0" inspect --once --connect unix:socket "$@""#;
    let runner = shlex::try_join(["sh", "-c", body, UDF]).unwrap();
    let (report, has_passed) = judge(&folder, "--runner", &runner, "types/boolean types/double");
    assert!(report.contains("ok    spec      types/double"), "{report}");
    assert_caught((report, has_passed), "types/boolean", "out of service");
}

#[test]
fn udf_run_passes() {
    let (report, has_passed) = judge(&Folder::new(), "--db", &udf(RUN), "");
    assert!(has_passed && report.contains(" 0 failed, 0 skipped, in "), "{report}");
}

#[test]
fn cases_that_need_more_placeholders_are_skipped() {
    let db = udf("run echo {input} --connect {address}");
    let (report, has_passed) = judge(&Folder::new(), "--db", &db, "output/s bare_greeting");
    assert!(has_passed && report.contains("ok    spec      output/scalar_emits"), "{report}");
    assert!(report.contains("output/set_returns: the DB's command has no {group_by}"), "{report}");
    assert!(report.contains("bare_greeting_is_enough: the DB's command has no {sql}"), "{report}");
}

#[test]
fn a_wrong_status_or_output_is_caught() {
    for (case, evidence, ending) in [
        ("ending/lost_connection_fails_the_query", "command succeeded", "; true"),
        ("ending/error_fails_the_query", "died of signal", "|| kill -KILL $$"),
        ("output/scalar_returns", "ended with exit status: 1", "; false"),
        ("output/scalar_emits", "printed 12 of 18 rows", "| head -n 13"),
        ("output/scalar_returns", "other values", "| tr -d -"),
    ] {
        let db = script(&format!(r#""$0" run echo "$1" --connect "$2" {ending}"#));
        assert_caught(judge(&Folder::new(), "--db", &db, case), case, evidence);
    }
}

#[test]
fn what_a_db_has_started_ends_with_its_case() {
    let folder = Folder::new();
    let db = script("sleep 600 & echo $! > child");
    let case = "output/scalar_emits";
    assert_caught(judge(&folder, "--db", &db, case), case, "before it connected");
    let child = folder.read("child").trim().parse().unwrap();
    wait_for("the child's death", || (!is_running(child)).then_some(()));
}

#[test]
fn wrong_frames_of_a_db_are_caught() {
    let says = |case, evidence, tamper| assert_relayed_db_caught(case, evidence, true, tamper);
    says("input/source_comes_with_the_name", "script_source is missing", |it| {
        vec![it.without("script_source")]
    });
    says("input/call_metadata_is_complete", "database_name is null", |it| {
        vec![if it.has("call_metadata") { it.text("call_metadata", "{}") } else { it }]
    });
    says("input/rows_arrive_as_declared", "not the file's rows", |mut it| {
        let ones = |rows| batch([decimals(18, 0, vec![1; rows])]).columns;
        it.batch.iter_mut().for_each(|it| it.columns = ones(it.rows()));
        vec![it]
    });
    says("connection/db_closes_in_order", "without a clean close", |it| {
        vec![if it.frame.close_connection { it.error("internal", "") } else { it }]
    });
}

#[test]
fn a_db_that_overlooks_something_is_caught() {
    let hears = |case, evidence, tamper| assert_relayed_db_caught(case, evidence, false, tamper);
    hears("connection/other_major_version_is_refused", "opened a call", |it| {
        vec![if it.frame.server_capabilities.is_some() { it.version(2, 0) } else { it }]
    });
    hears("credit/input_is_cut_to_fit", "bytes with a credit of", |mut it| {
        it.frame.next.iter_mut().for_each(|next| next.byte_budget *= 2);
        vec![it]
    });
    hears("ending/error_fails_the_query", "command succeeded", |mut it| {
        it.frame.error = None;
        vec![it]
    });
    hears("bad_output/rows_out_of_order", "command succeeded", |mut it| {
        it.batch.iter_mut().for_each(|it| it.row_ids = Some(udf_calls::Ids::range(0, it.rows())));
        vec![it]
    });
    hears("bad_output/text_too_long", "command succeeded", |mut it| {
        let cut = batch([texts(["fou"])]);
        it.batch.iter_mut().for_each(|it| it.columns = cut.columns.clone());
        vec![it]
    });
}

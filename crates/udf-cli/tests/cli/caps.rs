//! A runner can be held to a memory cap and a deadline, and never outlives `udf`.

use std::process::Stdio;

use rustix::process::Signal;

use crate::support::{Folder, UDF, is_running, runners_of, signal, wait_for};

#[test]
fn a_run_within_its_cap_and_deadline_is_untouched() {
    let line = "run checked_sqrt --runner-memory 100 --timeout 600";
    assert_eq!(Folder::new().pipe("x\n4\n", line).output(), "checked_sqrt\n2.0\n");
}

#[test]
fn a_runner_past_its_memory_cap_fails_the_run_and_the_error_names_the_cap() {
    let folder = Folder::with("in.csv", "x\n4\n");
    // It serves only if it can first hold 100 MB.
    folder.write("hog.sh", format!("x=$(yes | head -c 100000000) && exec '{UDF}' serve \"$@\""));
    let outcome = folder.udf("run echo in.csv -o out.csv --runner 'sh hog.sh' --runner-memory 50");
    outcome.fails_with("its memory was capped at 50 MiB");
    assert_eq!(folder.files(), ["hog.sh", "in.csv"]);
}

#[test]
fn no_cap_is_too_small_for_a_clear_error() {
    for cap in (1..50).step_by(4) {
        let outcome = Folder::new().pipe("x\n4\n", &format!("run echo --runner-memory {cap}"));
        if cap == 1 || outcome.code != Some(0) {
            outcome.fails_with("memory");
        }
    }
}

#[test]
fn the_deadline_ends_a_busy_script_a_silent_input_and_a_runner_that_never_listens() {
    for rest in ["in.csv", "-", "in.csv --runner 'sh -c \"sleep 600\"'"] {
        let folder = Folder::with("in.csv", "seconds\n600\n");
        let mut command = folder.command(&format!("run sleep -o out.csv --timeout 0.5 {rest}"));
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let _open_input = child.stdin.take();
        folder.finish(child).fails_with("not finished after the 0.5 s of --timeout");
        assert_eq!(folder.files(), ["in.csv"]);
    }
}

#[test]
fn senseless_caps_are_refused() {
    for (options, cause) in [
        ("--timeout 0", "seconds above 0"),
        ("--timeout=-1", "seconds above 0"),
        ("--timeout nan", "seconds above 0"),
        ("--timeout 5m", "seconds above 0"),
        ("--runner-memory 0", "--runner-memory"),
        ("--runner-memory 100 --connect unix:absent", "cannot be used with"),
    ] {
        Folder::new().udf(&format!("run echo {options}")).fails_with(cause);
    }
}

#[test]
fn a_runner_dies_with_a_killed_udf() {
    for options in ["", "--runner-memory 100"] {
        let folder = Folder::with("in.csv", "seconds\n600\n");
        let mut child = folder.command(&format!("run sleep in.csv {options}")).spawn().unwrap();
        let runner = wait_for("the runner", || runners_of(child.id()).pop());
        signal(child.id(), Signal::KILL);
        child.wait().unwrap();
        wait_for("the runner's death", || (!is_running(runner)).then_some(()));
        folder.finish(child);
    }
}

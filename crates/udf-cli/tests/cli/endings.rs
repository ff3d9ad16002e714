//! However a run ends, it leaves nothing half done.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Stdio};

use rustix::process::Signal;

use crate::support::{Folder, is_running, runners_of, signal, wait_for};

fn many_rows_then(last: &str) -> String {
    format!("x\n{}{last}\n", "4\n".repeat(200_000))
}

fn runner_of(child: &Child) -> u32 {
    wait_for("the runner", || runners_of(child.id()).pop())
}

#[test]
fn a_late_failure_leaves_the_old_output() {
    for (script, last, cause) in [
        ("checked_sqrt", "-1", "script_error"),
        ("checked_sqrt", "four", "line 200002"),
        ("total --order-by x --sort-memory 1", "four", "line 200002"),
        ("panic", "1", "panic"),
    ] {
        let folder = Folder::with("in.csv", many_rows_then(last));
        folder.write("old.csv", "precious");
        for output in ["old.csv", "new.parquet"] {
            folder.udf(&format!("run {script} in.csv -o {output}")).fails_with(cause);
        }
        assert_eq!(folder.files(), ["in.csv", "old.csv"]);
        assert_eq!(folder.read("old.csv"), "precious");
    }
}

#[test]
fn a_bad_row_never_gives_the_total_of_those_before_it() {
    let outcome = Folder::new().pipe(many_rows_then("four"), "run total");
    assert_eq!(outcome.fails_with("line 200002").stdout, b"");
}

#[test]
fn a_signal_ends_a_busy_script_or_a_silent_input() {
    for (input, sent, code) in [("in.csv", Signal::INT, 130), ("-", Signal::TERM, 143)] {
        let folder = Folder::with("in.csv", "seconds\n600\n");
        let mut command = folder.command(&format!("run sleep {input} -o out.csv"));
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let (_open_input, runner) = (child.stdin.take(), runner_of(&child));
        signal(child.id(), sent);
        assert_eq!(folder.finish(child).code, Some(code));
        assert!(!is_running(runner));
        assert_eq!(folder.files(), ["in.csv"]);
    }
}

#[test]
fn a_killed_runner_is_a_failure() {
    let folder = Folder::with("in.csv", "seconds\n600\n");
    let child = folder.command("run sleep in.csv -o out.csv").spawn().unwrap();
    signal(runner_of(&child), Signal::KILL);
    folder.finish(child).fails_with("SIGKILL");
    assert_eq!(folder.files(), ["in.csv"]);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let rows: String = (0..200_000).map(|row| format!("row {row}\n")).collect();
    let folder = Folder::with("in.csv", format!("x\n{rows}"));
    for format in ["csv", "jsonl", "parquet", "arrows"] {
        let mut child =
            folder.command(&format!("run echo in.csv --format {format}")).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).fill_buf().unwrap();
        assert_eq!(folder.finish(child).output(), "", "{format}");
    }
}

#[test]
fn the_input_is_never_overwritten() {
    let folder = Folder::with("in.csv", "x\n4\n");
    symlink("in.csv", folder.path("link.csv")).unwrap();
    let open = || fs::File::options().read(true).append(true).open(folder.path("in.csv")).unwrap();
    for child in [
        folder.command("run echo in.csv -o ./in.csv").spawn(),
        folder.command("run echo in.csv -o link.csv").spawn(),
        folder.command("run echo -o in.csv").stdin(open()).spawn(),
        folder.command("run echo in.csv").stdout(open()).spawn(),
    ] {
        folder.finish(child.unwrap()).fails_with("would overwrite the input");
    }
    assert_eq!(folder.read("in.csv"), "x\n4\n");
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_links() {
    let folder = Folder::with("private.csv", "old");
    fs::set_permissions(folder.path("private.csv"), Permissions::from_mode(0o600)).unwrap();
    symlink("private.csv", folder.path("link.csv")).unwrap();
    folder.pipe("x\n4\n", "run checked_sqrt -o link.csv").output();
    assert_eq!(folder.read("private.csv"), "checked_sqrt\n2.0\n");
    assert_eq!(fs::metadata(folder.path("private.csv")).unwrap().permissions().mode(), 0o100600);
}

#[test]
fn an_output_that_cannot_be_written_is_a_failure() {
    let folder = Folder::with("in.csv", "x\n4\n");
    folder.udf("run echo in.csv -o absent/out.csv").fails_with("its folder does not exist");
    folder.udf("run echo in.csv -o out.xlsx").fails_with("cannot tell the format");
    for format in ["csv", "jsonl", "parquet", "arrow", "arrows"] {
        let outcome = folder.udf(&format!("run echo in.csv -o /dev/full --format {format}"));
        outcome.fails_with("No space left");
    }
}

//! `udf inspect`.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::Child;

use udf_wire::{Frame, FrameEncoder, Payload};

use crate::support::{Folder, wait_for};

fn start_relay(folder: &Folder, options: &str) -> Child {
    let line = format!("inspect --listen unix:relay --connect unix:runner --once {options}");
    let relay = folder.command(&line).spawn().unwrap();
    wait_for("the relay", || folder.path("relay").exists().then_some(()));
    // The socket appears before it listens, and its folder is locked until then. A probe would use up `--once`.
    File::open(folder.path(".")).unwrap().lock().unwrap();
    relay
}

/// What the relay prints for a DB that sends these bytes.
fn relay_bytes(folder: &Folder, options: &str, bytes: &[u8]) -> String {
    let (_runner, relay) = (folder.serve("runner"), start_relay(folder, options));
    let mut db = UnixStream::connect(folder.path("relay")).unwrap();
    db.write_all(bytes).unwrap();
    db.shutdown(std::net::Shutdown::Write).unwrap();
    db.read_to_end(&mut Vec::new()).unwrap();
    folder.finish(relay).output()
}

#[test]
fn a_relayed_run_is_unchanged_and_its_capture_reads_the_same() {
    let folder = Folder::with("in.csv", "a,b\n1,2\n3,\n5,6\n7,8\n");
    let (_runner, relay) =
        (folder.serve("runner"), start_relay(&folder, "--capture kept --mermaid run.mmd"));
    assert_eq!(
        folder.udf("run add in.csv --connect unix:relay").output(),
        "add\n3.0\n\"\"\n11.0\n15.0\n"
    );

    let shown = folder.finish(relay).output();
    for expected in [
        "DB < runner 1/0 ServerCapabilities 2.0",
        "ring_decline",
        "OpenCall Run",
        "script_name = add",
        "batch (4 rows, ",
        "Next (+4194304, credit 4194304)",
        "group 0 row 1: 3.0 | NULL\n",
        "group 0 row 2: 11.0\n",
        "CloseConnection",
    ] {
        assert!(shown.contains(expected), "no {expected:?} in {shown}");
    }
    assert!(!shown.contains("row 3:"));
    assert_eq!(folder.udf("inspect kept --mermaid again.mmd").output(), shown);
    assert!(folder.udf("inspect kept --rows 4").output().contains("row 3: 15.0"));

    let diagram = folder.read("run.mmd");
    assert!(
        diagram.starts_with("sequenceDiagram\n")
            && diagram.contains("    DB->>Runner: 1/1 OpenCall describe")
    );
    assert_eq!(folder.read("again.mmd"), diagram);
}

#[test]
fn secrets_reach_neither_the_screen_nor_a_file() {
    let folder = Folder::new();
    let names =
        ["connection_information", "import_specification", "script_source", "query", "newfangled"];
    let payloads = names.map(|name| Payload::text(name, r#"{"password": "hunter2"}"#)).to_vec();
    let frame = Frame { payloads, ..Frame::default() };
    let shown = relay_bytes(
        &folder,
        "--capture kept --mermaid run.mmd",
        FrameEncoder::default().encode(&frame),
    );

    assert_eq!(shown.matches(" = [masked]").count(), names.len());
    let capture = std::fs::read(folder.path("kept")).unwrap();
    for text in [shown, folder.read("run.mmd"), String::from_utf8_lossy(&capture).into()] {
        assert!(text.contains("newfangled") && !text.contains("hunter2"), "{text}");
    }
    assert_eq!(folder.path("kept").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_peers_text_stays_text() {
    let folder = Folder::new();
    let frame =
        Frame { stream_id: 1, open_call: Some("a\x1b[2J\nend;<b>%%".into()), ..Frame::default() };
    let shown = relay_bytes(&folder, "--mermaid run.mmd", FrameEncoder::default().encode(&frame));
    assert!(
        shown.contains(r"OpenCall a\u{1b}[2J\nend;<b>%%") && !shown.contains('\x1b'),
        "{shown}"
    );
    assert!(
        folder
            .read("run.mmd")
            .contains("OpenCall a#92;u#123;1b#125;#91;2J#92;nend#59;#60;b#62;#37;#37;\n")
    );
}

#[test]
fn bytes_that_are_no_frame_are_named_and_passed_on() {
    let shown = relay_bytes(&Folder::new(), "", b"GET / HTTP/1.1\r\n\r\n");
    assert!(
        shown.contains("DB > runner 1 unreadable") && shown.contains("Error limit_exceeded"),
        "{shown}"
    );
}

#[test]
fn a_damaged_capture_names_the_cause_and_no_file_is_overwritten() {
    let folder = Folder::with("other", "a,b\n");
    folder.udf("inspect other").fails_with("not a capture");
    folder.write("cut", "udf capture 1\n\x01\0\0\0\0");
    folder.udf("inspect cut").fails_with("ends in the middle");
    folder.udf("inspect cut --mermaid other").fails_with("cannot create other");
    assert_eq!(folder.read("other"), "a,b\n");
}

//! What a terminal is sent.

use crate::support::Folder;

/// The last thing drawn over any line of progress.
fn settled(shown: &str) -> &str {
    shown.rsplit("\r\x1b[K").next().unwrap()
}

#[test]
fn results_are_a_table() {
    let folder = Folder::with("in.csv", "city,n\n東京,5\nRome,1200\nRio,\n");
    assert_eq!(
        settled(&folder.on_terminal("run echo in.csv --types 'n INT'")),
        "city     n\n----  ----\n東京     5\nRome  1200\nRio   NULL\n(3 rows)\n"
    );
    assert!(folder.on_terminal("run echo in.csv --format parquet").contains("give -o FILE"));
}

#[test]
fn names_and_cells_stay_text() {
    let folder = Folder::with("in.csv", "\x1b[2Jname\n\"\x1b]0;x\x07\r\u{9b}\u{202e}\"\n");
    for options in ["", "--format csv", "--format jsonl", "--args absent"] {
        let shown = folder.on_terminal(&format!("run echo in.csv {options}"));
        let shown = settled(&shown);
        assert!(shown.contains("u{1b}[2Jname"), "{shown:?}");
        assert!(!shown.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn long_work_shows_progress_and_then_erases_it() {
    let shown = Folder::with("in.csv", "seconds\n2\n").on_terminal("run sleep in.csv");
    assert!(shown.contains("read 1 row (100%), sent 1 row, wrote 0 rows"), "{shown:?}");
    assert_eq!(settled(&shown), "sleep\n-----\n  2.0\n(1 row)\n");
}

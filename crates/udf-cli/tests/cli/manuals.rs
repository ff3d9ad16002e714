//! The shell blocks of the manuals that need two processes.

use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::support::{Folder, Server, UDF};

/// Runs the page's first block, and gives what its commands print. A server takes a free port, and
/// the test waits for it where a reader would sleep.
fn run_block(page: &str) -> String {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page);
    let page = std::fs::read_to_string(page).unwrap();
    let (block, _) = page.split_once("```sh\n").unwrap().1.split_once("```").unwrap();
    let (folder, mut servers, mut printed) = (Folder::new(), Vec::new(), String::new());
    let mut port = String::new();
    for line in block.replace("\\\n", "").lines().filter(|line| !line.starts_with("sleep ")) {
        let line = line.strip_prefix("udf ").unwrap().replace("'udf ", &format!("'{UDF} "));
        let Some(line) = line.strip_suffix(" &") else {
            printed += &folder.udf(&line.replace("7400", &port)).output();
            continue;
        };
        if let Some(socket) = line.strip_prefix("serve --listen unix:") {
            servers.push((folder.serve(socket), None));
            continue;
        }
        let mut server = Server(folder.command(&line.replace("7400", "0")).spawn().unwrap());
        let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines();
        port = log.next().unwrap().unwrap().rsplit(':').next().unwrap().into();
        servers.push((server, Some(log)));
    }
    printed
}

#[test]
fn the_block_on_remote_runners_lists_scripts_over_tls() {
    assert!(run_block("remote-runners.md").contains("split_words"));
}

#[test]
fn the_block_on_conformance_passes_cases_of_both_ends() {
    let printed = run_block("conformance.md");
    assert!(printed.contains("connection/") && !printed.contains("FAIL"), "{printed}");
}

//! A newcomer's first commands. `.ci/packages` also builds the project that `udf new` starts.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Folder, UDF};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_readme_example_prints_what_it_says() {
    let blocks: Vec<_> = include_str!("../../README.md").split("```").collect();
    let [command, table] = [1, 3].map(|at| blocks[at].split_once('\n').unwrap().1);
    assert_eq!(bash(&command.replace("udf run", "\"$0\" run")), table);
}

fn bash(script: &str) -> String {
    let output = Command::new("bash").args(["-c", script, UDF]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn bash_completes_an_option() {
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(udf run --gro) COMP_CWORD=2; _udf udf --gro run; echo "${COMPREPLY[@]}""#;
    assert_eq!(bash(script), "--group-by\n");
}

#[test]
fn a_new_project_uses_the_checkout_that_built_udf() {
    let folder = Folder::new();
    assert!(folder.udf("new my-udf").output().contains("--runner target/debug/my-udf\n"));
    let sdk = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("udf-sdk");
    let dependency = format!("udf-sdk = {{ path = {:?} }}\n", sdk.canonicalize().unwrap());
    assert!(folder.read("my-udf/Cargo.toml").ends_with(&dependency));
    assert!(folder.read("my-udf/src/main.rs").contains("#[test]"));
}

#[test]
fn a_new_project_uses_the_source_that_cargo_installed_from() {
    let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let udf = root.path().join("bin/udf");
    fs::create_dir(root.path().join("bin")).and_then(|()| fs::hard_link(UDF, &udf)).unwrap();
    for (source, dependency) in [
        ("git+file:///a@b#12ab", r#"{ git = "file:///a@b", rev = "12ab" }"#),
        (
            "git+https://me:token@a.test/u?tag=v#12ab",
            r#"{ git = "https://a.test/u", rev = "12ab" }"#,
        ),
        ("git+ssh://git@a.test/u#12ab", r#"{ git = "ssh://git@a.test/u", rev = "12ab" }"#),
        ("registry+https://a.test/crates.io-index", &format!("\"{VERSION}\"")),
    ] {
        let record = format!(r#"{{"installs": {{"udf-cli {VERSION} ({source})": {{}}}}}}"#);
        fs::write(root.path().join(".crates2.json"), record).unwrap();
        let folder = Folder::new();
        Command::new(&udf).arg("new").arg(folder.path("p")).output().unwrap();
        let manifest = folder.read("p/Cargo.toml");
        assert!(manifest.ends_with(&format!("udf-sdk = {dependency}\n")), "{manifest}");
    }
}

#[test]
fn the_folder_of_the_sdk_stays_text() {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("a\"b/crates/udf-sdk")).unwrap();
    folder.write("a\"b/crates/udf-sdk/Cargo.toml", "");
    folder.udf("new p --sdk 'a\"b'").output();
    assert!(folder.read("p/Cargo.toml").ends_with("/a\\\"b/crates/udf-sdk\" }\n"));
}

#[test]
fn a_refused_project_changes_nothing() {
    let folder = Folder::with("taken", "mine");
    for (arguments, cause) in [
        ("taken", "cannot create taken: File exists"),
        ("'my udf'", "only ASCII letters"),
        ("1st", "starts with a letter"),
        (".", "starts with a letter"),
        ("examples", "already uses the name examples"),
        ("udf-sdk", "already uses the name udf-sdk"),
        ("p --sdk nowhere", "there is no udf-sdk in nowhere"),
    ] {
        folder.udf(&format!("new {arguments}")).fails_with(cause);
        assert_eq!(folder.files(), ["taken"]);
    }
    assert_eq!(folder.read("taken"), "mine");
}

//! Runs the xtask on a copy of the workspace's inputs. None of this needs flatc.

mod dependencies;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const CALLS: &str = "crates/udf-calls/src/generated.rs";
const PAYLOADS: &str = "crates/udf-payloads/src/generated.rs";
const RECORDS: &str = "crates/udf-vgi/src/records/generated.rs";
const VGI: &str = "schema/vgi.idl";

struct Workspace(TempDir);

impl Workspace {
    fn copy() -> Self {
        let (source, copy) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), TempDir::new().unwrap());
        for file in ["rustfmt.toml", "schema/calls.toml", VGI, CALLS, PAYLOADS, RECORDS] {
            let target = copy.path().join(file);
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(source.join(file), target).unwrap();
        }
        symlink(source.join("json_schema"), copy.path().join("json_schema")).unwrap();
        Self(copy)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn append(&self, file: &str, text: &str) {
        fs::write(self.0.path().join(file), self.read(file) + text).unwrap();
    }

    fn xtask(&self, arguments: &str, flatc: &str) -> Result<(), String> {
        let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
            .args(arguments.split(' '))
            .env("CARGO_MANIFEST_DIR", self.0.path().join("xtask"))
            .env("FLATC", flatc)
            .output()
            .unwrap();
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8(output.stderr).unwrap())
        }
    }

    fn without_flatc(&self, arguments: &str) -> Result<(), String> {
        self.xtask(arguments, "no-such-flatc")
    }
}

#[test]
fn check_names_each_stale_file_and_codegen_repairs_it() {
    let workspace = Workspace::copy();
    assert_eq!(workspace.without_flatc("codegen --check payloads calls"), Ok(()));

    workspace.append(PAYLOADS, "// edited by hand\n");
    workspace.append(
        "schema/calls.toml",
        "[[call]]\nname = 'ping'\ndescription = 'Pings.'\nopener = 'db'\n",
    );
    let error = workspace.without_flatc("codegen --check payloads calls").unwrap_err();
    assert!(error.contains(&format!("out of date: {PAYLOADS}, {CALLS}")), "{error}");
    assert!(!workspace.read(CALLS).contains("Ping"));

    assert_eq!(workspace.without_flatc("codegen payloads calls"), Ok(()));
    assert!(workspace.read(CALLS).contains("pub struct Ping;"));
    assert_eq!(workspace.without_flatc("codegen --check payloads calls"), Ok(()));
}

#[test]
fn a_mistake_in_the_vgi_description_is_named_with_its_line() {
    for (mistake, cause) in [
        ("    size: float | A size.", "there is no type float"),
        ("    size: i64 3.0+ | A size.", "3.0+ names none of"),
        ("    name: bytes 2.2", "a version has name twice"),
        ("    size: i64", "needs a doc"),
        ("method ping() -> Pong", "there is no record Pong"),
    ] {
        let workspace = Workspace::copy();
        workspace.append(VGI, &format!("record Ping | Pings.\n    name: text\n{mistake}\n"));
        let place = format!("{VGI}:{}: ", workspace.read(VGI).lines().count());
        let error = workspace.without_flatc("codegen vgi").unwrap_err();
        assert!(error.contains(&place) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_missing_or_different_flatc_fails_with_the_line_that_installs_it() {
    let workspace = Workspace::copy();
    for (flatc, cause) in
        [("no-such-flatc", "cannot run no-such-flatc"), ("rustfmt", "rustfmt is rustfmt")]
    {
        for arguments in ["codegen --check", "conform other.fbs"] {
            let error = workspace.xtask(arguments, flatc).unwrap_err();
            assert!(
                error.contains(cause) && error.contains("-c conda-forge flatbuffers=25.12.19"),
                "{error}"
            );
        }
    }
}

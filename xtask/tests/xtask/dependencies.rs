//! The dependency rules, on a workspace of empty crates with the names of ours.

use std::fs;

use tempfile::TempDir;

use crate::Workspace;

const OURS: &str = "xtask udf-calls udf-cli udf-codegen udf-host udf-payloads udf-script udf-sdk udf-session \
                    udf-types udf-wire";

/// Each edge is a crate, and one that it depends on.
fn check(edges: &[(&str, &str)]) -> Result<(), String> {
    let workspace = Workspace(TempDir::new().unwrap());
    let root = workspace.0.path();
    fs::write(root.join("Cargo.toml"), "[workspace]\nresolver = '3'\nmembers = ['*']").unwrap();
    for name in OURS.split(' ').chain(["tokio", "arrow-array", "go-between"]) {
        let mut manifest =
            format!("[package]\nname = '{name}'\n[lib]\npath = 'lib.rs'\n[dependencies]\n");
        for (_, used) in edges.iter().filter(|(user, _)| *user == name) {
            manifest += &format!("{used} = {{ path = '../{used}' }}\n");
        }
        fs::create_dir(root.join(name)).unwrap();
        fs::write(root.join(name).join("Cargo.toml"), manifest).unwrap();
    }
    workspace.without_flatc("dependencies")
}

#[test]
fn allowed_dependencies_pass() {
    let edges = [("udf-session", "udf-wire"), ("udf-calls", "tokio"), ("udf-wire", "arrow-array")];
    assert_eq!(check(&edges), Ok(()));
}

#[test]
fn a_forbidden_dependency_is_named() {
    for (edges, fault) in [
        (
            &[("udf-wire", "go-between"), ("go-between", "tokio")][..],
            "udf-wire --all-features` holds tokio",
        ),
        (&[("udf-payloads", "arrow-array")], "holds arrow-array"),
        (&[("udf-types", "udf-payloads")], "`cargo tree -p udf-types` holds udf-payloads"),
        (&[("udf-calls", "udf-host")], "udf-calls --all-features` holds udf-host"),
        (&[("udf-host", "udf-cli")], "udf-host depends on udf-cli"),
    ] {
        let error = check(edges).unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
}

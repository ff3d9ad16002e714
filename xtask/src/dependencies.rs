//! The rules of what each crate may depend on.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::tool;

/// Each rule is the options of a `cargo tree`, and what that tree must not hold. `udf-*` is any of our crates
/// but those named after it with a `+`.
const RULES: &[(&str, &str)] = &[
    ("-p udf-codegen --all-features", "udf-*"),
    ("-p udf-wire --all-features", "udf-* tokio"),
    ("-p udf-payloads --all-features", "udf-* arrow-* flatbuffers tokio"),
    ("-p udf-types", "udf-*"),
    ("-p udf-types --all-features", "udf-* +udf-payloads flatbuffers tokio"),
    ("-p udf-session --all-features", "udf-* +udf-wire"),
    ("-p udf-session --no-default-features", "tokio"),
    ("-p udf-calls --all-features", "udf-* +udf-payloads +udf-session +udf-types +udf-wire"),
    ("-p udf-script --all-features", "udf-* +udf-payloads +udf-types flatbuffers tokio"),
    // It must build while the generated code is broken.
    ("-p xtask", "udf-* +udf-codegen"),
    // What is heavy is a feature, or outside the default members.
    ("-p udf-payloads", "jsonschema"),
    ("-p udf-calls -p udf-host -p udf-sdk -p udf-session", "jsonschema parquet rustls"),
    ("", "arrow datafusion pyo3"),
];

/// Nothing depends on it.
const COMMAND: &str = "udf-cli";

pub(crate) fn check(root: &Path) -> Result<()> {
    let mut faults = Vec::new();
    for (options, rule) in RULES {
        let used = tree(root, options)?.into_iter().filter(|name| forbids(rule, name));
        faults.extend(used.map(|name| format!("`cargo tree {options}` holds {name}")));
    }
    let users = tree(root, &format!("--workspace --all-features --invert {COMMAND}"))?;
    faults.extend(users.iter().map(|name| format!("{name} depends on {COMMAND}")));
    ensure!(faults.is_empty(), "these dependencies break the rules:\n{}", faults.join("\n"));
    Ok(())
}

fn forbids(rule: &str, name: &str) -> bool {
    let matches =
        |word: &str| word.strip_suffix('*').map_or(word == name, |it| name.starts_with(it));
    let mut exceptions = rule.split(' ').filter_map(|word| word.strip_prefix('+'));
    rule.split(' ').any(matches) && !exceptions.any(matches)
}

/// The crates below the tree's roots. Unlike `cargo metadata`, it has only the features that those roots ask for.
fn tree(root: &Path, options: &str) -> Result<BTreeSet<String>> {
    let lines = tool::run(
        Command::new(env!("CARGO"))
            .args(["tree", "--edges", "no-dev", "--prefix", "depth", "--format", " {p}"])
            .args(options.split_whitespace())
            .current_dir(root),
    )?;
    let below = lines.lines().filter(|line| !line.starts_with("0 "));
    Ok(below.filter_map(|line| line.split(' ').nth(1)).map(String::from).collect())
}

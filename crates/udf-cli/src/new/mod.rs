//! `udf new`.

mod sdk;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use udf_files::output::print;
use udf_files::terminal::Inert;

use self::sdk::Sdk;

/// Cargo keeps these for its own folders, beside the programs that it builds.
const RESERVED: [&str; 4] = ["build", "deps", "examples", "incremental"];

#[derive(Debug, clap::Args)]
pub(crate) struct NewArgs {
    /// The folder to create, whose name is also the program's
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Where udf-sdk is: a git URL, a checkout, or a folder of unpacked packages [default: where udf came from]
    #[arg(long, value_name = "URL|FOLDER")]
    sdk: Option<String>,
}

pub(crate) async fn new(NewArgs { folder, sdk }: NewArgs) -> Result<()> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    check_name(name)?;
    let sdk = sdk.map_or_else(Sdk::of_this_program, Sdk::at)?;
    let manifest = format!(
        "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n\n\
         # Keeps the project out of any workspace around it.\n[workspace]\n\n\
         # Shortens the first build.\n[profile.dev.package.\"*\"]\ndebug = false\n\n{}",
        sdk.manifest_tables()
    );
    let files = [
        ("Cargo.toml", manifest.as_str()),
        (".gitignore", "/target\n"),
        ("cities.csv", include_str!("template/cities.csv")),
        ("src/main.rs", include_str!("template/main.rs")),
    ];
    let create = || {
        fs::create_dir(&folder)?;
        fs::create_dir(folder.join("src"))?;
        files.iter().try_for_each(|(file, text)| fs::write(folder.join(file), text))
    };
    create().with_context(|| format!("cannot create {}", folder.display()))?;
    print(format!(
        "Created {}, with a function in src/main.rs. In that folder:\n\n    \
         cargo test\n    \
         cargo build\n    \
         udf run initials cities.csv --keep name --runner target/debug/{name}\n",
        Inert(&folder.to_string_lossy())
    ))
    .await
}

fn check_name(name: &str) -> Result<()> {
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|each| each.is_ascii_alphanumeric() || "-_".contains(each)),
        "a project's name starts with a letter, and has only ASCII letters, digits, - and _"
    );
    let is_taken = RESERVED.contains(&name) || sdk::CRATES.contains(&name);
    ensure!(!is_taken, "Cargo or the SDK already uses the name {name}");
    Ok(())
}

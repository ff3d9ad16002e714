//! Where a new project gets udf-sdk: from the same source as this program, so that the two match.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::Value;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// udf-sdk, and those of our crates that it needs.
pub(super) const CRATES: [&str; 9] = [
    "udf-calls",
    "udf-payloads",
    "udf-script",
    "udf-sdk",
    "udf-sdk-macros",
    "udf-session",
    "udf-types",
    "udf-vgi",
    "udf-wire",
];

pub(super) enum Sdk {
    Registry,
    Git {
        url: String,
        commit: Option<String>,
    },
    /// The crate's own folder.
    Checkout(String),
    /// The folder in which each `.crate` file was unpacked.
    Packages(String),
}

impl Sdk {
    pub(super) fn at(place: String) -> Result<Self> {
        if place.contains("://") {
            return Ok(Self::Git { url: place, commit: None });
        }
        Self::in_folder(Path::new(&place))
    }

    pub(super) fn of_this_program() -> Result<Self> {
        let source = installed_source().unwrap_or_default();
        if let Some((url, commit)) = source.strip_prefix("git+").and_then(|it| it.split_once('#')) {
            let url = without_credentials(url.split_once('?').map_or(url, |(url, _branch)| url));
            return Ok(Self::Git { url, commit: Some(commit.into()) });
        }
        if source.ends_with("/crates.io-index") {
            return Ok(Self::Registry);
        }
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
        Self::in_folder(built_in.parent().unwrap_or(built_in))
            .context("the sources that udf was built from have moved, so give --sdk")
    }

    fn in_folder(folder: &Path) -> Result<Self> {
        let has_crate = |name: &&str| folder.join(name).join("Cargo.toml").is_file();
        let spelled = |path: &Path| {
            let path = path.canonicalize()?.into_os_string();
            path.into_string().ok().context("the path of udf-sdk is not UTF-8")
        };
        if let Some(name) = ["crates/udf-sdk", "udf-sdk", "../udf-sdk"].into_iter().find(has_crate)
        {
            spelled(&folder.join(name)).map(Self::Checkout)
        } else if has_crate(&format!("udf-sdk-{VERSION}").as_str()) {
            spelled(folder).map(Self::Packages)
        } else {
            bail!("there is no udf-sdk in {}", folder.display())
        }
    }

    /// The end of a `Cargo.toml`.
    pub(super) fn manifest_tables(&self) -> String {
        // TOML reads a JSON string as the same text.
        let text = |text: &str| Value::from(text).to_string();
        let dependency = match self {
            Self::Registry | Self::Packages(_) => text(VERSION),
            Self::Git { url, commit: None } => format!("{{ git = {} }}", text(url)),
            Self::Git { url, commit: Some(commit) } => {
                format!("{{ git = {}, rev = {} }}", text(url), text(commit))
            }
            Self::Checkout(folder) => format!("{{ path = {} }}", text(folder)),
        };
        let mut tables = format!("[dependencies]\nudf-sdk = {dependency}\n");
        // A package names the others by version alone.
        if let Self::Packages(folder) = self {
            tables += "\n[patch.crates-io]\n";
            for name in CRATES {
                let path = text(&format!("{folder}/{name}-{VERSION}"));
                tables += &format!("{name} = {{ path = {path} }}\n");
            }
        }
        tables
    }
}

/// What `cargo install` has recorded of this program, such as `git+URL#COMMIT`.
fn installed_source() -> Option<String> {
    let record = env::current_exe().ok()?.parent()?.with_file_name(".crates2.json");
    let record: Value = serde_json::from_slice(&fs::read(record).ok()?).ok()?;
    let lead = format!("{} {VERSION} (", env!("CARGO_PKG_NAME"));
    let mut packages = record["installs"].as_object()?.keys();
    packages.find_map(|package| package.strip_circumfix(&lead, ')')).map(String::from)
}

/// A token in the URL must not reach a file that gets committed. SSH needs its user, though.
fn without_credentials(url: &str) -> String {
    let stripped = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http"));
    let stripped = stripped.and_then(|(scheme, rest)| {
        let at = rest.split('/').next()?.rfind('@')?;
        Some(format!("{scheme}://{}", &rest[at + 1..]))
    });
    stripped.unwrap_or_else(|| url.into())
}

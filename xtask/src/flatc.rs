//! The FlatBuffers compiler, at the one version whose output is committed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};

use crate::tool;

pub(crate) const SCHEMA: &str = "schema/udf_protocol.fbs";
const VERSION: &str = "25.12.19";
const INSTALL_FOLDER: &str = "target/flatc";

pub(crate) struct Flatc {
    program: PathBuf,
    schema: PathBuf,
}

impl Flatc {
    /// Takes `$FLATC`, or else the workspace's own copy, or else the one on the `PATH`.
    pub(crate) fn find(root: &Path) -> Result<Self> {
        let folder = root.join(INSTALL_FOLDER);
        let installed = Some(folder.join("bin/flatc")).filter(|program| program.exists());
        let program =
            env::var_os("FLATC").map(PathBuf::from).or(installed).unwrap_or_else(|| "flatc".into());
        let flatc = Self { program, schema: root.join(SCHEMA) };
        flatc.check_version().map_err(|error| {
            let folder = folder.display().to_string().replace('\'', r"'\''");
            anyhow!(
                "flatc {VERSION} is needed: {error:#}\nSet FLATC to its path, or install it:\n    \
                 micromamba create -y -p '{folder}' -c conda-forge flatbuffers={VERSION}"
            )
        })?;
        Ok(flatc)
    }

    fn check_version(&self) -> Result<()> {
        let version = tool::run(Command::new(&self.program).arg("--version"))?;
        ensure!(
            version.split_whitespace().last() == Some(VERSION),
            "{} is {}",
            self.program.display(),
            version.trim()
        );
        Ok(())
    }

    pub(crate) fn bindings(&self) -> Result<String> {
        let folder = tempfile::tempdir()?;
        tool::run(
            Command::new(&self.program).args(["--rust", "-o"]).arg(folder.path()).arg(&self.schema),
        )?;
        Ok(fs::read_to_string(folder.path().join("udf_protocol_generated.rs"))?)
    }

    /// One direction lets a table gain fields; both together do not.
    pub(crate) fn conform(&self, other: &Path) -> Result<()> {
        let other =
            other.canonicalize().with_context(|| format!("cannot read {}", other.display()))?;
        for (base, successor) in [(&other, &self.schema), (&self.schema, &other)] {
            tool::run(Command::new(&self.program).arg("--conform").args([base, successor]))
                .with_context(|| {
                    format!("{} does not conform to {}", successor.display(), base.display())
                })?;
        }
        Ok(())
    }
}

//! The way in: which files to read, and where to write.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Error, InFile};
use crate::schemas::Schemas;
use crate::{calls, catalog, payloads};

const MODULES: &str = r#"/// The types of the JSON payloads.
pub mod payloads {
    include!("payloads.rs");
}

/// The typed calls.
pub mod calls {
    include!("calls.rs");
}
"#;

/// Generates payload types from a folder of JSON schemas, and typed calls from a catalog. Either may be left out.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    schemas: Option<PathBuf>,
    /// The names and texts of schemas that are in no folder.
    schema_texts: Vec<(String, String)>,
    catalog: Option<PathBuf>,
}

/// The source of two sibling modules.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Generated {
    /// The module `payloads`: a type for each schema and each of its definitions.
    pub payloads: String,
    /// The module `calls`: a type for each call, and `CATALOG`.
    pub calls: String,
}

impl Builder {
    /// A builder with nothing to read yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads each `.json` file in `folder` as a schema. `price_list.schema.json` becomes the type `PriceList`.
    ///
    /// A reference to a file that the folder lacks finds the protocol's own, such as `column.schema.json`, and gives
    /// the type in udf-payloads.
    pub fn schemas(self, folder: impl Into<PathBuf>) -> Self {
        Self { schemas: Some(folder.into()), ..self }
    }

    /// Adds a schema as if the folder held it under `file_name`: for example, one that schemars has derived.
    pub fn schema(mut self, file_name: impl Into<String>, json: impl ToString) -> Self {
        self.schema_texts.push((file_name.into(), json.to_string()));
        self
    }

    /// Reads the calls from a TOML file.
    pub fn catalog(self, file: impl Into<PathBuf>) -> Self {
        Self { catalog: Some(file.into()), ..self }
    }

    /// Checks the schemas, their examples and the catalog, and returns the code.
    pub fn generate(&self) -> Result<Generated, Error> {
        let schemas = Schemas::load(self.schemas.as_deref(), &self.schema_texts)?;
        let first_text = self.schema_texts.first().map(|(name, _)| Path::new(name));
        let payloads = match self.schemas.as_deref().or(first_text) {
            Some(origin) => payloads::generate(&schemas, origin)?,
            None => String::new(),
        };
        let calls = match &self.catalog {
            Some(file) => catalog::load(file)
                .and_then(|calls| calls::generate(&calls, &schemas))
                .in_file(file)?,
            None => String::new(),
        };
        Ok(Generated { payloads, calls })
    }

    /// Writes `payloads.rs`, `calls.rs`, and `udf.rs`, which declares both as modules.
    pub fn write_to(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let (folder, code) = (folder.as_ref(), self.generate()?);
        fs::create_dir_all(folder).in_file(folder)?;
        for (name, text) in
            [("payloads.rs", &*code.payloads), ("calls.rs", &code.calls), ("udf.rs", MODULES)]
        {
            let file = folder.join(name);
            fs::write(&file, text).in_file(&file)?;
        }
        Ok(())
    }

    /// For a build script: writes to `OUT_DIR`, and has Cargo run the script again when an input changes.
    pub fn build(&self) -> Result<(), Error> {
        let folder = env::var_os("OUT_DIR").ok_or_else(|| {
            Error::new("OUT_DIR", "not set; outside a build script, call `write_to`")
        })?;
        for input in self.schemas.iter().chain(&self.catalog) {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        self.write_to(folder)
    }
}

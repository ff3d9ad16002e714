//! The builder, as another crate's build script uses it.

mod refusals;
mod snapshots;

use std::fs;

use tempfile::TempDir;
use udf_codegen::{Builder, Generated};

// Compiling the snapshot lets the tests use what the builder writes.
#[allow(dead_code, unreachable_pub)]
mod forecast {
    pub mod payloads {
        #[allow(unused_imports)]
        use crate::absent_crates::*;
        include!("snapshot/payloads.rs");
    }

    pub mod calls {
        include!("snapshot/calls.rs");
    }
}

// These hide the crates that this package has and a user's may lack.
#[allow(unreachable_pub)]
mod absent_crates {
    pub mod schemars {}
    pub mod serde {}
    pub mod serde_json {}
}

/// Generates from schemas, by the stems of their files, and a catalog. An error comes without its folder.
fn generate(schemas: &[(&str, &str)], catalog: &str) -> Result<Generated, String> {
    let folder = TempDir::new().unwrap();
    let mut builder = Builder::new().catalog(folder.path().join("calls.toml"));
    fs::write(folder.path().join("calls.toml"), catalog).unwrap();
    for (stem, text) in schemas {
        fs::write(folder.path().join(format!("{stem}.schema.json")), text).unwrap();
        builder = builder.schemas(folder.path());
    }
    builder
        .generate()
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

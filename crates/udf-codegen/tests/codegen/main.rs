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

#[test]
fn the_manuals_call_gives_the_type_that_it_says() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/codegen.md");
    let manual = fs::read_to_string(manual).unwrap();
    let (catalog, _) = manual.split_once("```toml\n").unwrap().1.split_once("```").unwrap();
    let calls = generate(&[("model", r#"{"type": "object"}"#)], catalog).unwrap().calls;
    assert!(calls.contains("pub struct GetModel") && calls.contains("pub model_name"), "{calls}");
}

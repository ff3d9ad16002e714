//! Lists the protocol's own schemas, which are built in so that any schema or catalog can refer to them.

use std::path::Path;
use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=json_schema");
    let mut entries = Vec::new();
    for entry in fs::read_dir(Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("json_schema"))? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_str().filter(|name| name.ends_with(".json")) {
            entries.push(format!("({name:?}, {:?})", fs::read_to_string(entry.path())?));
        }
    }
    entries.sort();
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("shared_schemas.rs"),
        format!("&[{}]", entries.join(",")),
    )?)
}

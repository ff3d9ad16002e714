//! Schema files, linked into one set of named definitions.

mod check;
mod file;
mod walk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use syn::Ident;

use crate::error::{Error, InFile};
use file::SchemaFile;
pub(crate) use walk::walk;

/// How a linked reference starts. The definition's key follows.
pub(crate) const REFERENCE_PREFIX: &str = "#/definitions/";

/// A schema that becomes a named type: a whole file, or one of a file's definitions.
pub(crate) struct Definition {
    pub(crate) name: Ident,
    /// Its references are linked.
    pub(crate) schema: Value,
    pub(crate) path: PathBuf,
    /// The `$schema` of its file.
    draft: Value,
    /// The payload's name in messages, if this is a whole file.
    pub(crate) payload_name: Option<String>,
    /// Whether it is one of the protocol's own, whose type is in udf-payloads already.
    pub(crate) is_shared: bool,
}

pub(crate) struct Schemas {
    /// The user's files come first, so they hide the protocol's of the same name.
    files: Vec<SchemaFile>,
    definitions: BTreeMap<String, Definition>,
}

impl Schemas {
    /// Reads and checks the schemas in `folder` and in `texts`, and adds the protocol's own.
    pub(crate) fn load(folder: Option<&Path>, texts: &[(String, String)]) -> Result<Self, Error> {
        let mut files = folder.map(SchemaFile::read_folder).transpose()?.unwrap_or_default();
        for (name, text) in texts {
            files.push(SchemaFile::own(Path::new(name), text)?);
        }
        files.extend(SchemaFile::shared()?);
        let mut definitions = BTreeMap::<String, Definition>::new();
        for file in &files {
            for (key, definition) in file.link(&files).in_file(&file.path)? {
                match definitions.get(&key) {
                    None => _ = definitions.insert(key, definition),
                    // Files that were derived from Rust types each repeat the definitions that they use.
                    Some(first)
                        if first.schema == definition.schema
                            && definition.payload_name.is_none() => {}
                    Some(first) => {
                        let reason = format!(
                            "the type `{}` is also defined by {}",
                            first.name,
                            first.path.display()
                        );
                        return Err(Error::new(&file.path, reason));
                    }
                }
            }
        }
        let schemas = Self { files, definitions };
        for definition in schemas.own() {
            check::examples(&schemas, definition).in_file(&definition.path)?;
        }
        Ok(schemas)
    }

    /// Each definition, with the key by which references name it.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&String, &Definition)> {
        self.definitions.iter()
    }

    /// The definitions to generate types for.
    pub(crate) fn own(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.values().filter(|definition| !definition.is_shared)
    }

    pub(crate) fn of_file(&self, name: &str) -> Option<&Definition> {
        let file = self.files.iter().find(|file| file.is_named(name))?;
        self.definitions.get(&file.key(file.stem()).ok()?)
    }

    /// `schema`, a part of `owner`, as a document that stands alone: with all that it refers to, and without prose.
    pub(crate) fn bundle(&self, owner: &Definition, schema: &Value) -> Value {
        let mut wanted = Vec::new();
        let mut bundle = bare(schema, &mut wanted);
        let mut definitions = Map::new();
        while let Some(key) = wanted.pop() {
            if !definitions.contains_key(&key) {
                let definition = bare(&self.definitions[&key].schema, &mut wanted);
                definitions.insert(key, definition);
            }
        }
        if let Value::Object(root) = &mut bundle {
            root.insert("$schema".into(), owner.draft.clone());
            root.extend(
                (!definitions.is_empty()).then(|| ("definitions".into(), json!(definitions))),
            );
        }
        // Another crate in the build may have turned on serde_json's `preserve_order`.
        bundle.sort_all_objects();
        bundle
    }
}

/// Copies a schema's rules, and notes the keys that it refers to.
fn bare(schema: &Value, references: &mut Vec<String>) -> Value {
    let mut schema = schema.clone();
    walk(&mut schema, &mut |object| {
        object.retain(|keyword, _| {
            !["$comment", "description", "examples", "title"].contains(&keyword.as_str())
        });
        let reference = object.get("$ref").and_then(Value::as_str);
        references.extend(
            reference.and_then(|target| target.strip_prefix(REFERENCE_PREFIX)).map(String::from),
        );
    });
    schema
}

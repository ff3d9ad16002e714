//! One schema file: reading it, and resolving its references.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Definition, REFERENCE_PREFIX, check, walk};
use crate::error::{Error, InFile};
use crate::source::type_name;

/// The name and text of each of the protocol's own schemas.
const SHARED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shared_schemas.rs"));
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DEFINITION_KEYWORDS: [&str; 2] = ["definitions", "$defs"];

pub(super) struct SchemaFile {
    pub(super) path: PathBuf,
    name: String,
    root: Value,
    is_shared: bool,
}

impl SchemaFile {
    pub(super) fn read_folder(folder: &Path) -> Result<Vec<Self>, Error> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder).in_file(folder)? {
            let path = entry.in_file(folder)?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                files.push(Self::own(&path, &fs::read_to_string(&path).in_file(&path)?)?);
            }
        }
        if files.is_empty() {
            return Err(Error::new(folder, "holds no .json file"));
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    pub(super) fn own(path: &Path, text: &str) -> Result<Self, Error> {
        let file = Self::parse(path, text, false)?;
        check::schema(&file.root).in_file(path)?;
        Ok(file)
    }

    pub(super) fn shared() -> Result<Vec<Self>, Error> {
        SHARED.iter().map(|(name, text)| Self::parse(Path::new(name), text, true)).collect()
    }

    fn parse(path: &Path, text: &str, is_shared: bool) -> Result<Self, Error> {
        let mut root: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).in_file(path)?;
        let object =
            root.as_object_mut().ok_or("a schema file must hold a JSON object").in_file(path)?;
        object.entry("$schema").or_insert(json!(DRAFT_7));
        root.sort_all_objects();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { path: path.to_owned(), name, root, is_shared })
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        self.name == name.trim_start_matches("./")
    }

    pub(super) fn stem(&self) -> &str {
        self.name.trim_end_matches(".json").trim_end_matches(".schema")
    }

    /// The key of this file's definition `name`. The protocol's own have a prefix, which leaves their names free.
    pub(super) fn key(&self, name: &str) -> Result<String, String> {
        Ok(format!("{}{}", if self.is_shared { "UdfPayloads" } else { "" }, type_name(name)?))
    }

    /// Splits the file into its definitions, by key, and points their references at keys.
    pub(super) fn link(&self, files: &[Self]) -> Result<Vec<(String, Definition)>, String> {
        let nested = DEFINITION_KEYWORDS
            .iter()
            .filter_map(|keyword| self.root[keyword].as_object())
            .flatten();
        let nested = nested.map(|(name, schema)| (name.as_str(), schema, false));
        let link_one = |(name, schema, is_root): (&str, &Value, bool)| {
            let mut schema = schema.clone();
            let mut outcome = Ok(());
            walk(&mut schema, &mut |object| {
                object.retain(|keyword, _| {
                    !["$id", "$schema", "$defs", "definitions"].contains(&keyword.as_str())
                });
                if let Some(Value::String(reference)) = object.get_mut("$ref") {
                    match self.resolve(reference, files) {
                        Ok(key) => *reference = format!("{REFERENCE_PREFIX}{key}"),
                        Err(reason) => {
                            outcome = Err(format!("cannot resolve `{reference}`: {reason}"))
                        }
                    }
                }
            });
            outcome?;
            let definition = Definition {
                name: type_name(name)?,
                schema,
                path: self.path.clone(),
                draft: self.root["$schema"].clone(),
                payload_name: is_root.then(|| name.to_owned()),
                is_shared: self.is_shared,
            };
            Ok((self.key(name)?, definition))
        };
        [(self.stem(), &self.root, true)].into_iter().chain(nested).map(link_one).collect()
    }

    fn resolve(&self, reference: &str, files: &[Self]) -> Result<String, String> {
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        // The protocol's schemas keep their meaning whatever the user's files are called.
        let mut visible = files.iter().filter(|file| file.is_shared || !self.is_shared);
        let file =
            if name.is_empty() { Some(self) } else { visible.find(|file| file.is_named(name)) };
        let file = file.ok_or("neither this folder nor the protocol has such a file")?;
        match pointer.split('/').collect::<Vec<_>>()[..] {
            [""] => file.key(file.stem()),
            ["", keyword, name] if DEFINITION_KEYWORDS.contains(&keyword) => {
                match file.root[keyword].get(name) {
                    Some(_) => file.key(name),
                    None => Err(format!("{} has no such definition", file.name)),
                }
            }
            _ => {
                Err("refer to a whole file, or to an entry of its `definitions` or `$defs`".into())
            }
        }
    }
}

//! The COPY format `arrow`: Arrow IPC files inside the folder.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{DataType, SchemaRef};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use udf_vgi::Result;
use udf_vgi::catalog::{CopyFrom, CopyTo};
use udf_vgi::table::{Batches, Call, SecretLookup, Signature};

use crate::folder::{Folder, stem, sync};

/// A setting.
pub(crate) const MASK_DIGITS: &str = "folder_mask_digits";
pub(crate) const DEFAULT_MASK_DIGITS: u64 = 32;
/// A type of secret.
pub(crate) const MASK_SECRET: &str = "folder_mask";

pub(crate) struct ArrowFiles(pub(crate) Folder);

impl ArrowFiles {
    /// The ending keeps COPY away from tables and from files of other kinds.
    fn file(&self, path: &str) -> Result<PathBuf> {
        stem(path, ".arrow").ok_or_else(|| format!("the path {path:?} does not end in .arrow"))?;
        self.0.confine(path)
    }
}

impl CopyFrom for ArrowFiles {
    fn signature(&self) -> Signature {
        Signature::new("arrow", "Reads an Arrow IPC file in the folder.")
    }

    fn read(&self, _: &Call, path: &str, _: SchemaRef) -> Result<Batches> {
        let file = File::open(self.file(path)?).map_err(|error| format!("{path}: {error}"))?;
        let batches =
            FileReader::try_new_buffered(file, None).map_err(|error| format!("{path}: {error}"))?;
        Ok(Box::new(batches.map(|batch| Ok(batch?))))
    }
}

impl CopyTo for ArrowFiles {
    fn signature(&self) -> Signature {
        Signature::new("arrow", "Writes an Arrow IPC file in the folder. `mask` names a text column to replace by keyed hashes.")
            .named("mask", DataType::Utf8)
    }

    fn secrets(&self, call: &Call, path: &str) -> Result<Vec<SecretLookup>> {
        let lookup = |_| SecretLookup { scope: path.into(), ..SecretLookup::of_type(MASK_SECRET) };
        Ok(call.arguments.get::<Option<String>>("mask")?.map(lookup).into_iter().collect())
    }

    fn write(&self, call: &Call, path: &str, columns: SchemaRef, rows: Batches) -> Result<()> {
        self.0.check_writable()?;
        let mask = call
            .arguments
            .get::<Option<String>>("mask")?
            .map(|name| Mask::new(call, &name, &columns))
            .transpose()?;
        let target = self.file(path)?;
        let parent = target.parent().unwrap_or(&self.0.root);
        // The old file stays until the new one is whole.
        let draft =
            tempfile::NamedTempFile::new_in(parent).map_err(|error| format!("{path}: {error}"))?;
        let mut writer = FileWriter::try_new(BufWriter::new(draft.as_file()), &columns)?;
        for batch in rows {
            let mut arrays = batch?.columns().to_vec();
            if let Some(mask) = &mask {
                arrays[mask.position] = mask.apply(&arrays[mask.position]);
            }
            writer.write(&RecordBatch::try_new(columns.clone(), arrays)?)?;
        }
        writer.into_inner()?.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        draft.persist(&target)?;
        Ok(sync(parent)?)
    }
}

/// Replaces each text by the start of its HMAC-SHA256.
struct Mask {
    position: usize,
    keyed: Hmac<Sha256>,
    digits: usize,
}

impl Mask {
    fn new(call: &Call, name: &str, columns: &SchemaRef) -> Result<Self> {
        let column = columns
            .column_with_name(name)
            .filter(|(_, column)| *column.data_type() == DataType::Utf8);
        let secret = call
            .secret(MASK_SECRET)
            .ok_or_else(|| format!("mask needs CREATE SECRET (TYPE {MASK_SECRET}, key '...')"))?;
        Ok(Self {
            position: column.ok_or_else(|| format!("there is no text column {name:?} to mask"))?.0,
            keyed: Hmac::new_from_slice(secret.get::<String>("key")?.as_bytes())
                .map_err(|error| error.to_string())?,
            digits: call
                .settings
                .get::<Option<u64>>(MASK_DIGITS)?
                .unwrap_or(DEFAULT_MASK_DIGITS)
                .try_into()?,
        })
    }

    fn apply(&self, texts: &ArrayRef) -> ArrayRef {
        let hash = |text: &str| {
            let hash = self.keyed.clone().chain_update(text).finalize().into_bytes();
            let mut digits = hex::encode(hash);
            digits.truncate(self.digits);
            digits
        };
        Arc::new(
            texts.as_string::<i32>().iter().map(|text| text.map(hash)).collect::<StringArray>(),
        )
    }
}

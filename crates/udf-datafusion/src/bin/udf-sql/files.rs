//! Finds the table that a path names. Parquet goes through DataFusion's reader.

use std::fs::{self, Metadata};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use datafusion::catalog::{TableProvider, UrlTableFactory};
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::prelude::{ParquetReadOptions, SessionContext};
use parking_lot::Mutex;
use udf_datafusion::root_cause;
use udf_files::tasks::blocking;
use udf_types::Tz;

use crate::data_file::{DataFile, FileOptions, unreadable};

#[derive(Debug)]
pub(crate) struct Files {
    options: FileOptions,
    time_zone: Tz,
    state: SessionState,
    opened: Mutex<Vec<Metadata>>,
}

impl Files {
    pub(crate) fn new(options: FileOptions, time_zone: Tz, state: SessionState) -> Self {
        Self { options, time_zone, state, opened: Mutex::default() }
    }

    /// The files that statements have named since the last call.
    pub(crate) fn take_opened(&self) -> Vec<Metadata> {
        std::mem::take(&mut self.opened.lock())
    }

    /// A file, a folder or a pattern.
    async fn parquet(&self, location: &str, extension: &str) -> Result<Arc<dyn TableProvider>> {
        let options = ParquetReadOptions::new().file_extension(extension).skip_metadata(false);
        let context = SessionContext::new_with_state(self.state.clone());
        let frame = context.read_parquet(location, options).await;
        let failed = |error| exec_datafusion_err!("{location}: {}", root_cause(&error).message());
        Ok(frame.map_err(failed)?.into_view())
    }
}

#[async_trait]
impl UrlTableFactory for Files {
    async fn try_new(&self, location: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let metadata = match fs::metadata(location).context(location.to_owned()) {
            Err(_) if location.contains(['*', '?', '[']) && location.ends_with(".parquet") => None,
            found => Some(found.map_err(unreadable)?).filter(|it| !it.is_dir()),
        };
        let Some(metadata) = metadata else {
            return self.parquet(location, ".parquet").await.map(Some);
        };
        let is_file = metadata.is_file();
        self.opened.lock().push(metadata);
        let (path, options, time_zone) =
            (PathBuf::from(location), self.options.clone(), self.time_zone);
        let open = move || {
            ensure!(
                is_file,
                "{} is not a file, and SQL reads its input more than once",
                path.display()
            );
            DataFile::open(&path, options, time_zone)
        };
        match blocking(open).await.map_err(unreadable)? {
            Some(file) => Ok(Some(Arc::new(file))),
            None => self.parquet(&file_url(location)?, "").await.map(Some),
        }
    }
}

/// DataFusion would take some characters of a plain path for a pattern.
fn file_url(path: &str) -> Result<String> {
    let path = fs::canonicalize(path)?;
    let escape = |&byte: &u8| match byte {
        b'/' | b'.' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    Ok(format!(
        "file://{}",
        String::from_iter(path.as_os_str().as_encoded_bytes().iter().map(escape))
    ))
}

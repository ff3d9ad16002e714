//! Values that travel beside the batches, by handle.

use std::collections::HashMap;
use std::io::{self, Cursor};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use anyhow::Result;
use arrow_array::builder::{FixedSizeBinaryBuilder, LargeBinaryBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyBytes;
use tokio::io::AsyncWrite;
use udf_calls::db::{LargeValues, ValueScope};
use udf_calls::{ErrorCode, LargeValue};
use udf_job::words::quoted;

use super::errors::failure;

type Written = Arc<Mutex<HashMap<LargeValue, Vec<u8>>>>;

/// The large values of a connection.
pub(super) struct Store {
    pub values: LargeValues,
    written: Written,
}

impl Store {
    pub(super) fn new(limit: u64) -> Self {
        let written = Written::default();
        let kept = Arc::clone(&written);
        let values = LargeValues::new().writing_to(limit, move |handle| {
            kept.lock().insert(handle, Vec::new());
            std::future::ready(Ok(Writer { written: Arc::clone(&kept), handle }))
        });
        Self { values, written }
    }

    pub(super) fn scope(&self) -> Scope {
        Scope { values: self.values.scope(), written: Arc::clone(&self.written) }
    }
}

/// The large values of a call.
pub(super) struct Scope {
    values: ValueScope,
    written: Written,
}

#[derive(FromPyObject)]
enum Offered {
    Bytes(PyBackedBytes),
    Text(PyBackedStr),
    File(PathBuf),
}

impl Scope {
    /// The handles for an array of bytes or text.
    pub(super) fn offer_array(&self, name: &str, cells: &ArrayRef) -> Result<ArrayRef> {
        let data_type = cells.data_type();
        if !(data_type.is_binary() || data_type.is_string() || data_type.is_null()) {
            return Err(not_large(name, data_type));
        }
        let cells = arrow_cast::cast(cells, &DataType::LargeBinary)?;
        let cells = cells.as_binary::<i64>();
        let mut handles = FixedSizeBinaryBuilder::new(size_of::<LargeValue>() as i32);
        for (row, ends) in cells.value_offsets().windows(2).enumerate() {
            if cells.is_null(row) {
                handles.append_null();
                continue;
            }
            let bytes =
                cells.values().slice_with_length(ends[0] as usize, (ends[1] - ends[0]) as usize);
            handles.append_value(self.offer_bytes(bytes)?.0)?;
        }
        Ok(Arc::new(handles.finish()))
    }

    /// The handle for bytes, text or the path of a file.
    pub(super) fn offer_object<'py>(
        &self,
        name: &str,
        cell: &Bound<'py, PyAny>,
    ) -> Result<Option<Bound<'py, PyBytes>>> {
        let handle = match cell.extract() {
            Ok(None) => return Ok(None),
            Ok(Some(Offered::Bytes(bytes))) => self.offer_bytes(bytes)?,
            Ok(Some(Offered::Text(text))) => self.offer_bytes(text)?,
            Ok(Some(Offered::File(path))) => {
                // Here the error can still name the file.
                std::fs::File::open(&path).map_err(|error| {
                    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
                })?;
                self.values.offer(move || tokio::fs::File::open(path.clone()))?
            }
            Err(_) => return Err(not_large(name, cell.get_type().name()?)),
        };
        Ok(Some(PyBytes::new(cell.py(), &handle.0)))
    }

    fn offer_bytes(&self, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<LargeValue> {
        let bytes = Shared(Arc::new(bytes));
        Ok(self.values.offer(move || std::future::ready(Ok(Cursor::new(bytes.clone()))))?)
    }

    /// The values that an array of handles stands for.
    pub(super) fn claim(&self, handles: &ArrayRef) -> Result<ArrayRef> {
        let mut values = LargeBinaryBuilder::new();
        for cell in handles.as_fixed_size_binary() {
            let handle = cell.map(<[u8; _]>::try_from).transpose()?.map(LargeValue);
            handle.map(|handle| self.values.claim(handle)).transpose()?;
            values.append_option(handle.and_then(|handle| self.written.lock().remove(&handle)));
        }
        Ok(Arc::new(values.finish()))
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        self.written.lock().clear();
    }
}

fn not_large(name: &str, found: impl std::fmt::Display) -> anyhow::Error {
    let name = quoted(name);
    let message =
        format_args!("column {name}: a large value is bytes, text or a path, not {found}");
    failure(ErrorCode::InvalidData, message)
}

/// Bytes that many reads share.
#[derive(Clone)]
struct Shared(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

struct Writer {
    written: Written,
    handle: LargeValue,
}

impl AsyncWrite for Writer {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut written = self.written.lock();
        let value = written.get_mut(&self.handle).ok_or(io::ErrorKind::NotFound)?;
        value.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

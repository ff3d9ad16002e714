//! Spooled batches in unnamed temporary files, as Arrow IPC streams.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{RecordBatch, UInt64Array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use parking_lot::Mutex;
use udf_wire::Ids;

use super::{Retention, Spooled};

/// A file is deleted only when all of its batches are freed, so each takes a small share of the cap.
const FILES_PER_CAP: u64 = 16;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The file that is being filled.
#[derive(Default)]
pub(super) struct Disk(Option<Arc<Mutex<File>>>);

#[derive(Clone)]
pub(super) struct Location {
    file: Arc<Mutex<File>>,
    offset: u64,
    ends_group: bool,
}

impl Disk {
    pub(super) fn write(
        self,
        rows: &Spooled,
        retention: Retention,
    ) -> io::Result<(Self, Location)> {
        let file = match self.0 {
            Some(file) => file,
            None => Arc::new(Mutex::new(tempfile::tempfile_in(
                retention.folder.unwrap_or_else(std::env::temp_dir),
            )?)),
        };
        let mut target = file.lock();
        let offset = target.seek(SeekFrom::End(0))?;
        write_with_ids(&mut target, rows).map_err(io::Error::other)?;
        let file_bytes = (retention.disk_bytes / FILES_PER_CAP).min(MAX_FILE_BYTES);
        let has_room = target.stream_position()? < file_bytes;
        drop(target);
        Ok((
            Self(has_room.then(|| file.clone())),
            Location { file, offset, ends_group: rows.ends_group },
        ))
    }
}

/// The ids go into an extra last column.
fn write_with_ids(file: &mut File, rows: &Spooled) -> Result<(), ArrowError> {
    let (schema, mut arrays, _) = rows.columns.clone().into_parts();
    let fields =
        schema.fields().iter().cloned().chain([Arc::new(Field::new("", DataType::UInt64, false))]);
    let schema =
        Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone()));
    arrays.push(Arc::new(UInt64Array::from_iter_values(rows.ids.iter())));
    let mut writer = StreamWriter::try_new_buffered(file, &schema)?;
    writer.write(&RecordBatch::try_new(schema, arrays)?)?;
    writer.finish()?;
    writer.flush()
}

impl Location {
    pub(super) fn read(&self) -> io::Result<Spooled> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.offset))?;
        let batch = StreamReader::try_new(BufReader::new(&mut *file), None)
            .and_then(|mut batches| batches.next().transpose());
        let mut columns = batch.map_err(io::Error::other)?.ok_or(io::ErrorKind::UnexpectedEof)?;
        let ids = columns.remove_column(columns.num_columns() - 1);
        let ids = Ids::plain(ids.as_primitive::<UInt64Type>().values().clone());
        Ok(Spooled { columns, ids, ends_group: self.ends_group })
    }
}

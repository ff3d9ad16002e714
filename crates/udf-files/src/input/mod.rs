//! Reads data files as batches of declared types.

mod arrow;
mod bytes;
mod csv;
mod infer;
mod json;
mod lines;
mod parquet;
mod spelling;
mod text;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::Fields;
use encoding_rs::Encoding;
pub use udf_job::{Selection, read_text};
use udf_types::{Tz, ValueError, ValueErrorKind, schema_of};

use self::bytes::Bytes;
pub use self::infer::Inferred;
pub use self::spelling::number_in;
use self::spelling::{DateOrder, DecimalMark, MarkEvidence, Spelling};
use crate::Name;
use crate::format::Format;
use crate::progress::Progress;

/// Readers end a batch at about this size.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 32_768;

/// The options that say how to read a file.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Reading the input")]
pub struct InputOptions {
    /// The input's format [default: from its first bytes and its extension]
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<Format>,
    /// The encoding of text without a byte-order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = text::parse_encoding)]
    encoding: Option<&'static Encoding>,
    #[command(flatten)]
    csv: csv::CsvOptions,
    /// How to read 1,234 and 1.234
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
    /// How to read 01/02/2026
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
}

/// A file in one format, open but not yet read.
trait Table: Send {
    fn fields(&self) -> Fields;

    fn mark_evidence(&self) -> MarkEvidence {
        MarkEvidence::None
    }

    /// For a pass that another follows, which will give the same notes.
    fn withhold_notes(&mut self) {}

    /// Reads the columns at these positions, which ascend.
    fn read(self: Box<Self>, positions: Vec<usize>) -> Result<Chunks>;
}

type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

/// Rows as the file holds them.
struct Chunk {
    columns: Vec<ArrayRef>,
    rows: usize,
    /// For a text file, the line on which each row starts.
    lines: Option<Vec<u64>>,
}

impl From<RecordBatch> for Chunk {
    fn from(batch: RecordBatch) -> Self {
        let (_, columns, rows) = batch.into_parts();
        Self { columns, rows, lines: None }
    }
}

/// An open input.
pub struct Source {
    name: String,
    format: Format,
    table: Box<dyn Table>,
    options: InputOptions,
    progress: Progress,
}

impl Source {
    /// Opens a file, or standard input. The `expected` names help to find a header.
    pub fn open(
        path: Option<&Path>,
        options: InputOptions,
        expected: &[Name],
        progress: Progress,
    ) -> Result<Self> {
        let name = path.map_or("standard input".into(), |path| path.display().to_string());
        let open = || -> Result<(Format, Box<dyn Table>)> {
            let bytes = Bytes::open(path, progress.clone())?;
            let format = options.input_format.map_or_else(|| bytes.format(path), Ok)?;
            let table: Box<dyn Table> = match format {
                Format::Csv | Format::Tsv => {
                    let text = text::decode(bytes.into_stream(), options.encoding);
                    Box::new(csv::CsvTable::open(text, format, &options, expected)?)
                }
                Format::Jsonl if options.decimal_mark == Some(DecimalMark::Comma) => {
                    bail!(
                        "JSON's numbers have a decimal point, so --decimal-mark comma cannot apply"
                    )
                }
                Format::Jsonl => Box::new(json::JsonTable::open(bytes, options.encoding)?),
                Format::Parquet => Box::new(parquet::ParquetTable::open(bytes)?),
                Format::Arrow | Format::Arrows => Box::new(arrow::ArrowTable::open(bytes)?),
            };
            Ok((format, table))
        };
        let (format, table) = open().with_context(|| name.clone())?;
        Ok(Self { name, format, table, options, progress })
    }

    /// The columns, as the file holds them.
    pub fn fields(&self) -> Fields {
        self.table.fields()
    }

    /// Whether the file says nothing of its columns' types.
    pub fn is_untyped(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Tsv)
    }

    /// Whether the file is Parquet.
    pub fn is_parquet(&self) -> bool {
        self.format == Format::Parquet
    }

    fn spelling(&self, time_zone: Tz) -> Spelling {
        let mark =
            self.options.decimal_mark.map_or(self.table.mark_evidence(), MarkEvidence::Stated);
        Spelling { time_zone, mark, date_order: self.options.date_order }
    }

    /// Reads batches with a column for each selection. None is empty.
    pub fn read(
        self,
        selections: Vec<Selection>,
        time_zone: Tz,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        let spelling = self.spelling(time_zone);
        let Self { name, table, progress, .. } = self;
        let mut positions: Vec<_> = selections.iter().map(|wanted| wanted.position).collect();
        positions.sort_unstable();
        positions.dedup();
        let chunks = table.read(positions.clone()).with_context(|| name.clone())?;
        let columns: Vec<_> = selections.iter().map(|wanted| wanted.column.clone()).collect();
        let schema = schema_of(&columns);
        let mut spellings = vec![spelling; selections.len()];

        let mut convert = move |chunk: Chunk| {
            let mut arrays = Vec::with_capacity(selections.len());
            let mut faults = Vec::new();
            for (wanted, spelling) in selections.iter().zip(&mut spellings) {
                let cells = &chunk.columns[positions.partition_point(|&at| at < wanted.position)];
                match wanted.convert(cells, |column, cells| spelling.convert(column, cells)) {
                    Ok(array) => arrays.push(array),
                    Err(fault) => faults.push(fault),
                }
            }
            if let Some(fault) = faults.into_iter().min_by_key(ValueError::row) {
                bail!(locate(&fault, &chunk, progress.rows_read.get()));
            }
            progress.rows_read.add(chunk.rows);
            let options = RecordBatchOptions::new().with_row_count(Some(chunk.rows));
            Ok(RecordBatch::try_new_with_options(Arc::clone(&schema), arrays, &options)?)
        };
        Ok(chunks
            .filter(|chunk| !matches!(chunk, Ok(Chunk { rows: 0, .. })))
            .map(move |chunk| chunk.and_then(&mut convert).with_context(|| name.clone())))
    }
}

/// Says where a bad cell is, and which option settles an ambiguous one.
fn locate(fault: &ValueError, chunk: &Chunk, rows_before: u64) -> anyhow::Error {
    let place = match (fault.row(), &chunk.lines) {
        (Some(row), Some(lines)) => format!("line {}, ", lines[row]),
        (Some(row), None) => format!("row {}, ", rows_before + row as u64 + 1),
        (None, _) => String::new(),
    };
    let advice = match fault.kind() {
        ValueErrorKind::Ambiguous if fault.reason().contains("the day or the month") => {
            ", or give --date-order"
        }
        ValueErrorKind::Ambiguous if fault.reason().contains("thousands") => {
            "; give --decimal-mark"
        }
        _ => "",
    };
    anyhow!("{place}{fault}{advice}")
}

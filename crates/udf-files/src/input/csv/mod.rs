//! CSV and TSV, as people and spreadsheets save them.

mod layout;
mod records;

use std::io::{BufRead, Cursor, Read};

use anyhow::{Result, bail, ensure};
use arrow_schema::{DataType, Field, Fields};

use self::layout::{Clues, Layout};
use self::records::{Record, Records};
use super::lines::MAX_ROW_BYTES;
use super::spelling::{DecimalMark, MarkEvidence};
use super::text::{self, Text};
use super::{Chunks, InputOptions, Table, number_in};
use crate::Name;
use crate::format::Format;
use crate::terminal::{counted, note, quoted};

const SAMPLE_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct CsvOptions {
    /// The character between cells, or "tab" [default: whichever of , ; | and tab fits]
    #[arg(long, value_name = "CHAR", value_parser = parse_separator)]
    separator: Option<u8>,
    /// The line with the column names [default: the first below any title]
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// The first line is data; the columns are column1, column2 and so on
    #[arg(long, conflicts_with = "header_line")]
    no_header: bool,
    /// Read rows without any value as rows of NULLs
    #[arg(long)]
    keep_empty_rows: bool,
    /// What to do with a last row that starts with "Total" [default: stop and ask]
    #[arg(long, value_name = "ACTION")]
    totals_row: Option<TotalsRow>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum TotalsRow {
    Skip,
    Keep,
}

fn parse_separator(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [separator] if !b"\"\r\n".contains(separator) => Ok(*separator),
        _ => bail!("expected one ASCII character, or \"tab\""),
    }
}

pub(super) struct CsvTable {
    records: Records<std::io::Chain<Cursor<Vec<u8>>, Text>>,
    layout: Layout,
    options: CsvOptions,
    /// The first line and the number of the empty rows since the last row of data.
    gap: Option<(u64, u64)>,
    /// The same for those that data followed.
    skipped: Option<(u64, u64)>,
    gives_notes: bool,
}

impl CsvTable {
    pub(super) fn open(
        mut text: Text,
        format: Format,
        options: &InputOptions,
        expected: &[Name],
    ) -> Result<Self> {
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        if !sample.contains(&b'\r') || sample.contains(&b'\n') {
            text.by_ref().take(MAX_ROW_BYTES as u64).read_until(b'\n', &mut sample)?;
        }
        let usual_separator = match format {
            Format::Tsv => b'\t',
            _ if options.decimal_mark == Some(DecimalMark::Comma) => b';',
            _ => b',',
        };
        let options = options.csv.clone();
        let layout =
            Clues { sample: &sample, usual_separator, options: &options, expected }.layout()?;
        let records = Records::new(Cursor::new(sample).chain(text), layout.dialect);
        Ok(Self { records, layout, options, gap: None, skipped: None, gives_notes: true })
    }

    /// Reads the next row of data. Returns false at the end.
    fn read_row(&mut self, row: &mut Record) -> Result<bool> {
        let width = self.layout.names.len();
        while self.records.read(row)? {
            if row.line <= self.layout.header_line {
                continue;
            }
            if !row.is_blank() {
                if let Some((line, count)) = self.gap.take() {
                    self.skipped.get_or_insert((line, 0)).1 += count;
                }
                self.check_width(row)?;
                return Ok(true);
            }
            // Among several columns, a line without even a separator is no row at all.
            if row.len() > 1 || width == 1 {
                if self.options.keep_empty_rows {
                    return Ok(true);
                }
                self.gap.get_or_insert((row.line, 0)).1 += 1;
            }
        }
        if let Some((line, count)) = self.skipped.take().filter(|_| self.gives_notes) {
            let rows = counted(count, "empty row");
            note(format!(
                "skipped {rows}, from line {line}; --keep-empty-rows reads them as NULLs"
            ));
        }
        Ok(false)
    }

    fn check_width(&self, row: &Record) -> Result<()> {
        let width = self.layout.names.len();
        let has_surplus = (width..row.len()).any(|position| !row.cell(position).trim().is_empty());
        let separator = char::from(self.layout.dialect.separator);
        let advice = match has_surplus {
            true => "put quotes around a cell that holds the separator, or give --separator",
            false => "each row needs all its separators",
        };
        ensure!(
            row.len() >= width && !has_surplus,
            "line {} ({}) has {} split at {separator:?}, but the table has {}; {advice}",
            row.line,
            quoted(row.cell(0)),
            counted(row.len() as u64, "cell"),
            counted(width as u64, "column"),
        );
        Ok(())
    }
}

impl Table for CsvTable {
    fn fields(&self) -> Fields {
        self.layout.names.iter().map(|name| Field::new(name, DataType::Utf8, true)).collect()
    }

    fn mark_evidence(&self) -> MarkEvidence {
        match self.layout.dialect.separator {
            b';' => MarkEvidence::Semicolons,
            _ => MarkEvidence::None,
        }
    }

    fn withhold_notes(&mut self) {
        self.gives_notes = false;
    }

    fn read(mut self: Box<Self>, positions: Vec<usize>) -> Result<Chunks> {
        // One row ahead, to know the last.
        let (mut row, mut next) = (Record::default(), Record::default());
        let mut has_next = self.read_row(&mut next)?;
        let first_line = next.line;
        Ok(text::chunks(positions.len(), move |chunk| {
            if !has_next {
                return Ok(false);
            }
            std::mem::swap(&mut row, &mut next);
            has_next = self.read_row(&mut next)?;
            if !has_next && row.line != first_line && is_totals(&row) {
                match self.options.totals_row {
                    Some(TotalsRow::Keep) => {}
                    Some(TotalsRow::Skip) => return Ok(false),
                    None => bail!(
                        "line {} looks like a row of totals; give --totals-row skip or keep",
                        row.line
                    ),
                }
            }
            chunk.push(row.line, positions.iter().map(|&position| row.cell(position)));
            Ok(true)
        }))
    }
}

fn is_totals(row: &Record) -> bool {
    const LABELS: [&str; 6] = ["total", "totals", "grand total", "sum", "summe", "gesamt"];
    let mut cells = row.filled().peekable();
    let is_label = |cell: &str| {
        cell.starts_with(char::is_uppercase)
            && LABELS.iter().any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label))
    };
    cells.next().is_some_and(is_label)
        && cells.peek().is_some()
        && cells.all(|cell| number_in(cell).is_some())
}

//! Finds the separator and the header in the start of a file, or says why it cannot.

use std::cmp::Reverse;

use anyhow::{Result, bail, ensure};
use udf_job::Names;

use super::CsvOptions;
use super::records::{Dialect, Record, Records};
use crate::Name;
use crate::input::number_in;
use crate::terminal::{counted, note, quoted};

const SEPARATORS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 100;
const MAX_COLUMNS: usize = 10_000;

pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The data starts after the record on this line.
    pub header_line: u64,
}

/// The start of a file, and what the user has said about it.
pub(super) struct Clues<'a> {
    pub sample: &'a [u8],
    /// The separator that the extension or the options suggest.
    pub usual_separator: u8,
    pub options: &'a CsvOptions,
    pub expected: &'a [Name],
}

impl Clues<'_> {
    pub(super) fn layout(&self) -> Result<Layout> {
        let first_line = self.sample.split(|byte| b"\r\n".contains(byte)).next().unwrap_or(&[]);
        ensure!(
            !first_line.starts_with(&[0]) && first_line.get(1) != Some(&0),
            "line 1 has NUL bytes; if it is UTF-16 text, give --encoding utf-16le or utf-16be"
        );
        // Excel's way to state the separator.
        let stated = match first_line {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] => Some(*separator),
            _ => None,
        };
        let first_line = self.options.header_line.unwrap_or(1 + u64::from(stated.is_some()));
        let separators = self.options.separator.or(stated).map_or(SEPARATORS.into(), |it| vec![it]);
        let mut readings: Vec<_> =
            separators.into_iter().map(|separator| self.read(separator, first_line)).collect();
        readings.sort_by_cached_key(|reading| Reverse(self.merit(reading)));
        if let [best, second, ..] = &readings[..]
            && best.width() > 1
            && self.merit(best) == self.merit(second)
        {
            let [one, other] = [best, second].map(|it| char::from(it.dialect.separator));
            bail!("the separator may be {one:?} or {other:?}; give --separator");
        }
        self.settle(readings.swap_remove(0))
    }

    fn read(&self, separator: u8, first_line: u64) -> Reading {
        let padded = self.read_as(Dialect { separator, is_padded: true }, first_line);
        let plain = self.read_as(Dialect { separator, is_padded: false }, first_line);
        let header = plain.rows.get(plain.header).filter(|header| header.len() > 1);
        let is_padded = header.is_some_and(|header| {
            header.cell(1).starts_with(' ')
                && header.cells().skip(1).all(|name| name.is_empty() || name.starts_with(' '))
        });
        if is_padded { padded } else { plain }
    }

    fn read_as(&self, dialect: Dialect, first_line: u64) -> Reading {
        let mut reading =
            Reading { dialect, rows: Vec::new(), header: 0, rival: None, fault: None };
        let mut records = Records::new(self.sample, dialect);
        let mut record = Record::default();
        while reading.rows.len() < SAMPLE_ROWS {
            match records.read(&mut record) {
                Ok(true) if record.line < first_line || record.filled().next().is_none() => {}
                Ok(true) => reading.rows.push(record.clone()),
                end => {
                    reading.fault = end.err();
                    break;
                }
            }
        }
        if !self.is_header_given() {
            match reading.rows.iter().position(|row| self.has_expected_names(row)) {
                Some(header) if reading.may_be_header(header) => reading.header = header,
                _ => reading.look_below_title(),
            }
        }
        reading
    }

    fn is_header_given(&self) -> bool {
        self.options.no_header || self.options.header_line.is_some()
    }

    fn has_expected_names(&self, row: &Record) -> bool {
        if self.expected.is_empty() {
            return false;
        }
        let cells: Vec<_> = row.filled().collect();
        let cells = Names::new(&cells);
        self.expected.iter().all(|name| cells.has(name))
    }

    /// Orders the readings, by the most telling sign first.
    fn merit(&self, reading: &Reading) -> impl Ord + use<> {
        let header = reading.rows.get(reading.header);
        let fitting_rows = reading.rows.iter().filter(|row| row.len() == reading.width()).count();
        let is_usual = reading.dialect.separator == self.usual_separator;
        (
            header.is_some_and(|header| self.has_expected_names(header)),
            reading.width() > 1,
            // Without a second column in the header, a comma in the data needs explaining.
            is_usual && (reading.width() <= 1 || self.usual_separator == b'\t'),
            fitting_rows,
            reading.width(),
        )
    }

    fn settle(&self, reading: Reading) -> Result<Layout> {
        let Reading { dialect, rows, header, rival, fault } = reading;
        let Some((top, below)) = rows[header..].split_first() else {
            return Err(fault.unwrap_or(anyhow::anyhow!("there is no line with column names")));
        };
        let line = top.line;
        ensure!(top.len() <= MAX_COLUMNS, "line {line} passes the limit of {MAX_COLUMNS} columns");
        if self.options.no_header {
            let names = (0..top.len()).map(name_by_position).collect();
            return Ok(Layout { dialect, names, header_line: line - 1 });
        }
        if let Some(rival) = rival {
            bail!("the column names may be on line {line} or {rival}; give --header-line");
        }
        if !self.is_header_given() && !self.has_expected_names(top) && reads_as_data(top, below) {
            bail!(
                "line {line} looks like data, not column names; give --no-header or --header-line {line}"
            );
        }
        if header > 0 {
            let title = quoted(rows[0].filled().next().unwrap_or_default());
            let skipped = counted(header as u64, "row");
            note(format!("skipped {skipped} above the header on line {line}, from {title}"));
        }
        // Spreadsheets save empty columns to the right of a table.
        let width = (0..top.len()).rfind(|&at| is_used(&rows[header..], at)).map_or(0, |at| at + 1);
        let names = (0..width).map(|position| match top.cell(position).trim() {
            "" => name_by_position(position),
            name => name.to_owned(),
        });
        Ok(Layout { dialect, names: names.collect(), header_line: line })
    }
}

/// The sample's rows under one separator.
struct Reading {
    dialect: Dialect,
    rows: Vec<Record>,
    header: usize,
    /// Another line that could as well be the header.
    rival: Option<u64>,
    /// What ended the sample early.
    fault: Option<anyhow::Error>,
}

impl Reading {
    fn width(&self) -> usize {
        self.rows.get(self.header).map_or(0, Record::len)
    }

    fn follows_gap(&self, row: usize) -> bool {
        self.rows[row].line > self.rows[row - 1].line + 1
    }

    /// A mistyped name may be a value further down, and must not make a header of that row.
    fn may_be_header(&self, row: usize) -> bool {
        let filled = |row: usize| self.rows[row].filled().count();
        row == 0 || self.follows_gap(row) || (0..row).all(|above| filled(above) < filled(row))
    }

    /// Moves the header down to the first row that names every column, if the rows above are plainly a title.
    fn look_below_title(&mut self) {
        let rows = &self.rows;
        let count = |width| rows.iter().filter(|row| row.len() == width).count();
        let width = rows.iter().map(Record::len).max_by_key(|&width| count(width)).unwrap_or(0);
        // The first column may be an index without a name.
        let used: Vec<_> = (1..width.min(MAX_COLUMNS)).filter(|&at| is_used(rows, at)).collect();
        let is_full = |row: &Record| used.iter().all(|&at| !row.cell(at).trim().is_empty());
        let Some(full @ 1..) = rows.iter().position(is_full) else { return };
        if rows[full].filled().any(is_value) {
            return;
        }
        let follows_gap = self.follows_gap(full);
        let heads_values = rows[full + 1..].iter().any(|row| row.filled().any(is_value));
        let are_titles = rows[..full].iter().all(|row| row.filled().count() == 1);
        if (follows_gap || are_titles) && (heads_values || (follows_gap && are_titles)) {
            self.header = full;
        } else {
            self.rival = Some(rows[full].line);
        }
    }
}

fn is_used(rows: &[Record], position: usize) -> bool {
    rows.iter().any(|row| !row.cell(position).trim().is_empty())
}

/// Whether a cell is a number that is unlikely to be a name. Years do head columns.
fn is_value(cell: &str) -> bool {
    number_in(cell).is_some() && !matches!(cell.trim().parse(), Ok(1900..=2100))
}

/// Whether a supposed header has numbers wherever the next row does.
fn reads_as_data(header: &Record, below: &[Record]) -> bool {
    let next = below.first().unwrap_or(header);
    let mut above_values = (0..next.len()).filter(|&at| is_value(next.cell(at))).peekable();
    above_values.peek().is_some() && above_values.all(|at| is_value(header.cell(at)))
}

fn name_by_position(position: usize) -> String {
    format!("column{}", position + 1)
}

//! Records with the lines on which they start.
//!
//! The CSV libraries accept any quoting. Here the mistakes that would swallow rows are errors.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use memchr::memchr;

use crate::input::lines::{Lines, MAX_ROW_BYTES, too_long};

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    /// Whether the spaces around cells are only layout, as in `a, b, c`.
    pub is_padded: bool,
}

#[derive(Clone, Default)]
pub(super) struct Record {
    pub line: u64,
    /// The record as it was written, and then the contents of the cells in which quotes were doubled.
    text: String,
    cells: Vec<Range<usize>>,
    has_quotes: bool,
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    /// The cell at `position`, which is empty past the end.
    #[inline]
    pub(super) fn cell(&self, position: usize) -> &str {
        self.cells.get(position).map_or("", |cell| &self.text[cell.clone()])
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|position| self.cell(position))
    }

    /// The cells that hold more than spaces, without those.
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().map(str::trim).filter(|cell| !cell.is_empty())
    }

    /// Whether this is nothing but spaces and separators. A quoted empty cell was written on purpose.
    pub(super) fn is_blank(&self) -> bool {
        !self.has_quotes && self.cells().all(|cell| cell.chars().all(char::is_whitespace))
    }

    /// What is left of the last line from `at` on, without its ending.
    fn rest(&self, at: usize) -> &[u8] {
        match &self.text.as_bytes()[at..] {
            [rest @ .., b'\r', b'\n'] | [rest @ .., b'\r' | b'\n'] | rest => rest,
        }
    }

    fn skip_spaces(&self, at: usize) -> usize {
        at + self.text[at..].bytes().take_while(|&byte| byte == b' ').count()
    }

    fn check_size(&self) -> Result<()> {
        ensure!(self.text.len() + size_of_val(&*self.cells) < MAX_ROW_BYTES, too_long(self.line));
        Ok(())
    }
}

pub(super) struct Records<R> {
    lines: Lines<R>,
    dialect: Dialect,
    /// The cells of the present record in which quotes are doubled.
    escaped: Vec<usize>,
}

impl<R: Read> Records<R> {
    pub(super) fn new(text: R, dialect: Dialect) -> Self {
        Self { lines: Lines::new(text), dialect, escaped: Vec::new() }
    }

    /// Reads the next record; an empty line is one empty cell. Returns false at the end.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Some((text, line)) = self.lines.next()? else { return Ok(false) };
        text.clone_into(&mut record.text);
        record.cells.clear();
        (record.line, record.has_quotes) = (line, false);
        let mut end = self.read_cell(record, 0)?;
        while !record.rest(end).is_empty() {
            record.check_size()?;
            end = self.read_cell(record, end + 1)?;
        }
        while let Some(position) = self.escaped.pop() {
            let (start, contents) =
                (record.text.len(), record.cell(position).replace("\"\"", "\""));
            record.text.push_str(&contents);
            record.cells[position] = start..record.text.len();
        }
        Ok(true)
    }

    /// Returns where the cell ends: at a separator, or at the end of a line.
    #[inline(always)]
    fn read_cell(&mut self, record: &mut Record, at: usize) -> Result<usize> {
        let Dialect { separator, is_padded } = self.dialect;
        let start = if is_padded { record.skip_spaces(at) } else { at };
        let rest = record.rest(start);
        if rest.first() == Some(&b'"') {
            return self.read_quoted(record, start + 1);
        }
        let cell = &rest[..memchr(separator, rest).unwrap_or(rest.len())];
        let (end, contents) =
            (start + cell.len(), if is_padded { cell.trim_ascii_end() } else { cell });
        record.cells.push(start..start + contents.len());
        Ok(end)
    }

    /// Reads on from after the opening quote, through as many lines as the cell takes.
    fn read_quoted(&mut self, record: &mut Record, start: usize) -> Result<usize> {
        let (line, mut searched, mut is_escaped) = (self.lines.number(), start, false);
        let closing = loop {
            let rest = &record.text.as_bytes()[searched..];
            match memchr(b'"', rest) {
                Some(at) if rest.get(at + 1) != Some(&b'"') => break searched + at,
                Some(at) => (searched, is_escaped) = (searched + at + 2, true),
                None => {
                    searched = record.text.len();
                    let unclosed = || format!("line {line} opens a quote that is never closed");
                    record.text.push_str(self.lines.next()?.with_context(unclosed)?.0);
                    record.check_size()?;
                }
            }
        };
        self.escaped.extend(is_escaped.then_some(record.len()));
        record.cells.push(start..closing);
        record.has_quotes = true;
        let separator = self.dialect.separator;
        let end = if separator == b' ' { closing + 1 } else { record.skip_spaces(closing + 1) };
        ensure!(
            record.rest(end).first().is_none_or(|&next| next == separator),
            "line {line}, cell {} goes on after its closing quote; within quotes, write \" as \"\"",
            record.len()
        );
        Ok(end)
    }
}

//! CSV, TSV and JSON Lines.

use std::io::{self, Write};

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use memchr::{memchr, memchr3};
use udf_types::{Column, SqlType, TextFormat};

use super::{Out, Writer};
use crate::bytes_of;
use crate::terminal::{Inert, retire_status};

/// Spells names and values, inertly if a terminal will show them.
pub(super) struct Cells {
    pub columns: Vec<Column>,
    pub format: TextFormat,
    pub is_terminal: bool,
}

impl Cells {
    /// The names, as one row.
    pub(super) fn header(&self) -> Vec<StringArray> {
        self.columns.iter().map(|column| self.shown(vec![column.name.as_str()].into())).collect()
    }

    pub(super) fn spell(&self, arrays: &[ArrayRef]) -> Result<Vec<StringArray>> {
        let spell = |(column, array): (&Column, _)| {
            Ok(self.shown(column.to_text(array, &self.format)?.as_string().clone()))
        };
        self.columns.iter().zip(arrays).map(spell).collect()
    }

    fn shown(&self, texts: StringArray) -> StringArray {
        if !self.is_terminal {
            return texts;
        }
        texts.iter().map(|text| text.map(|text| Inert(text).to_string())).collect()
    }

    /// To be called before output appears.
    pub(super) fn make_room(&self) {
        if self.is_terminal {
            retire_status();
        }
    }
}

pub(super) fn row_count(texts: &[StringArray]) -> usize {
    texts.first().map_or(0, Array::len)
}

#[inline]
pub(super) fn cell(texts: &StringArray, row: usize) -> Option<&str> {
    texts.is_valid(row).then(|| texts.value(row))
}

fn write_in_quotes(out: &mut Out, text: &str) -> io::Result<()> {
    out.write_all(b"\"")?;
    out.write_all(text.as_bytes())?;
    out.write_all(b"\"")
}

/// CSV or TSV. NULL is an empty cell.
pub(super) struct Separated {
    out: Out,
    cells: Cells,
    separator: u8,
    /// Held back until there are rows, so that a run which fails at once prints nothing.
    header: Vec<StringArray>,
}

impl Separated {
    pub(super) fn new(out: Out, cells: Cells, separator: u8) -> Self {
        Self { out, header: cells.header(), cells, separator }
    }

    fn write_rows(&mut self, columns: &[StringArray]) -> io::Result<()> {
        let separator = self.separator;
        let needs_quotes = |bytes: &[u8]| {
            memchr3(separator, b'"', b'\n', bytes).or_else(|| memchr(b'\r', bytes)).is_some()
        };
        let may_need_quotes: Vec<_> = columns.iter().map(bytes_of).map(needs_quotes).collect();
        for row in 0..row_count(columns) {
            // Readers skip a row that is only spaces and separators.
            let is_blank = columns
                .iter()
                .all(|texts| cell(texts, row).unwrap_or_default().chars().all(char::is_whitespace));
            for (position, texts) in columns.iter().enumerate() {
                if position > 0 {
                    self.out.write_all(&[separator])?;
                }
                let text = cell(texts, row).unwrap_or_default();
                if (is_blank && position == 0)
                    || (may_need_quotes[position] && needs_quotes(text.as_bytes()))
                {
                    self.write_quoted(text)?;
                } else {
                    self.out.write_all(text.as_bytes())?;
                }
            }
            self.out.write_all(b"\n")?;
        }
        Ok(())
    }

    fn write_quoted(&mut self, text: &str) -> io::Result<()> {
        text.split('"').try_for_each(|piece| write_in_quotes(&mut self.out, piece))
    }
}

impl Writer for Separated {
    fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let (rows, header) = (self.cells.spell(arrays)?, std::mem::take(&mut self.header));
        self.cells.make_room();
        self.write_rows(&header)?;
        self.write_rows(&rows)?;
        Ok(self.out.flush()?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.write(&[])
    }
}

/// An object for each row. Numbers keep all their digits.
pub(super) struct JsonLines {
    out: Out,
    cells: Cells,
    /// What comes before each column's value.
    leads: Vec<String>,
}

impl JsonLines {
    pub(super) fn new(out: Out, cells: Cells) -> Self {
        let leads = cells.header().into_iter().enumerate().map(|(position, name)| {
            let mark = if position == 0 { '{' } else { ',' };
            format!("{mark}{}:", serde_json::Value::from(name.value(0)))
        });
        Self { out, leads: leads.collect(), cells }
    }
}

/// What a batch of one column needs to be JSON.
enum JsonStyle {
    Bare,
    Quoted,
    Escaped,
}

impl JsonStyle {
    fn of((column, texts): (&Column, &StringArray)) -> Self {
        let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
        match column.sql_type {
            SqlType::Boolean | SqlType::Decimal { .. } | SqlType::Double => Self::Bare,
            // Unlike `any`, this vectorises.
            _ if bytes_of(texts).iter().fold(false, |has, &byte| has | is_special(byte)) => {
                Self::Escaped
            }
            _ => Self::Quoted,
        }
    }
}

impl Writer for JsonLines {
    fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let columns = self.cells.spell(arrays)?;
        let styles = self.cells.columns.iter().zip(&columns).map(JsonStyle::of);
        let styles: Vec<_> = styles.collect();
        self.cells.make_room();
        for row in 0..row_count(&columns) {
            for ((lead, texts), style) in self.leads.iter().zip(&columns).zip(&styles) {
                self.out.write_all(lead.as_bytes())?;
                match (cell(texts, row), style) {
                    (None, _) => self.out.write_all(b"null")?,
                    (Some(text), JsonStyle::Bare) => self.out.write_all(text.as_bytes())?,
                    (Some(text), JsonStyle::Quoted) => write_in_quotes(&mut self.out, text)?,
                    (Some(text), JsonStyle::Escaped) => {
                        serde_json::to_writer(&mut self.out, text).map_err(io::Error::from)?;
                    }
                }
            }
            self.out.write_all(b"}\n")?;
        }
        Ok(self.out.flush()?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

//! JSON Lines: one object on each line.
//!
//! A first pass finds every key and its type, since any line may bring a new one. Numbers stay text until they
//! reach their declared type.

mod keys;
mod kinds;
mod objects;

use std::collections::HashMap;
use std::fs::File;
use std::io::Seek;

use anyhow::{Result, ensure};
use arrow_schema::{Field, Fields};
use encoding_rs::Encoding;

use self::keys::Keys;
use self::kinds::Kinds;
use self::objects::Objects;
use super::bytes::Bytes;
use super::{Chunks, Table, text};
use crate::progress::{Counter, Metered};
use crate::terminal::{note, quoted};

const MAX_KEYS: usize = 10_000;

pub(super) struct JsonTable {
    file: File,
    encoding: Option<&'static Encoding>,
    position: Counter,
    keys: Keys,
    fields: Fields,
}

impl JsonTable {
    pub(super) fn open(bytes: Bytes, encoding: Option<&'static Encoding>) -> Result<Self> {
        let position = bytes.progress.position.clone();
        let mut file = bytes.into_file()?;
        let mut objects = Objects::new(text::decode(file.try_clone()?, encoding));
        let (mut keys, mut columns) = (Keys::default(), Vec::new());
        while objects.next(|line, name, value| {
            let position = keys.find(name).unwrap_or_else(|| {
                columns.push((Kinds::default(), 0));
                keys.add(name)
            });
            ensure!(position < MAX_KEYS, "line {line} passes the limit of {MAX_KEYS} keys");
            let (kinds, last_line) = &mut columns[position];
            ensure!(*last_line != line, "line {line} has the key {} twice", quoted(name));
            *last_line = line;
            kinds.observe(value);
            Ok(())
        })? {}
        note_namesakes(keys.names());
        file.rewind()?;
        let types = columns.iter().map(|(kinds, _)| kinds.data_type());
        let fields = keys.names().iter().zip(types).map(|(name, it)| Field::new(name, it, true));
        Ok(Self { file, encoding, position, fields: fields.collect(), keys })
    }
}

fn note_namesakes(keys: &[String]) {
    let mut seen = HashMap::new();
    let namesakes = keys.iter().find_map(|name| {
        Some((quoted(seen.insert(name.trim().to_lowercase(), name)?), quoted(name)))
    });
    if let Some((first, second)) = namesakes {
        note(format!("the keys {first} and {second} look alike, but are two columns"));
    }
}

impl Table for JsonTable {
    fn fields(&self) -> Fields {
        self.fields.clone()
    }

    fn read(self: Box<Self>, positions: Vec<usize>) -> Result<Chunks> {
        let Self { file, encoding, position, mut keys, .. } = *self;
        let mut objects = Objects::new(text::decode(Metered(file, position), encoding));
        let slots: Vec<_> =
            (0..keys.names().len()).map(|key| positions.binary_search(&key).ok()).collect();
        let mut cells = vec![String::new(); positions.len()];
        Ok(text::chunks(positions.len(), move |chunk| {
            cells.iter_mut().for_each(String::clear);
            let has_row = objects.next(|line, name, value| {
                match keys.find(name).and_then(|key| slots[key]) {
                    Some(slot) => objects::write_cell(line, value, &mut cells[slot]),
                    None => Ok(()),
                }
            })?;
            if has_row {
                chunk.push(objects.line(), cells.iter().map(String::as_str));
            }
            Ok(has_row)
        }))
    }
}

//! The keys of a file, in the order in which they first appear.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Keys {
    names: Vec<String>,
    positions: HashMap<String, usize>,
    /// Objects mostly repeat one order, so this guess saves the hashing.
    expected: usize,
}

impl Keys {
    pub(super) fn names(&self) -> &[String] {
        &self.names
    }

    pub(super) fn find(&mut self, name: &str) -> Option<usize> {
        let position = match self.names.get(self.expected) {
            Some(expected) if expected == name => self.expected,
            _ => *self.positions.get(name)?,
        };
        self.expected = if position + 1 < self.names.len() { position + 1 } else { 0 };
        Some(position)
    }

    /// Returns the new key's position.
    pub(super) fn add(&mut self, name: &str) -> usize {
        self.positions.insert(name.to_owned(), self.names.len());
        self.names.push(name.to_owned());
        self.names.len() - 1
    }
}

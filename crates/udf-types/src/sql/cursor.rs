//! Reads SQL a token at a time. A script's body is not SQL, so nothing is read ahead.

use super::Identifier;
use super::identifier::{is_name_part, is_name_start};
use crate::TypeError;
use crate::error::Excerpt;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    source: &'a str,
    /// What is still unread.
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    /// Reads all of `source` with `read`.
    pub(super) fn read_all<T>(
        source: &'a str,
        read: impl FnOnce(&mut Self) -> Result<T, TypeError>,
    ) -> Result<T, TypeError> {
        let source = source.trim_start_matches('\u{feff}');
        let mut cursor = Self { source, rest: source };
        let value = read(&mut cursor)?;
        if cursor.at_end() { Ok(value) } else { Err(cursor.expected("nothing more")) }
    }

    /// Moves past white space and comments.
    pub(super) fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.starts_with("--") {
                self.rest = self.rest.trim_start_matches(|char| char != '\n' && char != '\r');
            } else if let Some(comment) = self.rest.strip_prefix("/*")
                && let Some((_, rest)) = comment.split_once("*/")
            {
                self.rest = rest;
            } else {
                return;
            }
        }
    }

    pub(super) fn at_end(&mut self) -> bool {
        self.skip_blanks();
        self.rest.is_empty()
    }

    fn peek_word(&mut self) -> &'a str {
        self.skip_blanks();
        let end = self.rest.find(|char| !is_name_part(char));
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    /// Takes all the space-separated keywords and symbols of `phrase`, or none of them.
    pub(super) fn take(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        for token in phrase.split(' ') {
            let word = ahead.peek_word();
            let found = if token.starts_with(is_name_start) {
                word.eq_ignore_ascii_case(token)
            } else {
                ahead.rest.starts_with(token)
            };
            if !found {
                return false;
            }
            ahead.rest = &ahead.rest[token.len()..];
        }
        *self = ahead;
        true
    }

    pub(super) fn take_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.take(phrase))
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<(), TypeError> {
        if self.take(phrase) { Ok(()) } else { Err(self.expected(&format!("`{phrase}`"))) }
    }

    pub(super) fn number(&mut self) -> Result<u32, TypeError> {
        self.skip_blanks();
        let rest = self.rest.trim_start_matches(|char: char| char.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        let number = digits.parse().map_err(|_| self.expected("a whole number below 2^32"))?;
        self.rest = rest;
        Ok(number)
    }

    /// Reads `( inner )` if a parenthesis comes next.
    pub(super) fn parenthesized<T>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T, TypeError>,
    ) -> Result<Option<T>, TypeError> {
        if !self.take("(") {
            return Ok(None);
        }
        let value = inner(self)?;
        self.expect(")")?;
        Ok(Some(value))
    }

    /// Reads one or more items with commas between them.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, TypeError>,
    ) -> Result<Vec<T>, TypeError> {
        let mut items = vec![item(self)?];
        while self.take(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn identifier(&mut self) -> Result<Identifier, TypeError> {
        let word = self.peek_word();
        if let Some(quoted) = self.rest.strip_prefix('"') {
            self.quoted_name(quoted, false)
        } else if let Some(quoted) = self.rest.strip_prefix("U&\"") {
            self.quoted_name(quoted, true)
        } else if word.starts_with(is_name_start) {
            self.rest = &self.rest[word.len()..];
            Ok(Identifier::new(word))
        } else {
            Err(self.expected("a name"))
        }
    }

    /// Reads up to the closing quote. With `escapes`, a backslash and four hex digits are a character.
    fn quoted_name(&mut self, mut rest: &'a str, escapes: bool) -> Result<Identifier, TypeError> {
        let mut name = String::new();
        loop {
            let mut chars = rest.chars();
            let next = chars.next().ok_or_else(|| self.error("this quote is never closed"))?;
            rest = chars.as_str();
            match next {
                '"' if !rest.starts_with('"') => break,
                '"' => {
                    name.push('"');
                    rest = &rest[1..];
                }
                '\\' if escapes => {
                    let code = rest.get(..4).and_then(|hex| u32::from_str_radix(hex, 16).ok());
                    let escaped = code.and_then(char::from_u32);
                    name.push(escaped.ok_or_else(|| self.error("this name has a bad escape"))?);
                    rest = &rest[4..];
                }
                other => name.push(other),
            }
        }
        self.rest = rest;
        Ok(Identifier::quoted(name))
    }

    pub(super) fn expected(&mut self, what: &str) -> TypeError {
        let word = self.peek_word();
        let found = match self.rest.chars().next() {
            None => "the end".to_owned(),
            Some(_) if !word.is_empty() => Excerpt(word).to_string(),
            Some(_) if self.rest.starts_with("/*") => "a comment that is never closed".to_owned(),
            Some(symbol) => Excerpt(&self.rest[..symbol.len_utf8()]).to_string(),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    /// An error at the next token.
    pub(super) fn error(&self, message: impl Into<String>) -> TypeError {
        let mut next = *self;
        next.skip_blanks();
        let before = &self.source[..self.source.len() - next.rest.len()];
        TypeError::Syntax {
            message: message.into(),
            line: before.matches('\n').count() + 1,
            position: before.chars().rev().take_while(|&char| char != '\n').count() + 1,
        }
    }
}

//! Reads WKT into little-endian WKB.

use super::{Kind, MAX_GEOMETRY_NESTING, NOT_FLAT, TOO_DEEP};
use crate::error::Flaw;

const NOT_WKT: Flaw = Flaw::malformed("is not WKT such as POINT (1 2)");

/// Appends the WKB for `text`, which may start with `SRID=srid;`. The rules for lines and rings are left to `check`.
pub(crate) fn parse_wkt(text: &str, srid: u32, out: &mut Vec<u8>) -> Result<(), Flaw> {
    let mut parser = Parser { rest: text, out };
    if parser.take_word("SRID") {
        parser.expect('=')?;
        if parser.word().parse() != Ok(srid) {
            return Err(Flaw::malformed("has another SRID than the column"));
        }
        parser.expect(';')?;
    }
    parser.named_geometry(1)?;
    if parser.rest.trim().is_empty() { Ok(()) } else { Err(NOT_WKT) }
}

struct Parser<'a> {
    rest: &'a str,
    out: &'a mut Vec<u8>,
}

impl<'a> Parser<'a> {
    /// Takes a keyword or a number.
    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text
            .find(|char: char| matches!(char, '(' | ')' | ',' | '=' | ';') || char.is_whitespace());
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    fn take_word(&mut self, keyword: &str) -> bool {
        let before = self.rest;
        let found = self.word().eq_ignore_ascii_case(keyword);
        if !found {
            self.rest = before;
        }
        found
    }

    fn take(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<(), Flaw> {
        if self.take(symbol) { Ok(()) } else { Err(NOT_WKT) }
    }

    fn named_geometry(&mut self, depth: usize) -> Result<(), Flaw> {
        let word = self.word();
        let named = Kind::NAMED.into_iter().find(|(_, name)| word.eq_ignore_ascii_case(name));
        let (kind, _) = named.ok_or(NOT_WKT)?;
        if ["Z", "M", "ZM"].into_iter().any(|dimensions| self.take_word(dimensions)) {
            return Err(NOT_FLAT);
        }
        self.geometry(kind, depth, false)
    }

    fn geometry(&mut self, kind: Kind, depth: usize, is_member: bool) -> Result<(), Flaw> {
        if depth > MAX_GEOMETRY_NESTING {
            return Err(TOO_DEEP);
        }
        self.out.push(1);
        self.out.extend((kind as u32).to_le_bytes());
        match (kind, kind.member()) {
            (Kind::Point, _) => self.point(is_member),
            (Kind::LineString, _) => self.list(Self::coordinates),
            (Kind::Polygon, _) => self.list(|parser| parser.list(Self::coordinates)),
            (_, Some(member)) => self.list(|parser| parser.geometry(member, depth + 1, true)),
            (_, None) => self.list(|parser| parser.named_geometry(depth + 1)),
        }
    }

    /// The members of a `MULTIPOINT` may go without parentheses.
    fn point(&mut self, is_member: bool) -> Result<(), Flaw> {
        if self.take_word("EMPTY") {
            self.out.extend([f64::NAN.to_le_bytes(); 2].as_flattened());
            Ok(())
        } else if self.take('(') {
            self.coordinates()?;
            self.expect(')')
        } else if is_member {
            self.coordinates()
        } else {
            Err(NOT_WKT)
        }
    }

    fn coordinates(&mut self) -> Result<(), Flaw> {
        for _ in 0..2 {
            let value = self.word().parse().ok().filter(|value: &f64| value.is_finite());
            self.out.extend(value.ok_or(NOT_WKT)?.to_le_bytes());
        }
        match self.word() {
            "" => Ok(()),
            third if third.parse::<f64>().is_ok() => Err(NOT_FLAT),
            _ => Err(NOT_WKT),
        }
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Flaw>) -> Result<(), Flaw> {
        let count_at = self.out.len();
        self.out.extend([0; 4]);
        if self.take_word("EMPTY") {
            return Ok(());
        }
        self.expect('(')?;
        let mut count = 0_u32;
        while count == 0 || self.take(',') {
            item(self)?;
            count += 1;
        }
        self.out[count_at..][..4].copy_from_slice(&count.to_le_bytes());
        self.expect(')')
    }
}

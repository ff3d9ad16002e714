//! Walks WKB, to check it or to write it as WKT.

use super::{Kind, MAX_GEOMETRY_NESTING, NOT_FLAT, TOO_DEEP};
use crate::error::Flaw;
use crate::text::number::write_double;

pub(crate) fn check(wkb: &[u8]) -> Result<(), Flaw> {
    walk(wkb, &mut ())
}

pub(crate) fn write_wkt(wkb: &[u8], out: &mut String) -> Result<(), Flaw> {
    walk(wkb, out)
}

/// Receives the WKT of what is walked. `()` drops it, at no cost.
trait Sink {
    fn text(&mut self, _text: &str) {}
    fn coordinates(&mut self, _point: [f64; 2]) {}
}

impl Sink for () {}

impl Sink for String {
    fn text(&mut self, text: &str) {
        self.push_str(text);
    }

    fn coordinates(&mut self, point: [f64; 2]) {
        for (value, after) in point.into_iter().zip([" ", ""]) {
            write_double(value, '.', self);
            self.truncate(self.trim_suffix(".0").len());
            self.push_str(after);
        }
    }
}

fn walk(wkb: &[u8], sink: &mut impl Sink) -> Result<(), Flaw> {
    let mut walker = Walker { rest: wkb, big_endian: false, sink };
    walker.geometry(None, 1)?;
    if walker.rest.is_empty() { Ok(()) } else { Err(Flaw::malformed("has bytes after its WKB")) }
}

struct Walker<'a, S> {
    rest: &'a [u8],
    big_endian: bool,
    sink: &'a mut S,
}

impl<S: Sink> Walker<'_, S> {
    /// The next number's bytes, in little-endian order.
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let cut_short = Flaw::malformed("is WKB that ends too early");
        let (&(mut bytes), rest) = self.rest.split_first_chunk().ok_or(cut_short)?;
        self.rest = rest;
        if self.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn header(&mut self) -> Result<(Kind, &'static str), Flaw> {
        const EXTENDED_Z_OR_M: u32 = 0xC000_0000;
        const EXTENDED_SRID: u32 = 0x2000_0000;
        self.big_endian = match self.take()? {
            [0] => true,
            [1] => false,
            _ => return Err(Flaw::malformed("is not WKB: its byte order is neither 0 nor 1")),
        };
        match u32::from_le_bytes(self.take()?) {
            code @ 1..=7 => Ok(Kind::NAMED[code as usize - 1]),
            1001..=1007 | 2001..=2007 | 3001..=3007 => Err(NOT_FLAT),
            code if code & EXTENDED_Z_OR_M != 0 => Err(NOT_FLAT),
            code if code & EXTENDED_SRID != 0 => {
                Err(Flaw::malformed("is extended WKB with an SRID of its own, not plain WKB"))
            }
            _ => Err(Flaw::malformed("is none of the seven kinds of geometry")),
        }
    }

    fn geometry(&mut self, required: Option<Kind>, depth: usize) -> Result<(), Flaw> {
        if depth > MAX_GEOMETRY_NESTING {
            return Err(TOO_DEEP);
        }
        let (kind, name) = self.header()?;
        match required {
            None => [name, " "].into_iter().for_each(|text| self.sink.text(text)),
            Some(required) if required == kind => {}
            Some(_) => return Err(Flaw::malformed("has a member of the wrong kind")),
        }
        match kind {
            Kind::Point => self.lone_point(),
            Kind::LineString => match self.list(|walker| walker.vertex().map(drop))? {
                1 => Err(Flaw::malformed("has a line of only one point")),
                _ => Ok(()),
            },
            Kind::Polygon => self.list(Self::ring).map(drop),
            _ => self.list(|walker| walker.geometry(kind.member(), depth + 1)).map(drop),
        }
    }

    /// Walks a counted list. Every item takes bytes, so a false count ends with the input.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Flaw>) -> Result<u32, Flaw> {
        let count = u32::from_le_bytes(self.take()?);
        for index in 0..count {
            self.sink.text(if index == 0 { "(" } else { ", " });
            item(self)?;
        }
        self.sink.text(if count == 0 { "EMPTY" } else { ")" });
        Ok(count)
    }

    fn point(&mut self) -> Result<[f64; 2], Flaw> {
        Ok([self.take()?, self.take()?].map(f64::from_le_bytes))
    }

    fn accept(&mut self, point: [f64; 2]) -> Result<[f64; 2], Flaw> {
        if !point.iter().all(|value| value.is_finite()) {
            return Err(Flaw::malformed("has a coordinate that is not a finite number"));
        }
        self.sink.coordinates(point);
        Ok(point)
    }

    fn vertex(&mut self) -> Result<[f64; 2], Flaw> {
        self.point().and_then(|point| self.accept(point))
    }

    /// WKB spells the empty point as two NaNs.
    fn lone_point(&mut self) -> Result<(), Flaw> {
        let point = self.point()?;
        if point.iter().all(|value| value.is_nan()) {
            self.sink.text("EMPTY");
        } else {
            self.sink.text("(");
            self.accept(point)?;
            self.sink.text(")");
        }
        Ok(())
    }

    fn ring(&mut self) -> Result<(), Flaw> {
        let (mut first, mut last) = (None, None);
        let count = self.list(|walker| {
            last = Some(walker.vertex()?);
            first = first.or(last);
            Ok(())
        })?;
        match count {
            _ if first != last => Err(Flaw::malformed("has a ring that does not end at its start")),
            1..=3 => Err(Flaw::malformed("has a ring of fewer than four points")),
            _ => Ok(()),
        }
    }
}

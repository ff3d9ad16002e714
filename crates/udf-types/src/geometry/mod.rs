//! Two-dimensional geometry of the seven kinds, as WKB and as WKT.

mod wkb;
mod wkt;

pub(crate) use wkb::{check, write_wkt};
pub(crate) use wkt::parse_wkt;

use crate::ValueErrorKind;
use crate::error::Flaw;

/// How many geometries may lie within one another, the outermost included.
pub const MAX_GEOMETRY_NESTING: usize = 32;

const TOO_DEEP: Flaw = Flaw(ValueErrorKind::LimitExceeded, "nests more than 32 levels deep");
const NOT_FLAT: Flaw = Flaw::malformed("has Z or M coordinates, and GEOMETRY holds only X and Y");

/// The discriminants are WKB's type codes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Point = 1,
    LineString,
    Polygon,
    MultiPoint,
    MultiLineString,
    MultiPolygon,
    Collection,
}

impl Kind {
    const NAMED: [(Self, &str); 7] = [
        (Self::Point, "POINT"),
        (Self::LineString, "LINESTRING"),
        (Self::Polygon, "POLYGON"),
        (Self::MultiPoint, "MULTIPOINT"),
        (Self::MultiLineString, "MULTILINESTRING"),
        (Self::MultiPolygon, "MULTIPOLYGON"),
        (Self::Collection, "GEOMETRYCOLLECTION"),
    ];

    /// The kind of every member, where that is fixed. WKT does not name such members.
    fn member(self) -> Option<Self> {
        match self {
            Self::MultiPoint => Some(Self::Point),
            Self::MultiLineString => Some(Self::LineString),
            Self::MultiPolygon => Some(Self::Polygon),
            _ => None,
        }
    }
}

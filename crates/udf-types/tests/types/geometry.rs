use arrow_array::BinaryArray;
use arrow_array::cast::AsArray;
use udf_types::ValueErrorKind::*;
use udf_types::{MAX_GEOMETRY_NESTING, TextFormat};

use crate::support::*;

fn wkb_of(wkt: &str) -> Vec<u8> {
    let converted = column("GEOMETRY").convert(&texts(&[wkt]), &TextFormat::default()).unwrap();
    converted.as_binary::<i32>().value(0).to_vec()
}

fn binary(wkb: &[u8]) -> BinaryArray {
    BinaryArray::from(vec![wkb])
}

#[test]
fn the_seven_kinds_survive_as_wkt() {
    for wkt in [
        "POINT (0.1 -2e300)",
        "POINT EMPTY",
        "LINESTRING (0 0, 1 1)",
        "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1))",
        "MULTIPOINT ((1 2), EMPTY)",
        "MULTILINESTRING ((0 0, 1 1), EMPTY)",
        "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)))",
        "GEOMETRYCOLLECTION (POINT (1 2), GEOMETRYCOLLECTION EMPTY)",
    ] {
        assert_eq!(shown("GEOMETRY", binary(&wkb_of(wkt))), wkt);
    }
    let spellings = ["multipoint(1 2,3 4)", "SRID=4326;MultiPoint ( ( 1.0  2 ) ,\n(+3 4e0) )"];
    reads(&TextFormat::default(), "GEOMETRY(4326)", "MULTIPOINT ((1 2), (3 4))", &spellings);
}

#[test]
fn wkb_has_the_standard_layout_in_both_byte_orders() {
    let little = b"\x01\x01\0\0\0\0\0\0\0\0\0\xf0\x3f\0\0\0\0\0\0\0\x40";
    let big = b"\0\0\0\0\x01\x3f\xf0\0\0\0\0\0\0\x40\0\0\0\0\0\0\0";
    assert_eq!(wkb_of("POINT (1 2)"), little);
    let mixed = [&b"\0\0\0\0\x04\0\0\0\x02"[..], little, big].concat();
    assert_eq!(shown("GEOMETRY", binary(&mixed)), "MULTIPOINT ((1 2), (1 2))");
}

#[test]
fn bad_wkt_names_the_cause() {
    for (wkt, cause) in [
        ("POINT (1)", "is not WKT"),
        ("POINT 1 2", "is not WKT"),
        ("POINT (NaN NaN)", "is not WKT"),
        ("POINT (1 2) x", "is not WKT"),
        ("CIRCLE (1 2)", "is not WKT"),
        ("POINT Z (1 2 3)", "Z or M"),
        ("POINT (1 2 3)", "Z or M"),
        ("SRID=3857;POINT (1 2)", "another SRID"),
        ("LINESTRING (1 2)", "only one point"),
        ("POLYGON ((0 0, 1 0, 1 1, 0 1))", "does not end at its start"),
        ("POLYGON ((0 0, 1 0, 0 0))", "fewer than four"),
    ] {
        let error = refusal("GEOMETRY", texts(&[wkt]));
        assert!(error.reason().contains(cause) && error.reason().contains(wkt), "{error}");
    }
}

#[test]
fn bad_wkb_names_the_cause() {
    let wkb = wkb_of("MULTIPOINT (1 2)");
    for (at, patch, cause) in [
        (0, &[2][..], "byte order"),
        (1, &[8], "none of the seven"),
        (1, &1004_u32.to_le_bytes(), "Z or M"),
        (4, &[0x20], "extended WKB"),
        (1, &[5], "wrong kind"),
        (5, &[0], "bytes after"),
        (5, &[0xff; 4], "ends too early"),
        (14, &f64::INFINITY.to_le_bytes(), "not a finite number"),
    ] {
        let mut wkb = wkb.clone();
        wkb[at..][..patch.len()].copy_from_slice(patch);
        let error = refusal("GEOMETRY", binary(&wkb));
        assert!(error.reason().contains(cause), "{error}");
    }
    for length in 0..wkb.len() {
        assert_eq!(refusal("GEOMETRY", binary(&wkb[..length])).kind(), Malformed);
    }
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |levels: usize| {
        let (open, close) = ("GEOMETRYCOLLECTION (".repeat(levels - 1), ")".repeat(levels - 1));
        format!("{open}POINT (1 2){close}")
    };
    let deepest = wkb_of(&nested(MAX_GEOMETRY_NESTING));
    for more in [1, 100_000] {
        let wkb = [deepest[..9].repeat(more), deepest.clone()].concat();
        let wkt = nested(MAX_GEOMETRY_NESTING + more);
        for error in [refusal("GEOMETRY", binary(&wkb)), refusal("GEOMETRY", texts(&[&wkt]))] {
            assert_eq!(error.kind(), LimitExceeded);
            assert!(error.reason().contains(&format!("more than {MAX_GEOMETRY_NESTING} levels")));
        }
    }
}

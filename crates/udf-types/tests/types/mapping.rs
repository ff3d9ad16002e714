use std::collections::HashMap;

use arrow_schema::DataType::*;
use arrow_schema::{Field, IntervalUnit, TimeUnit};
use udf_types::{SqlType, TypeError, schema_of};

use crate::support::{DECLARATIONS, column};

fn geometry_field(metadata: &str) -> Field {
    Field::new("c", Binary, true).with_metadata(HashMap::from([
        ("ARROW:extension:name".to_owned(), "geoarrow.wkb".to_owned()),
        ("ARROW:extension:metadata".to_owned(), metadata.to_owned()),
    ]))
}

#[test]
fn each_type_maps_to_the_smallest_arrow_type() {
    for (declaration, expected) in [
        ("BOOLEAN", Boolean),
        ("DOUBLE", Float64),
        ("DECIMAL(9,9)", Decimal32(9, 9)),
        ("DECIMAL(10,0)", Decimal64(10, 0)),
        ("DECIMAL(18,2)", Decimal64(18, 2)),
        ("DECIMAL(19,0)", Decimal128(19, 0)),
        ("CHAR(2)", Utf8),
        ("VARCHAR(2) ASCII", Utf8),
        ("DATE", Date32),
        ("TIMESTAMP(0)", Timestamp(TimeUnit::Second, None)),
        ("TIMESTAMP(1)", Timestamp(TimeUnit::Millisecond, None)),
        ("TIMESTAMP(3)", Timestamp(TimeUnit::Millisecond, None)),
        ("TIMESTAMP(4)", Timestamp(TimeUnit::Microsecond, None)),
        ("TIMESTAMP(7)", Timestamp(TimeUnit::Nanosecond, None)),
        ("TIMESTAMP(6) WITH LOCAL TIME ZONE", Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        ("INTERVAL YEAR(8) TO MONTH", Int32),
        ("INTERVAL YEAR(9) TO MONTH", Int64),
        ("INTERVAL DAY TO SECOND", Interval(IntervalUnit::MonthDayNano)),
        ("HASHTYPE(256 BIT)", FixedSizeBinary(32)),
        ("GEOMETRY", Binary),
    ] {
        assert_eq!(*schema_of(&[column(declaration)]).field(0).data_type(), expected);
    }
}

#[test]
fn extensions_mark_geometry_and_months() {
    assert_eq!(column("GEOMETRY").field(), geometry_field("{}"));
    let with_srid = geometry_field(r#"{"crs":"4326","crs_type":"srid"}"#);
    assert_eq!(column("GEOMETRY(4326)").field(), with_srid);
    let months = column("INTERVAL YEAR TO MONTH").field();
    assert_eq!(months.extension_type_name(), Some("exasol.interval.year_month"));
    assert_eq!(months.extension_type_metadata(), Some(r#"{"layout":"signed_total_months"}"#));
}

#[test]
fn a_column_accepts_its_own_field_under_any_name() {
    for column in DECLARATIONS.iter().map(|declaration| column(declaration)) {
        column.check_field(&column.field().with_name("other").with_nullable(false)).unwrap();
        let inferred = SqlType::for_field(&column.field()).unwrap();
        assert_eq!(inferred.data_type(), column.sql_type.data_type());
    }
}

#[test]
fn a_column_refuses_another_type_extension_or_srid() {
    for (declaration, field, cause) in [
        ("DECIMAL(12,2)", column("DECIMAL(12,3)").field(), "Decimal64(12, 3)"),
        ("TIMESTAMP", column("TIMESTAMP WITH LOCAL TIME ZONE").field(), "UTC"),
        ("INTERVAL YEAR TO MONTH", Field::new("c", Int32, true), "exasol.interval.year_month"),
        ("GEOMETRY(4326)", column("GEOMETRY(3857)").field(), "SRID 4326, but has 3857"),
    ] {
        let error = column(declaration).check_field(&field).unwrap_err();
        assert!(
            matches!(&error, TypeError::Mismatch(message) if message.contains(cause)),
            "{error}"
        );
    }
}

#[test]
fn fields_get_the_narrowest_type_that_loses_nothing() {
    for (data_type, expected) in [
        (Int8, "DECIMAL(3,0)"),
        (UInt16, "DECIMAL(5,0)"),
        (Int32, "DECIMAL(10,0)"),
        (Int64, "DECIMAL(19,0)"),
        (UInt64, "DECIMAL(20,0)"),
        (Float16, "DOUBLE PRECISION"),
        (Decimal128(10, 2), "DECIMAL(10,2)"),
        (Decimal128(4, -3), "DECIMAL(7,0)"),
        (Decimal256(76, 10), "DECIMAL(36,10)"),
        (Dictionary(Box::new(Int8), Box::new(Utf8View)), "VARCHAR(2000000)"),
        (Date64, "DATE"),
        (Timestamp(TimeUnit::Nanosecond, Some("".into())), "TIMESTAMP(9)"),
        (Timestamp(TimeUnit::Second, Some("+01:00".into())), "TIMESTAMP(0) WITH LOCAL TIME ZONE"),
        (Duration(TimeUnit::Microsecond), "INTERVAL DAY(9) TO SECOND(6)"),
        (Interval(IntervalUnit::YearMonth), "INTERVAL YEAR(9) TO MONTH"),
        (FixedSizeBinary(20), "HASHTYPE(20 BYTE)"),
    ] {
        let inferred = SqlType::for_field(&Field::new("c", data_type, true)).unwrap();
        assert_eq!(inferred.to_string(), expected);
    }
}

#[test]
fn a_field_that_no_type_holds_is_refused_by_name() {
    let list = Field::new_list("tags", Field::new("\u{1b}", Utf8, true), true);
    for field in [list, Field::new("tags", FixedSizeBinary(1025), true)] {
        let message = SqlType::for_field(&field).unwrap_err().to_string();
        assert!(message.starts_with("column \"tags\"") && !message.contains('\u{1b}'), "{message}");
    }
}

#[test]
fn a_reference_system_is_kept_or_refused() {
    for (metadata, srid) in [
        ("", Some(0)),
        (r#"{"crs":"EPSG:3857"}"#, Some(3857)),
        (r#"{"crs":{"id":{"authority":"EPSG","code":25832}}}"#, Some(25832)),
        (r#"{"crs":"OGC:CRS84"}"#, Some(4326)),
        (r#"{"crs":"ESRI:54009"}"#, None),
        (r#"{"edges":"spherical"}"#, None),
        ("[", None),
    ] {
        let inferred = SqlType::for_field(&geometry_field(metadata)).ok();
        assert_eq!(inferred, srid.map(|srid| SqlType::Geometry { srid }), "{metadata}");
    }
    let padded = format!("{{}}{}", " ".repeat(256 << 10));
    let error = SqlType::for_field(&geometry_field(&padded)).unwrap_err().to_string();
    assert!(error.contains("has more than 262144 bytes"), "{error}");
}

//! A bad schema is an error inside a good frame.

use std::assert_matches;

use arrow_schema::DataType::*;
use arrow_schema::{Field, Schema, TimeUnit, UnionFields, UnionMode};
use udf_wire::{DataSchema, Error};

use crate::fb;
use crate::link::assert_fails;
use crate::peer::{self, Builder, Type, bare, int};
use crate::samples::{field, required};

/// A schema of one column of this type, with `children` text fields inside it.
fn column(
    children: usize,
    data_type: impl FnOnce(&mut Builder) -> Type,
) -> Result<DataSchema, Error> {
    peer::schema_in(&peer::schema_frame(false, |builder| {
        let children = vec![peer::bare_field(builder, fb::Type::Utf8, &[]); children];
        let data_type = data_type(builder);
        vec![peer::field(builder, data_type, &children)]
    }))
}

macro_rules! table {
    ($name:ident, $args:expr) => {
        |builder| (fb::Type::$name, fb::$name::create(builder, &$args).as_union_value())
    };
}

#[test]
fn bad_parameters_are_refused() {
    let decimal = |precision, scale, bit_width| {
        column(0, table!(Decimal, fb::DecimalArgs { precision, scale, bit_width }))
    };
    let time = |unit, bit_width| column(0, table!(Time, fb::TimeArgs { unit, bit_width }));
    assert_fails(column(0, |b| bare(b, fb::Type(99))), r#"column "f": unknown type 99"#);
    assert_fails(column(0, |b| int(b, 7, true)), "for the type Int");
    assert_fails(decimal(39, 0, 128), "cannot have precision 39");
    assert_fails(decimal(0, 0, 128), "cannot have precision 0");
    assert_fails(decimal(256 + 10, 0, 128), "for the type Decimal");
    assert_fails(decimal(10, 256, 128), "for the type Decimal");
    assert_fails(decimal(5, 0, 16), "for the type Decimal");
    assert_fails(time(fb::TimeUnit::Nanosecond, 32), "does not go with its width");
    assert_fails(time(fb::TimeUnit(4), 64), "for the type Time");
    assert_fails(column(0, table!(Date, fb::DateArgs { unit: fb::DateUnit(2) })), "type Date");
    assert_fails(
        column(0, table!(FixedSizeBinary, fb::FixedSizeBinaryArgs { byte_width: -1 })),
        "negative",
    );
    assert_fails(
        column(1, table!(FixedSizeList, fb::FixedSizeListArgs { list_size: -1 })),
        "negative",
    );
}

#[test]
fn the_wrong_children_are_refused() {
    for (tag, children, cause) in [
        (fb::Type::List, 0, "for the type List"),
        (fb::Type::List, 2, "for the type List"),
        (fb::Type::Utf8, 1, "for the type Utf8"),
        (fb::Type::Map, 1, "a map's entries"),
        (fb::Type::RunEndEncoded, 1, "for the type RunEndEncoded"),
        (fb::Type::RunEndEncoded, 2, "run ends must be signed integers"),
        (fb::Type::Union, 0, "a union needs members"),
        (fb::Type::Union, 129, "for the type Union"),
    ] {
        assert_fails(column(children, |builder| bare(builder, tag)), cause);
    }
}

#[test]
fn a_unions_type_ids_are_checked_or_implied() {
    let union = |ids: &[i32]| {
        column(2, |builder| {
            let args =
                fb::UnionArgs { type_ids: Some(builder.create_vector(ids)), ..Default::default() };
            (fb::Type::Union, fb::Union::create(builder, &args).as_union_value())
        })
    };
    for bad in [&[1, 1][..], &[0, -1], &[0, 128], &[0], &[0, 1, 2]] {
        assert_matches!(union(bad), Err(Error::InvalidSchema(_)), "{bad:?}");
    }
    assert_eq!(column(2, |b| bare(b, fb::Type::Union)).unwrap(), union(&[0, 1]).unwrap());
}

#[test]
fn announced_ids_must_be_there_and_unsigned() {
    let missing = peer::schema_frame(true, |_| Vec::new());
    assert_fails(peer::schema_in(&missing), r#"column "group_id": it is announced but missing"#);
    let signed = peer::schema_frame(true, |builder| {
        let data_type = int(builder, 64, true);
        vec![peer::field(builder, data_type, &[])]
    });
    assert_fails(peer::schema_in(&signed), "ids must be UInt64");
}

#[test]
fn an_unreadable_schema_leaves_the_frame_readable() {
    let mut frame = peer::schema_frame(false, |b| vec![peer::bare_field(b, fb::Type::Utf8, &[])]);
    let name = frame.iter().rposition(|&byte| byte == b'f').unwrap();
    frame[name] = 0xff;
    assert_matches!(peer::schema_in(&frame), Err(Error::InvalidSchema(_)));
}

#[test]
fn a_sender_is_held_to_the_same_rules() {
    for data_type in [
        FixedSizeBinary(-1),
        List(field("item", Time64(TimeUnit::Second))),
        Dictionary(Box::new(Int8), Box::new(Decimal32(10, 0))),
        Union(UnionFields::empty(), UnionMode::Dense),
        Map(required("entries", Struct([field("k", Utf8), field("v", Utf8)].into())), false),
    ] {
        let schema = DataSchema::new(Schema::new([field("c", data_type)]).into());
        assert_fails(schema, r#"invalid schema: column "c""#);
    }
}

#[test]
fn an_error_quotes_a_name_briefly_and_as_text() {
    let column = Field::new("\x1b[2J\né".repeat(10_000), FixedSizeBinary(-1), true);
    let shown = DataSchema::new(Schema::new(vec![column]).into()).unwrap_err().to_string();
    assert!(shown.len() < 500 && !shown.contains(char::is_control), "{shown}");
}

//! Pushed filters: both encodings, their evaluation, and pruning by statistics.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{
    Array, ArrayRef, Float64Array, Int8Array, Int64Array, IntervalYearMonthArray, ListArray,
    RecordBatch,
};
use arrow_array::{StringArray, StructArray, TimestampMicrosecondArray, TimestampNanosecondArray};
use arrow_schema::{DataType, Field};
use serde_json::{Value as Json, json};
use udf_vgi::Result;
use udf_vgi::filter::Filter;
use udf_vgi::table::ColumnStatistics;

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn integers(values: &[Option<i64>]) -> ArrayRef {
    array(Int64Array::from(values.to_vec()))
}

fn integer(value: i64) -> ArrayRef {
    integers(&[Some(value)])
}

fn double(value: f64) -> ArrayRef {
    array(Float64Array::from(vec![value]))
}

fn list(values: &[Option<i64>]) -> ArrayRef {
    array(ListArray::from_iter_primitive::<Int64Type, _, _>([Some(values.to_vec())]))
}

fn rows(x: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("x", x, true)]).unwrap()
}

/// Each literal is there under both encodings' names, and as a type.
fn pushed(spec: &Json, literals: &[ArrayRef]) -> RecordBatch {
    let named = literals.iter().enumerate().flat_map(|(at, literal)| {
        ["_val_", "value_", "type_"].map(|prefix| (format!("{prefix}{at}"), literal.clone()))
    });
    let spec = ("filter_spec".to_owned(), array(StringArray::from(vec![spec.to_string()])));
    RecordBatch::try_from_iter([spec].into_iter().chain(named)).unwrap()
}

fn snapshot(mode: &str, expressions: &[Json]) -> Json {
    let predicates: Vec<_> =
        expressions.iter().map(|it| json!({"mode": mode, "expression": it})).collect();
    json!({"kind": "snapshot", "semantics": "vgi.duckdb.standard.v1", "predicates": predicates})
}

fn x() -> Json {
    json!({"node": "column_ref", "column_index": 0, "column_name": "x"})
}

fn compared(left: Json, op: &str, literal: usize) -> Json {
    json!({"node": "comparison", "op": op, "left": left, "right": {"node": "literal", "value_ref": literal}})
}

fn member(negated: bool) -> Json {
    json!({"node": "in", "expression": x(), "set": {"kind": "literal", "value_ref": 0}, "negated": negated})
}

fn decode(spec: &Json, literals: &[ArrayRef], rows: &RecordBatch) -> Result<Filter> {
    Filter::decode(&pushed(spec, literals), &[], rows.schema_ref())
}

fn positions(filter: &Filter, rows: &RecordBatch) -> Result<Vec<usize>> {
    Ok(filter.matches(rows)?.values().set_indices().collect())
}

fn matching(expression: Json, literals: &[ArrayRef], x: ArrayRef) -> Result<Vec<usize>> {
    let rows = rows(x);
    positions(&decode(&snapshot("required", &[expression]), literals, &rows)?, &rows)
}

#[test]
fn both_encodings_mean_the_same() -> Result<()> {
    let rows = rows(integers(&[Some(1), Some(2), Some(3), None]));
    let constant = |op| json!({"column_name": "x", "type": "constant", "op": op, "value_ref": 0});
    let cases = [
        (constant("ne"), compared(x(), "ne", 0), integer(2), vec![0, 2]),
        (
            json!({"column_name": "x", "type": "or", "children": [constant("lt"), {"type": "is_null"}]}),
            json!({"node": "or", "children": [compared(x(), "lt", 0), {"node": "is_null", "expression": x(), "negated": false}]}),
            integer(2),
            vec![0, 3],
        ),
        (
            json!({"column_name": "x", "type": "in", "value_ref": 0}),
            member(false),
            list(&[Some(3), None, Some(1)]),
            vec![0, 2],
        ),
    ];
    for (first, second, literal, expected) in cases {
        for spec in [json!([first]), snapshot("required", &[second])] {
            assert_eq!(
                positions(&decode(&spec, std::slice::from_ref(&literal), &rows)?, &rows)?,
                expected,
                "{spec}"
            );
        }
    }
    Ok(())
}

#[test]
fn join_keys_are_advice() -> Result<()> {
    let table = rows(integers(&[Some(1), Some(2)]));
    let filters =
        pushed(&json!([{"column_name": "x", "type": "join_keys", "keys_column": "x"}]), &[]);
    assert_eq!(
        positions(&Filter::decode(&filters, &[rows(integer(2))], table.schema_ref())?, &table)?,
        [1]
    );
    assert_eq!(positions(&Filter::decode(&filters, &[], table.schema_ref())?, &table)?, [0, 1]);
    Ok(())
}

#[test]
fn null_is_unknown() -> Result<()> {
    let values = || integers(&[Some(1), Some(2), None]);
    let not = |expression| json!({"node": "not", "expression": expression});
    assert_eq!(matching(not(compared(x(), "eq", 0)), &[integer(1)], values())?, [1]);
    assert_eq!(matching(compared(x(), "distinct_from", 0), &[integer(1)], values())?, [1, 2]);
    assert_eq!(matching(member(true), &[list(&[Some(1)])], values())?, [1]);
    assert_eq!(matching(member(true), &[list(&[Some(1), None])], values())?, [0; 0]);
    let false_and_unknown =
        json!({"node": "and", "children": [compared(x(), "eq", 0), compared(x(), "eq", 1)]});
    assert_eq!(matching(not(false_and_unknown), &[integer(1), integers(&[None])], values())?, [1]);
    Ok(())
}

#[test]
fn a_path_of_fields_is_refused_before_the_conditions_on_it_are_read() {
    let unread = json!({"type": "no such filter"});
    let path =
        json!({"column_name": "x", "type": "struct", "child_index": 0, "child_filter": unread});
    let error = decode(&json!([path]), &[], &rows(integer(1))).unwrap_err();
    assert!(error.to_string().contains("Int64 has no field 0"), "{error}");
}

#[test]
fn a_field_of_a_null_struct_is_null() -> Result<()> {
    let fields = vec![Field::new("a", DataType::Int64, true)].into();
    let records = StructArray::new(
        fields,
        vec![integers(&[Some(1), Some(1)])],
        Some(vec![true, false].into()),
    );
    let field = json!({"node": "field_ref", "expression": x(), "field_index": 0});
    assert_eq!(matching(compared(field, "eq", 0), &[integer(1)], array(records))?, [0]);
    Ok(())
}

#[test]
fn there_is_one_nan_and_one_zero() -> Result<()> {
    let values = || array(Float64Array::from(vec![-0.0, 0.0, f64::INFINITY, f64::NAN, -f64::NAN]));
    assert_eq!(matching(compared(x(), "eq", 0), &[double(0.0)], values())?, [0, 1]);
    assert_eq!(matching(compared(x(), "eq", 0), &[double(f64::NAN)], values())?, [3, 4]);
    assert_eq!(matching(compared(x(), "gt", 0), &[double(f64::INFINITY)], values())?, [3, 4]);
    Ok(())
}

#[test]
fn instants_compare_in_microseconds_in_any_zone() -> Result<()> {
    let values =
        TimestampNanosecondArray::from(vec![-1000, -999, 999, 1000]).with_timezone("Asia/Tokyo");
    let literal = TimestampMicrosecondArray::from(vec![0]);
    let in_utc = array(literal.clone().with_timezone("Etc/UTC"));
    assert_eq!(matching(compared(x(), "eq", 0), &[in_utc], array(values.clone()))?, [1, 2]);
    assert!(matching(compared(x(), "eq", 0), &[array(literal)], array(values)).is_err());
    Ok(())
}

#[test]
fn a_literal_is_never_rounded_to_the_column() -> Result<()> {
    let values = || array(Int8Array::from(vec![1, 2]));
    assert_eq!(matching(compared(x(), "ge", 0), &[double(1.5)], values())?, [1]);
    assert_eq!(matching(compared(x(), "lt", 0), &[integer(257)], values())?, [0, 1]);
    Ok(())
}

#[test]
fn a_cast_rounds_to_even_and_fails_only_on_open_rows() -> Result<()> {
    let values = || array(Float64Array::from(vec![1.5, 2.5, 2.6, 1e9]));
    let literals = [array(Int8Array::from(vec![2])), double(100.0)];
    let is_two = compared(json!({"node": "cast", "expression": x(), "type_ref": 0}), "eq", 0);
    let guarded = json!({"node": "and", "children": [is_two, compared(x(), "lt", 1)]});
    assert_eq!(matching(guarded, &literals, values())?, [0, 1]);
    assert!(matching(is_two, &literals, values()).is_err());
    Ok(())
}

#[test]
fn what_cannot_be_exact_is_refused_unless_it_is_advice() -> Result<()> {
    let months = array(IntervalYearMonthArray::from(vec![1]));
    let text = array(StringArray::from(vec!["1"]));
    let cases = [
        (compared(x(), "like", 0), integer(1), integer(1)),
        (compared(x(), "eq", 1), integer(1), integer(1)),
        (compared(x(), "eq", 0), text.clone(), integer(1)),
        (compared(x(), "eq", 0), months.clone(), months),
        (
            compared(json!({"node": "cast", "expression": x(), "type_ref": 0}), "eq", 0),
            integer(1),
            text.clone(),
        ),
        (json!({"node": "call", "function": "ilike", "arguments": [x(), x()]}), integer(1), text),
        (json!({"node": "column_ref", "column_name": "y"}), integer(1), integer(1)),
        (x(), integer(1), integer(1)),
    ];
    for (expression, literal, column) in cases {
        let (expressions, literals, rows) = ([expression], [literal], rows(column));
        let refusal = decode(&snapshot("required", &expressions), &literals, &rows).unwrap_err();
        assert!(refusal.to_string().contains("cannot be applied exactly"), "{refusal}");
        assert_eq!(
            decode(&snapshot("advisory", &expressions), &literals, &rows)?.conditions().count(),
            0
        );
    }
    Ok(())
}

#[test]
fn other_semantics_and_oversized_filters_are_refused() {
    let deep = (0..200).fold(x(), |inner, _| json!({"node": "not", "expression": inner}));
    let cases = [
        (
            json!({"kind": "snapshot", "semantics": "nocase", "predicates": []}),
            "with the semantics",
        ),
        (snapshot("required", &[deep]), "recursion limit"),
        (json!(["x".repeat(1 << 20)]), "exceed the limit"),
    ];
    for (spec, cause) in cases {
        let refusal = decode(&spec, &[], &rows(integer(1))).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn statistics_rule_out_only_blocks_without_a_match() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut ruled_out = 0;
    for _ in 0..2000 {
        let mut cells = |count| -> Vec<_> {
            (0..count).map(|_| Some(random.i64(-1..6)).filter(|&it| it >= 0)).collect()
        };
        let (block, members, literal) = (cells(2), cells(2), cells(1));
        let mut leaf = || match random.choice([
            "eq",
            "ne",
            "lt",
            "le",
            "gt",
            "ge",
            "distinct_from",
            "not_distinct_from",
            "in",
            "null",
        ]) {
            Some("in") => member(random.bool()),
            Some("null") => json!({"node": "is_null", "expression": x(), "negated": random.bool()}),
            op => compared(x(), op.unwrap(), 1),
        };
        let expression =
            json!({"children": [leaf(), leaf()], "node": random.choice(["and", "or"])});
        let table = rows(integers(&block));
        let filter = decode(
            &snapshot("required", &[expression]),
            &[list(&members), integers(&literal)],
            &table,
        )?;
        let values = || block.iter().flatten().copied();
        let statistics = ColumnStatistics {
            range: values().min().map(integer).zip(values().max().map(integer)),
            may_have_nulls: block.contains(&None),
            may_have_values: values().count() > 0,
            ..ColumnStatistics::unknown("x")
        };
        if !filter.may_match(&[statistics]) {
            assert_eq!(positions(&filter, &table)?, [0; 0], "{filter:?} on {block:?}");
            ruled_out += 1;
        }
    }
    assert!(ruled_out > 400, "{ruled_out}");
    Ok(())
}

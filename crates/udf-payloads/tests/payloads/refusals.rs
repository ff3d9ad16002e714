use serde_json::{Value, json};
use udf_payloads::*;

use crate::{call_metadata_with, date_column, parse};

fn with_second_column(property: &str, value: Value) -> Result<ColumnMetadata, String> {
    let mut column = date_column();
    column[property] = value;
    parse(&json!({ "input_columns": [date_column(), column], "output_columns": [] }))
}

#[test]
fn a_wrong_value_is_named_by_its_path() {
    let start = "invalid column_metadata: property `input_columns[1]";
    assert_eq!(
        with_second_column("scale", json!(-1)),
        Err(format!("{start}.scale`: expected u32"))
    );
    assert_eq!(
        with_second_column("size_unit", json!("WORD")),
        Err(format!("{start}.size_unit`: expected `BYTE` or `BIT`"))
    );
    for wrong in [json!(5), json!(null), json!([]), json!({ "DATE": null })] {
        assert_eq!(
            with_second_column("type", wrong),
            Err(format!("{start}.type`: expected a string"))
        );
    }
}

#[test]
fn a_missing_or_repeated_property_is_named() {
    let error = ColumnMetadata::from_text(r#"{"input_columns": [{"name": "A", "type": "DATE"}]}"#)
        .unwrap_err();
    assert_eq!(error.property(), Some("input_columns[0]"));
    assert!(error.to_string().ends_with("missing property `type_name`"), "{error}");
    let error = Query::from_text(r#"{"sql": "a", "sql": "b"}"#).unwrap_err();
    assert_eq!(error.to_string(), "invalid query: duplicate property `sql`");
}

#[test]
fn a_u64_is_digits_alone() {
    for wrong in [
        json!(7),
        json!(""),
        json!("+7"),
        json!("-7"),
        json!(" 7"),
        json!("7.0"),
        json!("18446744073709551616"),
    ] {
        assert_eq!(
            parse::<CallMetadata>(&call_metadata_with("vm_id", wrong)).unwrap_err(),
            "invalid call_metadata: property `vm_id`: expected a string of digits that fits 64 bits"
        );
    }
}

#[test]
fn call_metadata_holds_no_columns() {
    for (name, value) in [("input_columns", json!([])), ("output_columns", json!(null))] {
        let error = parse::<CallMetadata>(&call_metadata_with(name, value)).unwrap_err();
        assert_eq!(error, format!("invalid call_metadata: forbidden property `{name}`"));
    }
}

#[test]
fn errors_quote_no_value() {
    for secret in [json!(31337), json!("a, expected 31337 at line 31337"), json!(["31337"])] {
        let connection = json!({ "kind": "", "address": "", "user": "", "password": [secret] });
        for wrong in [connection, secret.clone()] {
            let import = json!({ "is_subselect": true, "connection_information": wrong });
            let error = parse::<ImportSpecification>(&import).unwrap_err();
            assert!(
                error.contains("`connection_information") && !error.contains("31337"),
                "{error}"
            );
        }
        assert!(!with_second_column("type", secret).unwrap_err().contains("31337"));
    }
}

#[test]
fn text_that_is_not_one_json_object_is_refused() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(10_000), "]".repeat(10_000));
    for text in ["", "{", "{} {}", &deep] {
        let error = ScriptArguments::from_text(text).unwrap_err().to_string();
        assert!(error.starts_with("invalid script_arguments: not JSON: "), "{error}");
    }
    assert_eq!(
        parse::<Query>(&json!(["SELECT 1"])),
        Err("invalid query: expected an object".into())
    );
}

#[test]
fn too_many_values_are_refused_but_a_long_string_is_not() {
    let zeros = |count| format!(r#"{{"a":[{}0]}}"#, "0,".repeat(count - 1));
    assert!(ScriptArguments::from_text(&zeros(MAX_JSON_VALUES - 1)).is_ok());
    assert!(ScriptArguments::from_text(&zeros(MAX_JSON_VALUES)).unwrap_err().is_limit());
    let query = Query::new(format!("\"{}", ",".repeat(2 * MAX_JSON_VALUES)));
    assert!(Query::from_text(&query.to_text()) == Ok(query));
}

#[test]
fn the_feature_validate_adds_the_rules_that_types_cannot_hold() {
    let error = with_second_column("fractional_second_precision", json!(10)).err();
    let expected = "invalid column_metadata: property `input_columns[1].fractional_second_precision`: \
                    value is greater than the maximum of 9";
    assert_eq!(error.as_deref(), cfg!(feature = "validate").then_some(expected));
}

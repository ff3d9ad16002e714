use serde_json::{Value, json};
use udf_payloads::*;

use crate::{call_metadata_with, date_column, parse, written};

fn examples_survive<T: PayloadBody>(name: &str) {
    let path = format!("{}/../../json_schema/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
    let schema: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let examples = schema["examples"].as_array().unwrap();
    assert!(!examples.is_empty(), "{name}");
    for example in examples {
        assert_eq!(&written(&parse::<T>(example).unwrap()), example, "{name}");
    }
}

#[test]
fn the_examples_come_back_equal() {
    examples_survive::<CallMetadata>("call_metadata");
    examples_survive::<Column>("column");
    examples_survive::<ColumnMetadata>("column_metadata");
    examples_survive::<ConnectionInformation>("connection_information");
    examples_survive::<ExportSpecification>("export_specification");
    examples_survive::<ImportSpecification>("import_specification");
    examples_survive::<ScriptArguments>("script_arguments");
    examples_survive::<ScriptList>("script_list");
}

#[test]
fn a_u64_is_a_number_here_and_a_string_in_json() {
    let json = call_metadata_with("session_id", json!("18446744073709551615"));
    let metadata = CallMetadata { session_id: u64::MAX, ..Default::default() };
    assert_eq!(written(&metadata), json);
    assert_eq!(parse(&json), Ok(metadata));
}

#[test]
fn unknown_properties_survive_at_every_depth() {
    let mut column = date_column();
    column["large_value"] = json!(true);
    let json = json!({ "input_columns": [column], "output_columns": [], "next": { "a": [null, u64::MAX, -1, 0.1] } });
    let metadata: ColumnMetadata = parse(&json).unwrap();
    assert_eq!(metadata.input_columns[0].extra["large_value"], true);
    assert_eq!(written(&metadata), json);
}

#[test]
fn unknown_fractions_keep_their_last_digit() {
    let text = r#"{"ratio":0.21291890726713458}"#;
    assert_eq!(ScriptArguments::from_text(text).unwrap().to_text(), text);
}

#[test]
fn no_columns_differ_from_dynamic_columns() {
    let script = ScriptDescription::new("now", "", IterType::ExactlyOnce, IterType::Multiple)
        .with_input_columns(vec![]);
    let list = ScriptList::from_text(&ScriptList::new(vec![script]).to_text()).unwrap();
    assert_eq!(
        (&list.scripts[0].input_columns, &list.scripts[0].output_columns),
        (&Some(vec![]), &None)
    );
}

#[test]
fn a_bound_parameter_is_null_unless_it_has_a_value() {
    let parameters = json!([{ "type_name": "DATE", "value": null }, { "type_name": "DATE" }, { "type_name": "CHAR(1)", "value": "" }]);
    let expected = vec![
        BoundParameter::new("DATE"),
        BoundParameter::new("DATE"),
        BoundParameter::new("CHAR(1)").with_value(""),
    ];
    let query = Query::new("SELECT ?, ?, ?").with_parameters(expected);
    assert_eq!(parse(&json!({ "sql": query.sql, "parameters": parameters })), Ok(query));
}

#[test]
fn a_password_is_sent_but_never_shown() {
    let mut connection =
        ConnectionInformation::new("password", "ftp://example.com", "loader", "hunter2");
    connection.extra.insert("token".into(), json!("hunter3"));
    let import = ImportSpecification::new(false).with_connection_information(connection);
    let shown = format!("{import:?} {import:#?}");
    assert!(
        shown.contains("loader") && shown.contains("token") && !shown.contains("hunter"),
        "{shown}"
    );
    let received = ImportSpecification::from_text(&import.to_text()).unwrap();
    assert_eq!(received.connection_information.unwrap().password.expose(), "hunter2");
}

#[test]
fn a_string_is_not_quoted() {
    assert_eq!(String::from_text("a \"b\"").unwrap().to_text(), "a \"b\"");
}

#[test]
fn the_derived_schema_describes_the_json() {
    let schema = schemars::schema_for!(CallMetadata).to_value();
    assert_eq!(schema["properties"]["vm_id"]["type"], "string");
    assert_eq!(schema["required"].as_array().unwrap().len(), 12);
    let schema = schemars::schema_for!(ConnectionInformation).to_value();
    assert_eq!(schema["properties"]["password"]["format"], "password");
}

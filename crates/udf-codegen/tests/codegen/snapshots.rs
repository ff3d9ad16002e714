use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};
use udf_calls::types::Shape;
use udf_calls::{ErrorCode, Metadata, Payloads, TypedCall};
use udf_codegen::Builder;
use udf_payloads::{CharacterSet, Column, ColumnType, Digits, PayloadBody};

use crate::forecast::calls::{CATALOG, Forecast, ForecastReply, GetModel};
use crate::forecast::payloads::{Method, Model, ModelCutoff, ModelWindow, Tuning};
use crate::generate;

#[test]
fn the_output_equals_the_snapshot() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/codegen");
    let builder = Builder::new()
        .schemas(tests.join("forecast/json_schema"))
        .catalog(tests.join("forecast/calls.toml"));
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        builder.write_to(tests.join("snapshot")).unwrap();
    }
    let output = tempfile::tempdir().unwrap();
    builder.write_to(output.path().join("new")).unwrap();
    for file in ["udf.rs", "payloads.rs", "calls.rs"] {
        let code = fs::read_to_string(output.path().join("new").join(file)).unwrap();
        let snapshot = fs::read_to_string(tests.join("snapshot").join(file)).unwrap();
        assert!(
            code == snapshot,
            "{file} has changed: run with UPDATE_SNAPSHOTS=1 and review the difference"
        );

        let words = code.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
        for root in
            words.filter_map(|word| word.strip_prefix("::")?.split_once("::")).map(|(root, _)| root)
        {
            assert!(
                ["std", "udf_calls", "udf_payloads"].contains(&root),
                "{file} needs the crate {root}"
            );
        }
    }
}

fn model() -> Model {
    Model::new(Column::new("DAY", ColumnType::Date, "DATE"), Method::Seasonal)
}

#[test]
fn generated_types_mix_with_the_protocols_own() {
    let full = model()
        .with_charset(CharacterSet::Ascii)
        .with_api_key("hunter2")
        .with_seed(u64::MAX)
        .with_skipped_rows(vec![1, 2])
        .with_counts([("a".to_owned(), Digits(3))].into())
        .with_tuning(Tuning::default())
        .with_window(ModelWindow::new(7))
        .with_fallback(Box::new(model()));
    let target = json!({ "name": "DAY", "type": "DATE", "type_name": "DATE" });
    let expected = json!({
        "target": target, "method": "seasonal", "charset": "ASCII", "apiKey": "hunter2", "seed": "18446744073709551615",
        "skipped_rows": ["1", "2"], "counts": { "a": "3" }, "tuning": { "rounds": 10 }, "window": { "rows": 7 },
        "fallback": { "target": target, "method": "seasonal" },
    });
    assert_eq!(full.to_text().parse::<Value>().unwrap(), expected);
    assert!(!format!("{full:?}").contains("hunter2"));
    assert_eq!(Model::from_text(&expected.to_string()), Ok(full));
}

#[test]
fn null_is_an_absent_optional_property_and_a_present_required_one() {
    let with = |name: &str, value| {
        let mut json: Value = model().to_text().parse().unwrap();
        json[name] = value;
        Model::from_text(&json.to_string())
    };
    assert_eq!(with("tuning", Value::Null), Ok(model()));
    assert_eq!(
        with("cutoff", json!({ "row": null, "day": null })),
        Ok(model().with_cutoff(ModelCutoff::new(None, None)))
    );
    for (half, lacking) in [(json!({ "row": "1" }), "`day`"), (json!({ "day": 1 }), "`row`")] {
        let error = with("cutoff", half).unwrap_err().to_string();
        assert!(error.contains(lacking), "{error}");
    }
}

#[test]
fn generated_calls_read_the_payloads_that_they_write() {
    assert_eq!(CATALOG, [Forecast::INFO, GetModel::INFO]);
    let metadata = Metadata::builder("predict", Shape::SET_EMITS).build();
    let call = Forecast { metadata: metadata.clone(), model: model(), type_: "daily".into() };
    let request = call.into_payloads();
    assert_eq!(request.get::<String>("type").unwrap(), "daily");
    let read = Forecast::from_payloads(&request).unwrap();
    assert!(read.metadata.ptr_eq(&metadata) && read.model == model() && read.type_ == "daily");

    let reply = ForecastReply { result_column: model().target, summary: "rising".into() };
    let read = Forecast::reply_from_payloads(&Forecast::reply_into_payloads(reply)).unwrap();
    assert_eq!((read.result_column, &*read.summary), (model().target, "rising"));
    let missing = GetModel::reply_from_payloads(&Payloads::new()).unwrap_err();
    assert_eq!(missing.code(), ErrorCode::InvalidPayload);
}

#[test]
fn a_schema_in_memory_is_treated_like_a_file() {
    let text = r#"{"type": "array", "items": {"$ref": "column.schema.json"}}"#;
    let builder = Builder::new().schema("key.schema.json", text);
    assert_eq!(
        builder.generate().unwrap().payloads,
        generate(&[("key", text)], "").unwrap().payloads
    );
    for (name, text) in [("key.schema.json", text), ("bad.schema.json", r#"{"type": 7}"#)] {
        let error = builder.clone().schema(name, text).generate().unwrap_err();
        assert_eq!(error.path(), Path::new(name));
    }
}

#[test]
fn generated_types_refuse_what_their_schemas_forbid() {
    let error = |text| Model::from_text(text).unwrap_err().to_string();
    assert_eq!(
        error(r#"{"window": {"rows": 1, "days": 1}}"#),
        "invalid model: property `window`: forbidden property `days`"
    );
    assert_eq!(
        error(r#"{"tuning": {"speed": 1}}"#),
        "invalid model: property `tuning.speed`: expected `order` or `rounds`"
    );
}

#[test]
fn a_peers_key_cannot_flood_or_steer_a_terminal() {
    let text = json!({ "counts": { format!("\u{1b}[2J{}", "k".repeat(10_000)): 1 } }).to_string();
    let error = Model::from_text(&text).unwrap_err().to_string();
    assert!(
        error.contains("`counts.") && !error.contains('\u{1b}') && error.len() < 300,
        "{error}"
    );
}

#[test]
fn schemas_derived_from_rust_types_share_their_definitions() {
    #[derive(schemars::JsonSchema)]
    struct Report {
        _columns: Vec<Column>,
        _title: Option<String>,
    }
    let schema = schemars::schema_for!(Report).to_value().to_string();
    let code = generate(&[("daily", &schema), ("weekly", &schema)], "").unwrap().payloads;
    for name in ["Daily", "Weekly", "Column"] {
        assert_eq!(code.matches(&format!("pub struct {name} {{")).count(), 1, "{name}");
    }
}

#[test]
fn a_users_file_hides_the_protocols_file_of_that_name() {
    let catalog = "[[call]]\nname = 'a'\ndescription = ''\nopener = 'db'\nreply = [{ name = 'q', schema = 'query.schema.json' }]";
    assert!(generate(&[], catalog).unwrap().calls.contains("Reply = ::udf_payloads::Query;"));
    let own = [("query", r#"{"type": "array", "items": {"type": "string"}}"#)];
    assert!(generate(&own, catalog).unwrap().calls.contains("Reply = super::payloads::Query;"));
}

use udf_codegen::Builder;

use crate::generate;

#[track_caller]
fn assert_refused(schemas: &[(&str, &str)], catalog: &str, file: &str, cause: &str) {
    let error = generate(schemas, catalog).unwrap_err();
    assert!(error.starts_with(file) && error.contains(cause), "{error}");
}

#[test]
fn a_bad_schema_is_refused_with_its_file_and_the_cause() {
    for (schema, cause) in [
        ("{", "line 1"),
        ("[]", "must hold a JSON object"),
        (r#"{"properties": {"a": {"type": "text"}}}"#, "not a valid schema: at /properties/a/type"),
        (r#"{"type": "string", "pattern": "("}"#, "not a valid schema"),
        (r#"{"items": {"$ref": "colum.schema.json"}}"#, "cannot resolve `colum.schema.json`"),
        (
            r#"{"$ref": "column.schema.json#/definitions/x"}"#,
            "column.schema.json has no such definition",
        ),
        (r#"{"$ref": "column.schema.json#/properties/name"}"#, "refer to a whole file"),
        (r#"{"type": "integer", "examples": [1, "2"]}"#, "example 2 in `Bad` does not fit"),
        (
            r#"{"items": {"format": "uint64", "examples": ["18446744073709551616"]}}"#,
            "example 1 in `Bad`",
        ),
        (
            r#"{"items": {"$ref": "parameter.schema.json"}, "examples": [[{"key": "", "value": 1}]]}"#,
            "at /0/value",
        ),
        (
            r#"{"properties": {"a": {"enum": ["x"]}}, "definitions": {"bad_a": {"enum": ["y"]}}}"#,
            "the type `BadA`",
        ),
        (r#"{"definitions": {"1st": {}}}"#, "`1st` does not make a Rust type name"),
    ] {
        assert_refused(&[("bad", schema)], "", "bad.schema.json: ", cause);
    }
}

#[test]
fn two_files_cannot_give_one_name_two_meanings() {
    let schemas = [
        ("a", r#"{"definitions": {"unit": {"enum": ["m"]}}}"#),
        ("b", r#"{"$defs": {"Unit": {"enum": ["s"]}}}"#),
    ];
    assert_refused(&schemas, "", "b.schema.json: ", "`Unit` is also defined by a.schema.json");
}

#[test]
fn a_bad_call_is_refused_with_the_cause() {
    for (rest, cause) in [
        ("opener = 'client'", "expected `db` or `runner`"),
        ("opener = 'db'\nsend_data = true", "unknown field `send_data`"),
        ("opener = 'runner'\nuses_metadata = true", "call `ping`: only a call that the DB opens"),
        (
            "opener = 'db'\nrequest = [{ name = 'script_name' }]",
            "reserves the payload name `script_name`",
        ),
        (
            "opener = 'runner'\nreply = [{ name = 'end_of_data' }]",
            "reserves the payload name `end_of_data`",
        ),
        ("opener = 'db'\nreply = [{ name = 'a' }, { name = 'a' }]", "`a` is listed twice"),
        (
            "opener = 'db'\nuses_metadata = true\nrequest = [{ name = 'metadata' }]",
            "field `metadata`, which is taken",
        ),
        ("opener = 'db'\nreply = [{ name = '1' }]", "does not make a Rust field name"),
        (
            "opener = 'db'\nreply = [{ name = 'a', schema = 'a.json' }]",
            "there is no schema file `a.json`",
        ),
        (
            "opener = 'db'\n[[call]]\nname = 'Ping'\ndescription = ''\nopener = 'db'",
            "also makes the type `Ping`",
        ),
    ] {
        assert_refused(
            &[],
            &format!("[[call]]\nname = 'ping'\ndescription = ''\n{rest}"),
            "calls.toml: ",
            cause,
        );
    }
}

#[test]
fn a_missing_input_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");
    assert_eq!(Builder::new().schemas(&missing).generate().unwrap_err().path(), missing);
    assert_eq!(Builder::new().catalog(&missing).generate().unwrap_err().path(), missing);
    let error = Builder::new().schemas(folder.path()).generate().unwrap_err();
    assert!(error.to_string().ends_with("holds no .json file"), "{error}");
}

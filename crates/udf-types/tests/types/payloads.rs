use udf_payloads::{IterType, PayloadBody};
use udf_types::{Column, CreateScript, Signature};

use crate::support::{DECLARATIONS, column};

fn declared(family: &str, type_name: &str, properties: &str) -> Result<String, String> {
    let json = format!(r#"{{"name":"c","type":"{family}","type_name":"{type_name}"{properties}}}"#);
    let column = Column::try_from(&udf_payloads::Column::from_text(&json).unwrap());
    column.map(|column| column.sql_type.to_string()).map_err(|error| error.to_string())
}

#[test]
fn every_type_survives_in_its_properties_alone_and_in_its_type_name_alone() {
    for column in DECLARATIONS.iter().map(|declaration| column(declaration)) {
        let full = udf_payloads::Column::from(&column);
        let named = udf_payloads::Column::new("c", full.type_, &full.type_name);
        let mut bare = udf_payloads::Column::from_text(&full.to_text()).unwrap();
        bare.type_name = column.sql_type.family().into();
        for payload in [full, named, bare] {
            assert_eq!(Column::try_from(&payload).unwrap(), column);
        }
    }
}

#[test]
fn properties_come_before_the_type_name_and_that_before_defaults() {
    for (family, type_name, properties, expected) in [
        ("DOUBLE PRECISION", "DOUBLE", "", "DOUBLE PRECISION"),
        ("VARCHAR", "VARCHAR(20) UTF8", "", "VARCHAR(20)"),
        ("VARCHAR", "VARCHAR(128)", r#","character_set":"ASCII""#, "VARCHAR(128) ASCII"),
        ("DECIMAL", "DECIMAL(12,2)", r#","precision":14"#, "DECIMAL(14,2)"),
        ("TIMESTAMP", "TIMESTAMP", "", "TIMESTAMP(3)"),
        ("HASHTYPE", "HASHTYPE", r#","size":64,"size_unit":"BIT""#, "HASHTYPE(8 BYTE)"),
        ("HASHTYPE", "HASHTYPE(64 BIT)", r#","size":64"#, "HASHTYPE(8 BYTE)"),
    ] {
        assert_eq!(declared(family, type_name, properties).as_deref(), Ok(expected));
    }
}

#[test]
fn a_bad_definition_is_refused_by_column_name() {
    for (family, type_name, properties, cause) in [
        ("DATE", "DECIMAL(9,0)", "", "the family DECIMAL"),
        ("VARCHAR", "VARCHAR", "", "needs a length"),
        ("DECIMAL", "DECIMAL", r#","precision":265"#, "not 265"),
        ("HASHTYPE", "HASHTYPE", r#","size":12,"size_unit":"BIT""#, "multiple of 8"),
    ] {
        let message = declared(family, type_name, properties).unwrap_err();
        assert!(message.starts_with("column \"c\"") && message.contains(cause), "{message}");
    }
}

#[test]
fn signatures_survive_describe() {
    use IterType::{ExactlyOnce, Multiple};
    for (sql, iter_types) in [
        ("SCALAR SCRIPT f() EMITS (...)", (ExactlyOnce, Multiple)),
        ("SET SCRIPT f(...) RETURNS DATE", (Multiple, ExactlyOnce)),
    ] {
        let script: CreateScript = format!("CREATE R {sql} AS").parse().unwrap();
        let mut described = script.signature().unwrap().describe("f", "Does f.");
        assert_eq!((described.input_iter_type, described.output_iter_type), iter_types);
        assert_eq!(Signature::try_from(&described).ok().as_ref(), script.signature());
        described.output_columns = Some(Vec::new());
        assert!(Signature::try_from(&described).is_err());
    }
}

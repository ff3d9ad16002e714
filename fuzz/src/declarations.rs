//! Type declarations, column lists, CREATE SCRIPT, and the JSON that declares the same things.
//! The input is text, which every one of these parsers gets.

use std::fmt::{Debug, Display};

use fastrand::Rng;
use udf_payloads::{PayloadBody, ScriptList};
use udf_types::{
    Column, Columns, CreateScript, Identifier, Shape, Signature, SqlType, TypeError, parse_columns,
};

use crate::{accepted, values, within_memory};

const STATEMENTS: [&str; 4] = [
    "CREATE OR REPLACE PYTHON3 SET SCRIPT s.\"a\"\"b\" (x INT, y CHAR ORDER BY x DESC NULLS LAST, y) \
     EMITS (z NUMBER(3)) AS\n%env A=b;\nbody\n/\n",
    "-- note\ncreate lua scalar script f(...) emits (...) as /* text */\r\n/\r\n",
    "CREATE JAVA ADAPTER SCRIPT a AS x\n/\nCREATE R SCALAR SCRIPT [g]() RETURNS FLOAT AS",
    "a LONG VARCHAR, b CHARACTER VARYING(3 CHAR) CHARACTER SET ASCII, c HASHTYPE(64 BIT)",
];

/// Whatever is accepted means the same once we have written it, and text that we write as a name
/// or a body never becomes SQL.
pub fn check(input: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(input);
    check_quoting(text);
    let outcomes = [
        parsed(text, str::parse::<SqlType>)
            .map(|sql_type| check_column(&Column::new("c", sql_type))),
        parsed(text, parse_columns).map(|columns| {
            assert_eq!(parse_columns(&joined(&columns, ", ")).as_ref(), Ok(&columns));
            columns.iter().for_each(check_column);
        }),
        parsed(text, Identifier::parse_list).map(|names| {
            assert_eq!(Identifier::parse_list(&joined(&names, ", ")), Ok(names));
        }),
        parsed(text, CreateScript::parse_all).map(|scripts| check_scripts(&scripts)),
        payload::<udf_payloads::Column>(text).map(|column| {
            accepted(Column::try_from(&column)).inspect(check_column);
        }),
        payload::<ScriptList>(text).map(|list| {
            let signatures = list.scripts.iter().map(Signature::try_from);
            signatures.filter_map(accepted).for_each(|signature| check_signature(&signature));
        }),
    ];
    outcomes.iter().any(Option::is_some)
}

fn parsed<T, E: Display>(text: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
    accepted(within_memory((16 << 10) + 256 * text.len(), || parse(text)))
}

fn payload<T: PayloadBody + PartialEq + Debug>(text: &str) -> Option<T> {
    parsed(text, T::from_text)
        .inspect(|body| assert_eq!(&T::from_text(&body.to_text()).unwrap(), body))
}

fn joined(items: &[impl Display], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

fn check_column(column: &Column) {
    assert_eq!(column.sql_type.to_string().parse(), Ok(column.sql_type));
    assert_eq!(column.check_field(&column.field()), Ok(()));
    assert_eq!(Column::try_from(&udf_payloads::Column::from(column)).as_ref(), Ok(column));
}

fn check_signature(signature: &Signature) {
    let unordered = Signature { order_by: Vec::new(), ..signature.clone() };
    assert_eq!(Signature::try_from(&signature.describe("f", "")), Ok(unordered));
}

fn check_scripts(scripts: &[CreateScript]) {
    let read_back = CreateScript::parse_all(&joined(scripts, "\n")).unwrap();
    assert_eq!(read_back, scripts.iter().map(as_written).collect::<Vec<_>>());
    for script in scripts {
        script.signature().inspect(|signature| check_signature(signature));
        accepted(script.environment());
    }
}

/// The closing `/` needs a line of its own, so a body's last line gets an end.
fn as_written(script: &CreateScript) -> CreateScript {
    match script.body() {
        body if body.is_empty() || body.ends_with('\n') => script.clone(),
        body => script.clone().with_body(format!("{body}\n")).unwrap(),
    }
}

fn check_quoting(text: &str) {
    let script = |name: &str, body: &str| -> Result<_, TypeError> {
        let columns = || Columns::Fixed(vec![Column::new(name, SqlType::Date)]);
        let signature = Signature::new(Shape::SET_EMITS, columns(), columns());
        CreateScript::new(name, name, signature).with_body(body)
    };
    accepted(script("f", text)).inspect(|script| check_scripts(std::slice::from_ref(script)));
    // SQL has no way to write some names, such as the empty one.
    let named = script(text, "").unwrap();
    if let Some(read_back) = accepted(CreateScript::parse_all(&named.to_string())) {
        assert_eq!(read_back, [named]);
    }
}

/// Every type and statement, in SQL and in JSON.
pub fn seeds(_: &mut Rng) -> Vec<Vec<u8>> {
    let mut seeds = STATEMENTS.map(String::from).to_vec();
    for sql_type in values::types() {
        let column = Column::new("c", sql_type);
        let columns = || Columns::Fixed(vec![column.clone()]);
        let signature = Signature::new(Shape::SCALAR_EMITS, columns(), columns());
        seeds.extend([
            sql_type.to_string(),
            column.to_string(),
            udf_payloads::Column::from(&column).to_text(),
            ScriptList::new(vec![signature.describe("f", "about")]).to_text(),
            CreateScript::new("RUST", "f", signature).to_string(),
        ]);
    }
    seeds.into_iter().map(String::into_bytes).collect()
}

//! Turns the description of the VGI protocol into calls of udf-vgi's macros.

mod description;

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result, bail};
use description::{Field, Item, Kind, Line};

pub(crate) const DESCRIPTION: &str = "schema/vgi.idl";

pub(crate) fn generate(description: &str) -> Result<String> {
    let items = description::parse(description).context(DESCRIPTION)?;
    let mut generator = Generator {
        kinds: items.iter().map(|item| (item.head.text, item.kind)).collect(),
        field_docs: HashMap::new(),
        code: "\nuse super::generated_prelude::*;\n".into(),
        methods: String::new(),
    };
    for item in &items {
        match item.kind {
            Kind::Enum => generator.enumeration(item)?,
            Kind::Record | Kind::Struct => generator.record(item)?,
            Kind::Method => generator.method(&item.head).with_context(|| place(&item.head))?,
        }
    }
    let Generator { code, methods, .. } = generator;
    let doc = "/// What a request asks for.";
    Ok(format!("{code}\nnames! {{\n    {doc}\n    Method {{\n{methods}    }}\n}}\n"))
}

struct Generator<'a> {
    kinds: HashMap<&'a str, Kind>,
    /// The doc of the first field of each name.
    field_docs: HashMap<&'a str, &'a str>,
    code: String,
    methods: String,
}

impl<'a> Generator<'a> {
    fn enumeration(&mut self, item: &Item<'a>) -> Result<()> {
        let mut members = String::new();
        for member in &item.members {
            members += &variant(member.text, doc(member)?);
        }
        let (name, doc) = (item.head.text, doc(&item.head)?);
        Ok(write!(self.code, "\nnames! {{\n    /// {doc}\n    {name} {{\n{members}    }}\n}}\n")?)
    }

    fn record(&mut self, item: &Item<'a>) -> Result<()> {
        let mut body = RecordBody::default();
        for line in &item.members {
            self.field(line, &mut body).with_context(|| place(line))?;
        }
        let (name, doc) = (item.head.text, doc(&item.head)?);
        let kind = if item.kind == Kind::Record { "embedded" } else { "inline" };
        let RecordBody { fields, columns, .. } = body;
        writeln!(self.code, "\nrecord! {{\n    /// {doc}")?;
        Ok(writeln!(self.code, "    {kind} {name} {{\n{fields}    }} [\n{columns}    ]\n}}")?)
    }

    fn field(&mut self, line: &Line<'a>, body: &mut RecordBody<'a>) -> Result<()> {
        let field = Field::parse(line.text)?;
        body.lines.iter().try_for_each(|earlier| field.check_against(earlier))?;
        let (rust, wire) = self.types(field.ty)?;
        if !body.names.contains(&field.name) {
            let doc = line.doc.or_else(|| self.field_docs.get(field.name).copied());
            let doc = doc.context("the first field of a name needs a doc")?;
            self.field_docs.entry(field.name).or_insert(doc);
            let name = if field.name == "type" { "r#type" } else { field.name };
            writeln!(body.fields, "        /// {doc}\n        {name}: {rust},")?;
            body.names.push(field.name);
        }
        let slot = body.names.iter().take_while(|name| **name != field.name).count();
        let [first, last] = field.versions.map(|version| version.replace('.', "_"));
        let (name, nullable) = (field.wire_name, field.ty.ends_with('?'));
        writeln!(
            body.columns,
            "        ({slot}, {name:?}, {wire}, {nullable}, V{first}, V{last}),"
        )?;
        body.lines.push(field);
        Ok(())
    }

    /// A type's spelling in Rust, and its layout on the wire.
    fn types(&self, ty: &str) -> Result<(String, String)> {
        let inside = |open, close| ty.strip_circumfix(open, close);
        if let Some(inner) = inside("", "?") {
            return self.types(inner).map(|(rust, wire)| (format!("Option<{rust}>"), wire));
        } else if let Some(item) = inside("[", "]") {
            let (rust, wire) = self.types(item)?;
            return Ok((format!("Vec<{rust}>"), format!("List(&{wire})")));
        } else if let Some(value) = inside("{", "}") {
            let (rust, wire) = self.types(value)?;
            return Ok((format!("BTreeMap<String, {rust}>"), format!("Map(&{wire})")));
        } else if let Some(value) = inside("dict<", ">") {
            return self.types(value).map(|(rust, _)| (rust, "BytesInDictionary".into()));
        }
        let (rust, wire) = match (ty, self.kinds.get(ty)) {
            ("bool", _) => (ty, "Bool"),
            ("i32", _) => (ty, "I32"),
            ("i64", _) => (ty, "I64"),
            ("u64", _) => (ty, "U64"),
            ("f64", _) => (ty, "F64"),
            ("timestamp", _) => ("i64", "Timestamp"),
            ("text", _) => ("String", "Text"),
            ("name", _) => ("Vec<String>", "Name"),
            ("bytes", _) => ("Vec<u8>", "Bytes"),
            ("large_bytes", _) => ("Vec<u8>", "LargeBytes"),
            ("schema", _) => ("SchemaRef", "Bytes"),
            ("batch", _) => ("RecordBatch", "Bytes"),
            (_, Some(Kind::Enum)) => (ty, "Enum"),
            (_, Some(Kind::Record)) => (ty, "Bytes"),
            (_, Some(Kind::Struct)) => return Ok((ty.into(), format!("Struct({ty}::COLUMNS)"))),
            _ => bail!("there is no type {ty}"),
        };
        Ok((rust.into(), wire.into()))
    }

    fn method(&mut self, line: &Line<'_>) -> Result<()> {
        let (call, result) = line.text.split_once(" -> ").unwrap_or((line.text, ""));
        let call = call.strip_suffix(')').and_then(|call| call.split_once('('));
        let (name, parameters) = call.context("expected NAME(PARAMETERS)")?;
        let takes = match parameters {
            "" => "nothing".into(),
            record if self.kinds.contains_key(record) => format!("[`{record}`]"),
            flat => format!("`{}`", flat.replace(", ", "`, `"))
                .replace("ATTACH", "attach_opaque_data")
                .replace("TX", "transaction_opaque_data"),
        };
        let returns = match result.trim_matches(['[', ']']) {
            "" => "nothing".into(),
            "batch?" => "the bytes of a batch, or none".into(),
            record if !self.kinds.contains_key(record) => bail!("there is no record {record}"),
            record if record == result => format!("[`{record}`]"),
            item => format!("items of [`{item}`]"),
        };
        let doc = format!("Takes {takes}. Returns {returns}. {}", line.doc.unwrap_or_default());
        self.methods += &variant(name, doc.trim_end());
        Ok(())
    }
}

#[derive(Default)]
struct RecordBody<'a> {
    lines: Vec<Field<'a>>,
    /// The Rust fields, in order.
    names: Vec<&'a str>,
    fields: String,
    columns: String,
}

fn variant(wire_name: &str, doc: &str) -> String {
    let words = wire_name.split('_').filter_map(|word| word.split_at_checked(1));
    let name: String =
        words.map(|(first, rest)| first.to_uppercase() + &rest.to_lowercase()).collect();
    format!("        /// {doc}\n        {name} = {wire_name:?},\n")
}

fn doc<'a>(line: &Line<'a>) -> Result<&'a str> {
    line.doc.with_context(|| format!("{}: it needs a doc", place(line)))
}

fn place(line: &Line<'_>) -> String {
    format!("{DESCRIPTION}:{}", line.number)
}

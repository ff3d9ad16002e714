//! The `CREATE SCRIPT` statement.

use std::fmt::{self, Display};
use std::ops::Range;
use std::str::FromStr;

use super::Identifier;
use super::cursor::Cursor;
use crate::error::Excerpt;
use crate::{InputKind, Signature, TypeError};

/// What a statement creates.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScriptKind {
    /// A `SCALAR` or `SET` script. A `RETURNS` column has the script's name.
    Udf(Signature),
    /// The `ADAPTER` script of a virtual schema.
    Adapter,
}

/// A `CREATE ... SCRIPT` statement.
///
/// ```
/// use udf_types::{CreateScript, Shape};
///
/// let script: CreateScript =
///     "CREATE PYTHON3 SET SCRIPT stats.total (x INT) RETURNS BIGINT AS\ndef run(ctx): ...\n/".parse()?;
/// assert_eq!(script.name.as_str(), "total");
/// assert_eq!(script.signature().unwrap().shape, Shape::SET_RETURNS);
/// assert_eq!(script.body(), "def run(ctx): ...\n");
/// # Ok::<(), udf_types::TypeError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CreateScript {
    /// Whether `OR REPLACE` is given.
    pub or_replace: bool,
    /// The language's alias, such as `PYTHON3`.
    pub language: Identifier,
    /// The schema, if one is named.
    pub schema: Option<Identifier>,
    /// The script's name.
    pub name: Identifier,
    /// The kind of script, with its signature.
    pub kind: ScriptKind,
    body: String,
}

impl CreateScript {
    /// A statement with no schema and an empty body. The names are plain text, not SQL.
    pub fn new(language: &str, name: &str, signature: Signature) -> Self {
        Self {
            or_replace: false,
            language: Identifier::new(language),
            schema: None,
            name: Identifier::new(name),
            kind: ScriptKind::Udf(signature),
            body: String::new(),
        }
    }

    /// Sets the body. SQL has no way to write one with a line of only `/`, so that is an error.
    pub fn with_body(self, body: impl Into<String>) -> Result<Self, TypeError> {
        let body = body.into();
        if terminator(&body).is_some() {
            return Err(TypeError::Invalid("a script's body cannot hold a line of only /".into()));
        }
        Ok(Self { body, ..self })
    }

    /// Parses every statement of a file.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, TypeError> {
        Cursor::read_all(text, |cursor| {
            std::iter::from_fn(|| (!cursor.at_end()).then(|| cursor.create_script())).collect()
        })
    }

    /// The signature, unless this is an adapter script.
    pub fn signature(&self) -> Option<&Signature> {
        match &self.kind {
            ScriptKind::Udf(signature) => Some(signature),
            ScriptKind::Adapter => None,
        }
    }

    /// The script's source, exactly as written.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// The names and values that the body's `%env NAME=value;` lines set, in order.
    pub fn environment(&self) -> Result<Vec<(&str, &str)>, TypeError> {
        Self::environment_of(&self.body)
    }

    /// The [environment](Self::environment) of a source that came without its statement.
    pub fn environment_of(source: &str) -> Result<Vec<(&str, &str)>, TypeError> {
        let settings =
            source.trim_start_matches('\u{feff}').split(['\n', '\r']).filter_map(|line| {
                line.trim()
                    .strip_prefix("%env")
                    .filter(|rest| rest.starts_with(char::is_whitespace))
            });
        settings.map(environment_variable).collect()
    }
}

fn environment_variable(setting: &str) -> Result<(&str, &str), TypeError> {
    // The value may be a secret, so the message shows only the name.
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    match (name.trim(), value.strip_suffix(';')) {
        (name, Some(value)) if !name.is_empty() && !name.contains(char::is_whitespace) => {
            Ok((name, value))
        }
        (name, _) => Err(TypeError::Invalid(format!(
            "the %env line for {} must read `%env NAME=value;`",
            Excerpt(name.split_whitespace().next().unwrap_or_default()),
        ))),
    }
}

/// Where the first line that holds only `/` lies.
fn terminator(text: &str) -> Option<Range<usize>> {
    let mut end = 0;
    text.split_inclusive(['\n', '\r']).find_map(|line| {
        end += line.len();
        (line.trim() == "/").then(|| end - line.len()..end)
    })
}

impl Cursor<'_> {
    fn create_script(&mut self) -> Result<CreateScript, TypeError> {
        self.expect("CREATE")?;
        let or_replace = self.take("OR REPLACE");
        if self.clone().take_any(&["SCALAR SCRIPT", "SET SCRIPT", "ADAPTER SCRIPT"]) {
            return Err(self.expected("the script's language, such as PYTHON3"));
        }
        let language = self.identifier()?;
        let kinds =
            [("SCALAR", Some(InputKind::Scalar)), ("SET", Some(InputKind::Set)), ("ADAPTER", None)];
        let Some((_, input)) = kinds.into_iter().find(|(keyword, _)| self.take(keyword)) else {
            return Err(self.expected("SCALAR, SET or ADAPTER"));
        };
        self.expect("SCRIPT")?;
        let first = self.identifier()?;
        let (schema, name) =
            if self.take(".") { (Some(first), self.identifier()?) } else { (None, first) };
        let kind = match input {
            Some(input) => ScriptKind::Udf(self.signature(input, &name)?),
            None => ScriptKind::Adapter,
        };
        self.expect("AS")?;
        Ok(CreateScript { or_replace, language, schema, name, kind, body: self.body() })
    }

    /// The body starts after `AS`, or on the next line if nothing follows `AS`.
    fn body(&mut self) -> String {
        let text = self.rest.trim_start_matches([' ', '\t']);
        let text = text.trim_prefix('\r').trim_prefix('\n');
        let end = terminator(text).unwrap_or(text.len()..text.len());
        self.rest = &text[end.end..];
        text[..end.start].to_owned()
    }
}

/// Parses exactly one statement.
impl FromStr for CreateScript {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        Cursor::read_all(text, Cursor::create_script)
    }
}

/// The statement with its closing `/`, and with every name quoted.
impl Display for CreateScript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.or_replace { "CREATE OR REPLACE " } else { "CREATE " })?;
        if self.language.is_quoted() {
            self.language.fmt(f)?;
        } else {
            f.write_str(&self.language.normalized())?;
        }
        match self.signature() {
            Some(signature) => write!(f, " {} SCRIPT ", signature.shape.input)?,
            None => f.write_str(" ADAPTER SCRIPT ")?,
        }
        if let Some(schema) = &self.schema {
            write!(f, "{schema}.")?;
        }
        write!(f, "{} ", self.name)?;
        if let Some(signature) = self.signature() {
            signature.write_columns(f)?;
            f.write_str(" ")?;
        }
        let line_end = if self.body.is_empty() || self.body.ends_with('\n') { "" } else { "\n" };
        write!(f, "AS\n{}{line_end}/", self.body)
    }
}

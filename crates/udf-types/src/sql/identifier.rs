//! Names, matched and quoted as SQL does.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::cursor::Cursor;
use crate::TypeError;
use crate::error::Excerpt;

/// A SQL name. Letter case counts only in a quoted one: `add`, `ADD` and `"ADD"` are equal, and `"add"` is not.
///
/// ```
/// use udf_types::Identifier;
///
/// let header = ["Id", "Unit price"];
/// assert_eq!(Identifier::new("ID").find(header)?, 0);
/// assert!("\"ID\"".parse::<Identifier>()?.find(header).is_err());
/// # Ok::<(), udf_types::TypeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Identifier {
    name: String,
    quoted: bool,
}

impl Identifier {
    /// The identifier for a name that is not SQL text. It counts as quoted only if SQL needs quotes around it.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        let is_regular = name.starts_with(is_name_start) && name.chars().all(is_name_part);
        Self { name, quoted: !is_regular }
    }

    /// The identifier that matches only this spelling.
    pub fn quoted(name: impl Into<String>) -> Self {
        Self { name: name.into(), quoted: true }
    }

    /// Parses identifiers with commas between them.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, TypeError> {
        Cursor::read_all(text, |cursor| cursor.list(Cursor::identifier))
    }

    /// The name as it was spelled, without quotes.
    pub fn as_str(&self) -> &str {
        &self.name
    }

    /// Whether letter case counts.
    pub fn is_quoted(&self) -> bool {
        self.quoted
    }

    /// The name as a database's catalog holds it: in upper case unless it is quoted.
    pub fn normalized(&self) -> Cow<'_, str> {
        if self.quoted {
            Cow::Borrowed(&self.name)
        } else {
            Cow::Owned(upper(&self.name).collect())
        }
    }

    /// Whether this refers to `name`: exactly if quoted, and otherwise in any letter case.
    pub fn matches(&self, name: &str) -> bool {
        self.name == name || (!self.quoted && upper(&self.name).eq(upper(name)))
    }

    /// The position of the one name that this refers to. Among several that match, the same spelling wins.
    pub fn find<S: AsRef<str>>(
        &self,
        names: impl IntoIterator<Item = S>,
    ) -> Result<usize, TypeError> {
        let matching =
            names.into_iter().enumerate().filter(|(_, name)| self.matches(name.as_ref()));
        let (exact, others): (Vec<_>, Vec<_>) =
            matching.partition(|(_, name)| name.as_ref() == self.name);
        let name = Excerpt(&self.name);
        match if exact.is_empty() { &others[..] } else { &exact[..] } {
            [(position, _)] => Ok(*position),
            [] => Err(TypeError::Unresolved(format!("there is no column {name}"))),
            [(_, first), (_, second), ..] => Err(TypeError::Unresolved(format!(
                "the name {name} is ambiguous: it matches both {} and {}",
                Excerpt(first.as_ref()),
                Excerpt(second.as_ref()),
            ))),
        }
    }
}

/// Upper case, one character for each, so that `Maße` and `Masse` stay two names.
fn upper(name: &str) -> impl Iterator<Item = char> {
    name.chars().map(|char| {
        let mut upper = char.to_uppercase();
        if upper.len() == 1 { upper.next().unwrap_or(char) } else { char }
    })
}

pub(super) fn is_name_start(char: char) -> bool {
    char.is_alphabetic() || char == '_'
}

pub(super) fn is_name_part(char: char) -> bool {
    char.is_alphanumeric() || char == '_'
}

impl PartialEq for Identifier {
    fn eq(&self, other: &Self) -> bool {
        self.normalized() == other.normalized()
    }
}

impl Eq for Identifier {}

impl Hash for Identifier {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.normalized().hash(state);
    }
}

impl FromStr for Identifier {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        Cursor::read_all(text, Cursor::identifier)
    }
}

/// The normalized name in quotes, which means the same and cannot be taken for a keyword.
impl Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Quoted(&self.normalized()).fmt(f)
    }
}

/// Writes any text as one quoted name, on one line.
pub(crate) struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Clients cut statements at a line of `/` even within quotes, and terminals obey control characters.
        let is_unsafe = |char: char| {
            char.is_control() || matches!(char, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let escapes = self.0.contains(is_unsafe);
        f.write_str(if escapes { "U&\"" } else { "\"" })?;
        for char in self.0.chars() {
            if escapes && (is_unsafe(char) || char == '\\') {
                write!(f, "\\{:04X}", u32::from(char))?;
            } else if char == '"' {
                f.write_str("\"\"")?;
            } else {
                f.write_char(char)?;
            }
        }
        f.write_char('"')
    }
}

//! Names, lists of them and sort orders, as people type them in options.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use anyhow::{Error, Result, bail};
use arrow_schema::SortOptions;
use udf_types::Identifier;

use crate::words::{listed, quoted};

/// Matches as a SQL identifier does, but needs quotes only around a comma or to make letter case count.
#[derive(Clone, Debug)]
pub struct Name {
    spelling: String,
    is_exact: bool,
}

impl Name {
    /// A name that matches only this spelling.
    pub fn exact(spelling: &str) -> Self {
        Self { spelling: spelling.into(), is_exact: true }
    }

    /// A name whose letter case does not count.
    pub fn unquoted(spelling: &str) -> Self {
        Self { spelling: spelling.into(), is_exact: false }
    }

    /// Whether this names `name`.
    pub fn matches(&self, name: &str) -> bool {
        match self.is_exact {
            true => self.spelling == name,
            false => self.spelling.to_lowercase() == name.to_lowercase(),
        }
    }
}

/// The names of columns, among which thousands may be looked up.
pub struct Names<'a> {
    all: &'a [&'a str],
    by_lowercase: HashMap<String, Vec<usize>>,
}

impl<'a> Names<'a> {
    /// Indexes the names by their positions.
    pub fn new(all: &'a [&'a str]) -> Self {
        let mut by_lowercase = HashMap::<_, Vec<_>>::new();
        for (position, name) in all.iter().enumerate() {
            by_lowercase.entry(name.to_lowercase()).or_default().push(position);
        }
        Self { all, by_lowercase }
    }

    /// Whether `name` names any of them.
    pub fn has(&self, name: &Name) -> bool {
        self.matching(name).next().is_some()
    }

    /// The position of the one that `name` names. Among several that match, the same spelling wins.
    pub fn find(&self, name: &Name) -> Result<usize> {
        let mut matching: Vec<_> = self.matching(name).collect();
        if matching.iter().any(|&at| self.all[at] == name.spelling) {
            matching.retain(|&at| self.all[at] == name.spelling);
        }
        let name = quoted(&name.spelling);
        match matching[..] {
            [position] => Ok(position),
            [] => bail!("the input has no column {name}; its columns are {}", listed(self.all)),
            _ => bail!(
                "the name {name} is ambiguous: it matches {}",
                listed(matching.iter().map(|&at| self.all[at]))
            ),
        }
    }

    fn matching(&self, name: &Name) -> impl Iterator<Item = usize> {
        let alike = self.by_lowercase.get(&name.spelling.to_lowercase());
        alike.into_iter().flatten().copied().filter(|&at| name.matches(self.all[at]))
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "" => bail!("a name is missing"),
            text if text.starts_with('"') => Ok(Self::exact(text.parse::<Identifier>()?.as_str())),
            text => Ok(Self::unquoted(text)),
        }
    }
}

/// `COLUMN [ASC | DESC] [NULLS FIRST | NULLS LAST]`.
#[derive(Clone, Debug)]
pub struct OrderTerm {
    /// What to order by.
    pub column: Name,
    /// The direction, and the place of NULLs.
    pub options: SortOptions,
}

/// Ascending, with NULLs last.
impl From<Name> for OrderTerm {
    fn from(column: Name) -> Self {
        Self { column, options: SortOptions { descending: false, nulls_first: false } }
    }
}

impl FromStr for OrderTerm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut rest = text.trim();
        let mut take_last = |words: &str| {
            let before = words.rsplit(' ').try_fold(rest, |text, word| {
                let (before, last) = text.rsplit_once(' ')?;
                last.eq_ignore_ascii_case(word).then(|| before.trim_end())
            });
            rest = before.unwrap_or(rest);
            before.is_some()
        };
        let nulls_first = !take_last("NULLS LAST") && take_last("NULLS FIRST");
        let descending = !take_last("ASC") && take_last("DESC");
        Ok(Self { column: rest.parse()?, options: SortOptions { descending, nulls_first } })
    }
}

/// Items with commas between them. A comma within double quotes belongs to its item.
#[derive(Clone, Debug)]
pub struct List<T>(pub Vec<T>);

impl<T: FromStr<Err = Error>> FromStr for List<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Ok(Self(Vec::new()));
        }
        let mut in_quotes = false;
        let items = text.split(|char| {
            in_quotes ^= char == '"';
            char == ',' && !in_quotes
        });
        items.map(str::parse).collect::<Result<_>>().map(Self)
    }
}

/// Numbers each name that repeats an earlier one: `id`, `id_2`.
pub fn distinct_names(mut names: Vec<&mut String>) {
    let mut taken: HashSet<_> = names.iter().map(|name| (**name).clone()).collect();
    let mut seen = HashSet::new();
    for name in &mut names {
        if !seen.insert((**name).clone()) {
            let mut numbered = (2..).map(|number| format!("{name}_{number}"));
            **name = numbered.find(|name| taken.insert(name.clone())).unwrap_or_default();
        }
    }
}

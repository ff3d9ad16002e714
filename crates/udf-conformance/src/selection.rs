//! Which cases run.

use std::str::FromStr;

use anyhow::{Error, Result, bail};

use crate::{Level, Rule};

/// Chooses cases. The default takes them all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A case's `topic/name` must contain one of these, unless there are none.
    pub filters: Vec<String>,
    /// A case's level must be in one of these, unless there are none.
    pub levels: Vec<Levels>,
    /// Leaves out the [slow](Rule::is_slow) cases.
    pub is_quick: bool,
}

/// A set of levels. It parses from its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Levels {
    /// The specification's rules.
    Spec,
    /// Our answers to what the specification leaves open.
    Decision,
    /// The rules of whichever extensions the peer offers.
    Extension,
    /// The specification's rules and our decisions: what every peer of ours needs.
    Core,
}

impl Selection {
    /// Whether it takes the case of this rule.
    pub fn includes(&self, rule: &Rule) -> bool {
        let name = rule.to_string();
        (self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter)))
            && (self.levels.is_empty() || self.levels.iter().any(|it| it.contains(rule.level)))
            && !(self.is_quick && rule.is_slow())
    }
}

impl Levels {
    fn contains(self, level: Level) -> bool {
        matches!(
            (self, level),
            (Self::Spec | Self::Core, Level::Spec)
                | (Self::Decision | Self::Core, Level::Decision)
                | (Self::Extension, Level::Extension(_))
        )
    }
}

impl FromStr for Levels {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "spec" => Self::Spec,
            "decision" => Self::Decision,
            "extension" => Self::Extension,
            "core" => Self::Core,
            _ => bail!("the levels are spec, decision, extension and core"),
        })
    }
}

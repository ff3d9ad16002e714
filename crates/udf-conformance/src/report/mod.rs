//! What the cases have found, for people and for programs.

mod junit;

use std::fmt::{self, Display, Write};
use std::time::Duration;

use crate::{Level, Rule};

/// How a case has ended. Its texts may quote the peer; displaying an [`Outcome`] makes them inert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The peer kept the rule.
    Passed,
    /// The peer broke it, or the case could not get that far.
    Failed {
        /// What was expected, and what came.
        reason: String,
        /// The last messages, as the kit saw them.
        transcript: Vec<String>,
    },
    /// The rule does not apply to this peer.
    Skipped {
        /// What the peer lacks.
        reason: String,
    },
}

/// One case's result. It displays as a line, and a failure with its rule and evidence below.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What was checked.
    pub rule: Rule,
    /// What came of it.
    pub verdict: Verdict,
    /// How long it took.
    pub duration: Duration,
}

/// The results of a run. It displays as a summary.
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) subject: &'static str,
    /// One for each selected case.
    pub outcomes: Vec<Outcome>,
    /// How long the run took.
    pub duration: Duration,
}

impl Report {
    /// The cases that failed.
    pub fn failures(&self) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(|outcome| matches!(outcome.verdict, Verdict::Failed { .. }))
    }

    /// Whether no case failed.
    pub fn has_passed(&self) -> bool {
        self.failures().next().is_none()
    }

    /// The outcomes of each level that has any, under its name.
    fn by_level(&self) -> impl Iterator<Item = (String, Vec<&Outcome>)> {
        let levels = [Level::Spec, Level::Decision, Level::Extension("")].map(|it| it.to_string());
        levels.into_iter().filter_map(|level| {
            let outcomes = self.outcomes.iter().filter(|it| it.rule.level.to_string() == level);
            let outcomes: Vec<_> = outcomes.collect();
            (!outcomes.is_empty()).then_some((level, outcomes))
        })
    }
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
}

impl Tally {
    fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Self {
        let mut tally = Self::default();
        for outcome in outcomes {
            *match outcome.verdict {
                Verdict::Passed => &mut tally.passed,
                Verdict::Failed { .. } => &mut tally.failed,
                Verdict::Skipped { .. } => &mut tally.skipped,
            } += 1;
        }
        tally
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>3} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rule, level) = (self.rule, self.rule.level);
        match &self.verdict {
            Verdict::Passed => write!(f, "ok    {level:<9} {rule}"),
            Verdict::Skipped { reason } => write!(f, "skip  {level:<9} {rule}: {}", Inert(reason)),
            Verdict::Failed { reason, transcript } => {
                write!(f, "FAIL  {level:<9} {rule}\n      Rule: {}", rule.text())?;
                for (index, line) in reason.lines().enumerate() {
                    write!(
                        f,
                        "\n      {:<5} {}",
                        if index == 0 { "But:" } else { "" },
                        Inert(line)
                    )?;
                }
                transcript.iter().try_for_each(|line| write!(f, "\n        {}", Inert(line)))
            }
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.failures().try_for_each(|outcome| writeln!(f, "failed: {}", outcome.rule))?;
        for (level, outcomes) in self.by_level() {
            writeln!(f, "{level:<9} {}", Tally::of(outcomes))?;
        }
        write!(f, "{:<9} {}, in {:.1?}", "all", Tally::of(&self.outcomes), self.duration)
    }
}

/// A peer's text, with all that a terminal would obey or XML forbids spelled out.
struct Inert<'a>(&'a str);

impl Display for Inert<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for char in self.0.chars() {
            match char {
                '"' | '\'' | '\\' => f.write_char(char)?,
                _ => char.escape_debug().fmt(f)?,
            }
        }
        Ok(())
    }
}

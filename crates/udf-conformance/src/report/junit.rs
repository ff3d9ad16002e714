//! JUnit XML.

use std::fmt::{self, Display};
use std::time::Duration;

use super::{Inert, Outcome, Report, Tally, Verdict};

impl Report {
    /// The report as JUnit XML, with a suite for each level.
    pub fn to_junit(&self) -> String {
        fmt::from_fn(|f| self.write_junit(f)).to_string()
    }

    fn write_junit(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        let totals = attributes(&Tally::of(&self.outcomes), self.duration);
        writeln!(f, r#"<testsuites name="udf conformance" {totals}>"#)?;
        for (level, outcomes) in self.by_level() {
            let duration = outcomes.iter().map(|outcome| outcome.duration).sum();
            let totals = attributes(&Tally::of(outcomes.iter().copied()), duration);
            writeln!(f, r#"  <testsuite name="{}.{level}" {totals}>"#, self.subject)?;
            outcomes.iter().try_for_each(|outcome| self.write_case(f, outcome))?;
            writeln!(f, "  </testsuite>")?;
        }
        writeln!(f, "</testsuites>")
    }

    fn write_case(&self, f: &mut fmt::Formatter<'_>, outcome: &Outcome) -> fmt::Result {
        let (subject, topic, name) = (self.subject, outcome.rule.topic(), outcome.rule.name());
        let time = outcome.duration.as_secs_f64();
        writeln!(
            f,
            r#"    <testcase classname="{subject}.{topic}" name="{name}" time="{time:.3}">"#
        )?;
        match &outcome.verdict {
            Verdict::Passed => {}
            Verdict::Skipped { reason } => {
                writeln!(f, r#"      <skipped message="{}"/>"#, escaped(Inert(reason)))?;
            }
            Verdict::Failed { reason, .. } => {
                let (message, details) = (escaped(Inert(reason)), escaped(outcome));
                writeln!(f, r#"      <failure message="{message}">{details}</failure>"#)?;
            }
        }
        writeln!(f, "      <system-out>{}</system-out>", escaped(outcome.rule.text()))?;
        writeln!(f, "    </testcase>")
    }
}

fn attributes(Tally { passed, failed, skipped }: &Tally, duration: Duration) -> String {
    let (tests, time) = (passed + failed + skipped, duration.as_secs_f64());
    format!(
        r#"tests="{tests}" failures="{failed}" errors="0" skipped="{skipped}" time="{time:.3}""#
    )
}

fn escaped(text: impl Display) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities.into_iter().fold(text.to_string(), |text, (char, entity)| text.replace(char, entity))
}

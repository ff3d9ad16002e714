//! Runs the selected cases against a target.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use udf_host::RunnerCommand;

use crate::case::{Case, Skip, Trial};
use crate::db::DbUnderTest;
use crate::peer::Transcript;
use crate::runner::RunnerUnderTest;
use crate::{DbCommand, Outcome, Report, Rule, Selection, Verdict, db, runner};

/// After so many timeouts in a row the target counts as stuck, and the other cases fail unrun.
const MAX_TIMEOUTS: usize = 8;

/// What is judged.
#[derive(Clone, Debug)]
pub enum Target {
    /// A runner that the kit starts, and starts again if a case kills it.
    Runner(RunnerCommand),
    /// A runner that listens on this Unix socket.
    ListeningRunner(PathBuf),
    /// A DB that the kit starts for each case.
    Db(DbCommand),
}

/// How it is judged.
#[derive(Clone, Debug)]
pub struct Options {
    /// Which cases run.
    pub selection: Selection,
    /// How long a case may take, 10 s by default. A slow case gets its own time on top.
    pub timeout: Duration,
    /// Where a DB's sockets and files go, each case's in a private folder.
    pub folder: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        let (timeout, folder) = (Duration::from_secs(10), std::env::temp_dir());
        Self { selection: Selection::default(), timeout, folder }
    }
}

impl Target {
    /// The rules of the selected cases for this kind of target. It is an error if there are none,
    /// or if a filter matches none.
    pub fn rules(&self, selection: &Selection) -> Result<Vec<Rule>> {
        let mut rules: Vec<_> = match self {
            Self::Db(_) => db::cases().map(|case| case.rule).collect(),
            _ => runner::cases().map(|case| case.rule).collect(),
        };
        rules.retain(|rule| selection.includes(rule));
        for filter in &selection.filters {
            let is_used = rules.iter().any(|rule| rule.to_string().contains(filter));
            ensure!(is_used, "no selected case has {filter:?} in its name");
        }
        ensure!(!rules.is_empty(), "no case is selected");
        Ok(rules)
    }
}

/// What cases run against. Each slow case has one of its own.
pub(crate) trait Subject: Sized + 'static {
    /// Gets ready for a case. An error here is not the case's.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// Checks that it has come through a case.
    fn check_survival(&mut self, _timeout: Duration) -> Result<()> {
        Ok(())
    }
}

/// Runs the cases, and hands each outcome to `progress` as it comes. The slow cases run beside the
/// others. This blocks, and fails only if nothing can be judged.
pub fn judge(target: &Target, options: &Options, progress: impl FnMut(&Outcome)) -> Result<Report> {
    target.rules(&options.selection)?;
    let started = Instant::now();
    let (subject, outcomes) = match target {
        Target::Runner(command) => {
            let subject = || RunnerUnderTest::to_start(command);
            ("runner", run_all(runner::cases(), subject, options, progress)?)
        }
        Target::ListeningRunner(path) => {
            let subject = || RunnerUnderTest::listening_at(path);
            ("runner", run_all(runner::cases(), subject, options, progress)?)
        }
        Target::Db(command) => {
            let subject = || DbUnderTest::new(command, &options.folder);
            ("db", run_all(db::cases(), subject, options, progress)?)
        }
    };
    Ok(Report { subject, outcomes, duration: started.elapsed() })
}

fn run_all<S: Subject>(
    cases: impl Iterator<Item = &'static Case<S>>,
    new_subject: impl Fn() -> Result<S> + Sync,
    options: &Options,
    mut progress: impl FnMut(&Outcome),
) -> Result<Vec<Outcome>> {
    let selected = cases.filter(|case| options.selection.includes(&case.rule));
    let (slow, quick): (Vec<_>, Vec<_>) = selected.partition(|case| case.rule.is_slow());
    let (mut subject, mut outcomes) = (new_subject()?, Vec::new());
    subject.prepare()?;
    let mut record = |outcome: Outcome| {
        progress(&outcome);
        outcomes.push(outcome);
    };
    std::thread::scope(|scope| {
        let new_subject = &new_subject;
        let alone = |case| scope.spawn(move || anyhow::Ok(run(case, &mut new_subject()?, options)));
        let threads: Vec<_> = slow.into_iter().map(alone).collect();
        let mut timeouts = 0;
        for case in quick {
            if timeouts == MAX_TIMEOUTS {
                record(not_run(case.rule));
                continue;
            }
            let outcome = run(case, &mut subject, options);
            timeouts = if outcome.duration >= options.timeout { timeouts + 1 } else { 0 };
            record(outcome);
        }
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(&mut record)
        })
    })?;
    Ok(outcomes)
}

fn run<S: Subject>(case: &Case<S>, subject: &mut S, options: &Options) -> Outcome {
    let (rule, started, transcript) = (case.rule, Instant::now(), Transcript::default());
    let result = subject.prepare().and_then(|()| {
        let deadline = Instant::now() + options.timeout + Duration::from_secs(rule.slow_seconds);
        let trial = Trial { subject, level: rule.level, deadline, transcript: transcript.clone() };
        let result = (case.check)(&trial);
        match (subject.check_survival(options.timeout), result) {
            (Err(death), Err(error)) => Err(anyhow::anyhow!("{error:#}\n{death:#}")),
            (survival, result) => survival.and(result),
        }
    });
    let verdict = match result.map_err(anyhow::Error::downcast) {
        Ok(()) => Verdict::Passed,
        Err(Ok(Skip(reason))) => Verdict::Skipped { reason },
        Err(Err(error)) => {
            Verdict::Failed { reason: format!("{error:#}"), transcript: transcript.lines() }
        }
    };
    Outcome { rule, verdict, duration: started.elapsed() }
}

fn not_run(rule: Rule) -> Outcome {
    let reason = format!("not run, because {MAX_TIMEOUTS} cases in a row have timed out");
    let verdict = Verdict::Failed { reason, transcript: Vec::new() };
    Outcome { rule, verdict, duration: Duration::ZERO }
}

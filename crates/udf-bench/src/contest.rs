//! Contenders take turns at a case, so that a change in the machine's mood strikes them all.

use std::io::Write;
use std::num::NonZeroUsize;

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::Result;
use crate::meter::median;

#[derive(clap::Args)]
pub(crate) struct Contest {
    /// Keeps the lines whose name or case contains one of these
    filters: Vec<String>,
    /// Pins all processes to one core, where figures repeat best
    #[arg(long)]
    one_core: bool,
    /// How often each contender runs each case
    #[arg(long, default_value = "7")]
    rounds: NonZeroUsize,
    #[arg(skip)]
    has_compared: std::cell::Cell<bool>,
}

impl Contest {
    /// Runs the comparisons in `cases`, and fails if the filters leave none.
    pub(crate) fn hold(&self, cases: impl FnOnce() -> Result) -> Result {
        if self.one_core {
            let mut core = CpuSet::new();
            core.set(sched_getcpu());
            sched_setaffinity(None, &core)?;
        }
        cases()?;
        if !self.has_compared.get() {
            return Err(format!("no name or case contains any of {:?}", self.filters).into());
        }
        Ok(())
    }

    pub(crate) fn keeps(&self, name: &str, case: &str) -> bool {
        let label = format!("{name}\t{case}");
        self.filters.is_empty() || self.filters.iter().any(|filter| label.contains(filter))
    }

    /// Each contender that is kept, with the median of each of its figures.
    pub(crate) fn compare<'a, C, const N: usize>(
        &self,
        case: &str,
        contenders: &'a [(&'a str, C)],
        measure: impl Fn(&str, &C) -> Result<[f64; N]>,
    ) -> Result<Vec<(&'a str, [f64; N])>> {
        let kept = contenders.iter().filter(|(name, _)| self.keeps(name, case));
        let mut entries: Vec<_> = kept.map(|contender| (contender, Vec::new())).collect();
        for _ in 0..self.rounds.get() {
            for ((name, contender), rounds) in &mut entries {
                let failed = |error| format!("{name} has failed in {case}: {error}");
                rounds.push(measure(name, contender).map_err(failed)?);
                self.has_compared.set(true);
            }
        }
        let medians = |rounds: Vec<[f64; N]>| {
            std::array::from_fn(|at| median(&mut Vec::from_iter(rounds.iter().map(|it| it[at]))))
        };
        Ok(entries.into_iter().map(|((name, _), rounds)| (*name, medians(rounds))).collect())
    }
}

pub(crate) fn print(name: &str, case: &str, value: f64, unit: &str) -> Result {
    Ok(writeln!(std::io::stdout(), "{name}\t{case}\t{value:.3}\t{unit}")?)
}

/// For each pair that has run, prints how many times as fast the first is. Each first figure is a time.
pub(crate) fn print_leads<'a, const N: usize>(
    case: &str,
    figures: &[(&str, [f64; N])],
    pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result {
    let time = |wanted| figures.iter().find(|(name, _)| *name == wanted).map(|(_, it)| it[0]);
    for (first, second) in pairs {
        if let (Some(ours), Some(theirs)) = (time(first), time(second)) {
            print(&format!("{first} over {second}"), case, theirs / ours, "x")?;
        }
    }
    Ok(())
}

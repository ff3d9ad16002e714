//! Kills, long runs and crowds, with both ends real.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use udf_faults::{Order, Work};

use crate::harness::{Db, LITTLE, MIB, Outcome, Runner, Setup, Usage};

/// The allocator keeps a little. Over the runs below, this is under 100 bytes for each call, and
/// under 1,000 for each connection.
const SLACK: usize = 8 * MIB;

/// Two processes, and what they hold when idle.
struct Pair {
    runner: Runner,
    db: Db,
    idle: [Usage; 2],
}

impl Pair {
    /// Takes the measure after `warm_up`, by when each has made what it keeps for life.
    fn start(setup: Setup, warm_up: Work) -> Result<Self> {
        let (runner, mut db) = (Runner::start(setup)?, Db::start(setup)?);
        db.work(runner.target(true), warm_up)?;
        let idle = [runner.0.baseline()?, db.process.baseline()?];
        Ok(Self { runner, db, idle })
    }

    fn work(&mut self, ring: bool, work: Work) -> Result<usize> {
        self.db.work(self.runner.target(ring), work)
    }

    fn check_flat(&mut self, slack: usize, peak: usize) -> Result<()> {
        for (process, before) in [&self.runner.0, &self.db.process].into_iter().zip(self.idle) {
            let after = process.idle_usage(before.descriptors)?;
            ensure!(after.memory <= before.memory + slack, "{before:?} became {after:?}");
            process.check_peak(peak).and_then(|()| process.check_silent())?;
        }
        ensure!(self.work(true, Work::Calls(7))? == 7);
        Ok(())
    }
}

/// Starts endless calls, and returns at a seeded moment of them, or of their connecting.
fn interrupt(db: &mut Db, runner: &Runner, seed: u64) -> Result<usize> {
    let mut random = fastrand::Rng::with_seed(seed);
    let order = db.order(&Order::Work(runner.target(random.bool()), Work::UntilFailure))?;
    for _ in 0..random.u32(..20).saturating_sub(4) {
        ensure!(db.hear()?, "the calls ended early: {:?}", db.outcome(order));
    }
    std::thread::sleep(Duration::from_micros(random.u64(..3000)));
    Ok(order)
}

#[test]
fn each_call_is_whole_or_fails_when_the_runner_is_killed() -> Result<()> {
    let mut pair = Pair::start(Setup::USUAL, Work::Connections(100))?;
    for seed in 0..500 {
        let mut kill = || {
            let mut runner = Runner::start(Setup::USUAL)?;
            let order = interrupt(&mut pair.db, &runner, seed)?;
            runner.0.kill()?;
            Outcome(pair.db.outcome(order)?).fails("unavailable", "")
        };
        kill().with_context(|| format!("seed {seed}"))?;
    }
    pair.check_flat(SLACK, LITTLE)
}

#[test]
fn no_script_gets_part_of_its_input_as_the_whole_when_the_db_is_killed() -> Result<()> {
    let mut pair = Pair::start(Setup::USUAL, Work::Connections(100))?;
    for seed in 500..1000 {
        let mut db = Db::start(Setup::USUAL)?;
        let killed = interrupt(&mut db, &pair.runner, seed).and_then(|_| db.process.kill());
        killed
            .and_then(|()| pair.runner.0.check_silent())
            .with_context(|| format!("seed {seed}"))?;
    }
    // Each of the allocator's arenas comes to hold a few batches.
    pair.check_flat(2 * SLACK, LITTLE)
}

#[test]
fn nothing_grows_over_100_000_calls() -> Result<()> {
    let mut pair = Pair::start(Setup::USUAL, Work::Calls(1000))?;
    for ring in [true, false] {
        assert_eq!(pair.work(ring, Work::Calls(50_000))?, 50_000);
    }
    // The peak also shows what a connection would hoard until it closes.
    pair.check_flat(SLACK, LITTLE)
}

#[test]
fn nothing_grows_over_10_000_connections() -> Result<()> {
    let mut pair = Pair::start(Setup::ROOMY, Work::Connections(500))?;
    for ring in [true, false] {
        assert_eq!(pair.work(ring, Work::Connections(5000))?, 5000);
    }
    pair.check_flat(SLACK, LITTLE)
}

#[test]
fn a_thousand_calls_run_at_once_on_one_connection_or_on_a_thousand() -> Result<()> {
    let mut pair = Pair::start(Setup::ROOMY, Work::Calls(7))?;
    for (connections, calls) in [(1, 1000), (1000, 1)] {
        for ring in [true, false] {
            assert_eq!(pair.work(ring, Work::AtOnce { connections, calls })?, 1000);
            pair.check_flat(128 * MIB, 512 * MIB)?;
        }
    }
    Ok(())
}

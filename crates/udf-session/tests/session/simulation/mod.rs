//! Two cores on virtual time, with calls, callbacks, cancels, seeks, split reads, stalls and cuts
//! drawn from a seed. `UDF_SEEDS=7..8` runs other seeds than the default ones.

mod agent;
mod auditor;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;

use world::{Tally, World};

const DEFAULT_SEEDS: Range<u64> = 0..2000;

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("UDF_SEEDS").ok()?;
    let (start, end) = text.split_once("..").expect("UDF_SEEDS is START..END");
    Some(start.parse().unwrap()..end.parse().unwrap())
}

#[test]
fn every_call_ends_once_with_its_exact_data_or_a_justified_error() {
    let seeds = chosen_seeds().unwrap_or(DEFAULT_SEEDS);
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let run = |seed| {
        catch_unwind(|| World::new(seed).run())
            .unwrap_or_else(|_| panic!("repeat this with UDF_SEEDS={seed}..{}", seed + 1))
    };
    let total: Tally = std::thread::scope(|scope| {
        let share = |thread| seeds.clone().skip(thread).step_by(threads);
        let workers: Vec<_> = (0..threads)
            .map(share)
            .map(|seeds| scope.spawn(move || seeds.map(run).sum::<Tally>()))
            .collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    println!("seeds {seeds:?}: {total:?}");
    if seeds.end - seeds.start >= 500 {
        assert_eq!(total.0.len(), Tally::KINDS, "the seeds no longer reach every kind of event");
    }
}

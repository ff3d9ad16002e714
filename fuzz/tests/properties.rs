//! Every target's properties, on its seeds and on seeded changes to them.

use std::{panic, thread};

use fastrand::Rng;
use udf_fuzz::{TARGETS, Target};

const CHANGED_INPUTS: usize = 3000;

#[test]
fn properties_hold() {
    thread::scope(|scope| {
        for target in &TARGETS {
            scope.spawn(|| exercise(target));
        }
    });
}

fn exercise(target: &Target) {
    let rng = &mut Rng::with_seed(0);
    let seeds = (target.seeds)(rng);
    let changed: Vec<_> = (0..CHANGED_INPUTS).map(|_| changed(&seeds, rng)).collect();
    for inputs in [seeds, changed] {
        let useful = inputs.iter().filter(|input| check(target, input)).count();
        let (name, all) = (target.name, inputs.len());
        assert!(useful * 10 > all, "{name}: only {useful} of {all} inputs got far");
    }
}

fn check(target: &Target, input: &[u8]) -> bool {
    panic::catch_unwind(|| (target.check)(input))
        .unwrap_or_else(|_| panic!("{} fails on b\"{}\"", target.name, input.escape_ascii()))
}

/// A seed in which a few bytes are flipped, or replaced by a piece of another seed.
fn changed(seeds: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let mut input = rng.choice(seeds).unwrap().clone();
    for _ in 0..rng.usize(1..=2) {
        let other = rng.choice(seeds).unwrap();
        let piece = other.iter().skip(rng.usize(0..other.len())).take(rng.usize(0..8)).copied();
        let at = rng.usize(0..=input.len());
        match (rng.u8(0..4), input.get_mut(at)) {
            (0 | 1, Some(byte)) => *byte ^= 1 << rng.u8(0..8),
            (2, _) => input[at..].iter_mut().zip(piece).for_each(|(byte, new)| *byte = new),
            _ => drop(input.splice(at..input.len().min(at + rng.usize(0..4)), piece)),
        }
    }
    input
}

//! Writes each target's seeds into its corpus.

use std::path::Path;
use std::{fs, io};

use fastrand::Rng;
use udf_fuzz::TARGETS;

fn main() -> io::Result<()> {
    for target in TARGETS {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target.name);
        fs::create_dir_all(&corpus)?;
        for (index, seed) in (target.seeds)(&mut Rng::with_seed(0)).iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed)?;
        }
    }
    Ok(())
}

//! An aggregate whose partial states merge.
//!
//! ```sh
//! printf 'k,x\na,1\nb,5\na,2\n' | udf run mean --group-by k --runner target/debug/examples/aggregate
//! ```

use serde::{Deserialize, Serialize};
use udf_sdk::{Runner, aggregate};

#[derive(Default, Serialize, Deserialize)]
struct Mean {
    sum: f64,
    count: u64,
}

/// The arithmetic mean.
#[aggregate]
impl Mean {
    fn update(&mut self, x: f64) {
        self.merge(Self { sum: x, count: 1 });
    }

    fn merge(&mut self, later: Self) {
        self.sum += later.sum;
        self.count += later.count;
    }

    fn finish(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

fn main() -> std::process::ExitCode {
    Runner::new().script(Mean::script).main()
}

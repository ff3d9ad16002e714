//! A group's size, and a second pass over it, however large it is.
//!
//! ```sh
//! printf 'x\n1\n2\n6\n' | udf run deviation --runner target/debug/examples/rewind
//! ```

use udf_sdk::{Emitter, Group, Result, Runner, set};

/// Each value's distance from its group's mean. NULL counts as zero.
#[set(input(x), emits(deviation), rewinds)]
fn deviation(group: &mut Group<Option<f64>>, out: &mut Emitter<f64>) -> Result<()> {
    let mut sum = 0.0;
    while let Some(x) = group.next()? {
        sum += x.unwrap_or(0.0);
    }
    let mean = sum / group.size()? as f64;
    group.reset()?;
    while let Some(x) = group.next()? {
        out.emit(x.unwrap_or(0.0) - mean)?;
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    Runner::new().script(deviation).main()
}

//! A function of whole Arrow arrays.
//!
//! ```sh
//! printf 'celsius\n100\n' | udf run fahrenheit --runner target/debug/examples/batch_function
//! ```

use udf_sdk::arrow_array::Float64Array;
use udf_sdk::{Runner, batch};

/// Converts a temperature.
#[batch]
fn fahrenheit(celsius: &Float64Array) -> Float64Array {
    celsius.unary(|degrees| degrees * 1.8 + 32.0)
}

fn main() -> std::process::ExitCode {
    Runner::new().script(fahrenheit).main()
}

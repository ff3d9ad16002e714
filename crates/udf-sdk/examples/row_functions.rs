//! Functions of one row.
//!
//! ```sh
//! printf 'name\nAda Lovelace\n' | udf run initials --runner target/debug/examples/row_functions
//! ```

use udf_sdk::chrono::{Datelike, NaiveDate};
use udf_sdk::{Runner, scalar};

/// The first letter of each word.
#[scalar]
fn initials(name: &str) -> String {
    name.split_whitespace().filter_map(|word| word.chars().next()).collect()
}

/// Each day of a period, and whether it is on a weekend.
#[scalar(emits(day, is_weekend))]
fn days(first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = (NaiveDate, bool)> {
    let period = first.iter_days().take_while(move |day| *day <= last);
    period.map(|day| (day, day.weekday().number_from_monday() > 5))
}

fn main() -> std::process::ExitCode {
    Runner::new().script(initials).script(days).main()
}

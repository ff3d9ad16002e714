use std::process::ExitCode;

use udf_sdk::{Runner, scalar};

/// The first letter of each word.
#[scalar]
fn initials(name: &str) -> String {
    name.split_whitespace().filter_map(|word| word.chars().next()).collect()
}

fn main() -> ExitCode {
    // Add `.script(..)` for each function.
    Runner::new().script(initials).main()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_gives_a_letter() {
        assert_eq!(initials::call("New York"), "NY");
    }
}

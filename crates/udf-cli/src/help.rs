//! The examples at the end of each help text.

macro_rules! examples {
    ($($name:ident: $($line:literal)+;)+) => {
        $(pub(crate) const $name: &str = concat!("Examples:", $("\n  ", $line),+);)+
    };
}

examples! {
    UDF:
        "udf list"
        "udf run total sales.csv --group-by region --args units"
        "udf new my-udf";
    NEW:
        "udf new my-udf";
    RUN:
        "udf run add sales.csv --args units,price --keep day -o sums.parquet"
        "udf run total sales.csv --group-by region --args units"
        "udf run split_words --args product < sales.csv"
        "udf run initials cities.csv --runner target/debug/my-udf"
        "udf run median.sql sales.csv --group-by region --args units";
    LIST:
        "udf list --sql"
        "udf list --runner target/debug/my-udf";
    CALL:
        "udf call generate_sql_for_import_spec series --param COUNT=10"
        "udf call execute_script show_parameters --param colour=green";
    SERVE:
        "udf serve --listen unix:runner.sock"
        "udf serve --vgi";
    INSPECT:
        "udf inspect --listen unix:relay.sock --connect unix:runner.sock --capture run.capture"
        "udf inspect run.capture --mermaid run.mmd";
    CONFORMANCE:
        "udf conformance --runner target/debug/my-runner"
        "udf conformance --connect unix:runner.sock";
    CERTS:
        "udf certs certs --host runner.example.com --db engine";
    COMPLETIONS:
        "udf completions bash > ~/.local/share/bash-completion/completions/udf"
        "udf completions zsh > ~/.zfunc/_udf"
        "udf completions fish > ~/.config/fish/completions/udf.fish";
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::Command;

    #[test]
    fn every_command_has_examples_that_parse() {
        let udf = Command::command();
        for command in udf.get_subcommands().chain([&udf]) {
            let Some(examples) = command.get_after_help() else { panic!("{command} has none") };
            for line in examples.to_string().lines().skip(1) {
                let words = shlex::split(line.split(['<', '>']).next().unwrap()).unwrap();
                assert!(words.iter().any(|word| word == command.get_name()), "{line}");
                Command::try_parse_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
            }
        }
    }
}

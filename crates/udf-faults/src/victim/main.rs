//! The process under test: the example runner, or a DB that takes orders. It ends with its input.

mod db;
mod work;

use std::time::Duration;

use clap::Parser;
use udf_calls::Config;
use udf_host::Address;
use udf_sdk::{Group, Result, set};

#[derive(Parser)]
struct Options {
    /// Be the runner, and not the DB
    #[arg(long)]
    listen: Option<Address>,
    /// Keep the default timeouts, which a slow machine could set off in the wrong test
    #[arg(long)]
    impatient: bool,
}

/// Every row holds the size of its group, so a group that was cut short shows.
#[set(input(size))]
fn whole_group(group: &mut Group<f64>) -> Result<f64> {
    let (mut size, mut count) = (0.0, 0.0);
    while let Some(claimed) = group.next()? {
        (size, count) = (claimed, count + 1.0);
    }
    assert_eq!(count, size, "a script was given part of a group as the whole");
    Ok(count)
}

fn main() -> Result<(), udf_calls::Error> {
    let Options { listen, impatient } = Options::parse();
    let mut config = Config::default();
    if !impatient {
        let hour = Duration::from_secs(3600);
        config = Config { silence_timeout: hour, progress_timeout: hour, ..config };
    }
    let Some(address) = listen else {
        db::take_orders(&config);
        return Ok(());
    };
    std::thread::spawn(|| {
        std::io::stdin().lines().for_each(drop);
        std::process::exit(0)
    });
    udf_examples::runner().script(whole_group).server().config(config).listen(&address)
}

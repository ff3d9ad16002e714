#![doc = include_str!("../README.md")]

mod echo;
mod operations;
mod rows;

use udf_sdk::Runner;

/// A runner with every example script, which also answers `echo_stream`.
pub fn runner() -> Runner {
    Runner::new()
        .script(echo::script)
        .script(rows::add)
        .script(rows::checked_sqrt)
        .script(rows::split_words)
        .script(rows::Total::script)
        .script(rows::share)
        .script(rows::connection_user)
        .script(rows::script_source)
        .script(rows::sleep)
        .script(rows::panic)
        .script(operations::series)
        .script(operations::count_rows)
        .script(operations::empty_schema)
        .script(operations::show_parameters)
        .route(udf_sdk::protocol::runner::echo_stream)
}

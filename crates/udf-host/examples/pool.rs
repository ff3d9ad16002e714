//! A pool of child processes that outlives a crash: `cargo run -p udf-host --example pool`.

use std::process::ExitCode;

use arrow_array::cast::AsArray;
use arrow_array::record_batch;
use arrow_array::types::Float64Type;
use futures_util::{TryStreamExt, stream};
use udf_calls::types::{Shape, parse_columns};
use udf_calls::{CallExt, Metadata};
use udf_host::{Pool, RunnerCommand};
use udf_sdk::{Runner, scalar};

/// Takes its whole process down at zero.
#[scalar]
fn invert(x: f64) -> f64 {
    if x == 0.0 {
        eprintln!("cannot invert zero");
        std::process::exit(70);
    }
    1.0 / x
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    // The pool starts this same program, with `--listen`, as its runners.
    if std::env::args().any(|argument| argument == "--listen") {
        return Ok(Runner::new().script(invert).main());
    }
    tokio::runtime::Runtime::new()?.block_on(be_the_db()).map(|()| ExitCode::SUCCESS)
}

async fn be_the_db() -> Result<(), Box<dyn std::error::Error>> {
    let pool =
        Pool::builder().children(RunnerCommand::new(std::env::current_exe()?), 2).start().await?;
    let column = parse_columns("x DOUBLE")?;
    let script = Metadata::builder("invert", Shape::SCALAR_RETURNS)
        .input(column.clone())
        .output(column)
        .build();

    for x in [2.0, 0.0, 0.0, 4.0] {
        let input = stream::iter([Ok(record_batch!(("X", Float64, [x]))?)]);
        match pool.run(&script, input).try_collect::<Vec<_>>().await {
            Ok(output) => {
                let inverse = output[0].columns.column(0).as_primitive::<Float64Type>().value(0);
                println!("1/{x} = {inverse}");
                assert_eq!(inverse * x, 1.0);
            }
            Err(error) if x == 0.0 => println!("1/{x} failed: {error}"),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(pool.shutdown().await?)
}

//! A DB runs a SET script over two groups, and gets each result back beside its group's key.
//!
//! `cargo run -p udf-calls --example db_run`

use std::future::pending;

use arrow_array::cast::AsArray;
use arrow_array::record_batch;
use arrow_array::types::Float64Type;
use futures_util::{TryStreamExt, stream};
use udf_calls::db::{self, Input};
use udf_calls::runner::{self, RunCall};
use udf_calls::transport::LocalStream;
use udf_calls::types::{Shape, parse_columns};
use udf_calls::{CallExt, Config, Error, Metadata, Router};

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> Result<(), tower::BoxError> {
    let (near, far) = LocalStream::pair()?;
    tokio::spawn(runner::serve(
        far,
        Config::default(),
        Router::new().on_run(first_value),
        pending(),
    ));
    let client = db::connect(near, Config::default()).await?;

    let metadata = Metadata::builder("first_value", Shape::SET_RETURNS)
        .input(parse_columns("price DOUBLE")?)
        .output(parse_columns("opening_price DOUBLE")?)
        .build();
    let input = [
        Input::from(record_batch!(("price", Float64, [1.5, 1.7, 8.0]))?)
            .group_starts(vec![0, 2])
            .group_keys(record_batch!(("fruit", Utf8, ["apple", "cherry"]))?),
        // No group starts here, so these rows are cherries too.
        Input::from(record_batch!(("price", Float64, [9.0, 7.5]))?),
    ];

    let mut output = client.run(&metadata, stream::iter(input.map(Ok)));
    let mut lines = Vec::new();
    while let Some(batch) = output.try_next().await? {
        let keys = batch.group_keys.ok_or("the input had keys")?;
        let fruits = keys.column(0).as_string::<i32>().iter().flatten();
        let prices = batch.columns.column(0).as_primitive::<Float64Type>().values();
        lines.extend(fruits.zip(prices).map(|(fruit, price)| format!("{fruit}: {price}")));
    }
    println!("{}", lines.join("\n"));
    assert_eq!(lines, ["apple: 1.5", "cherry: 8"]);
    Ok(client.close().await?)
}

/// The runner's side. A slice of the input already has the ids that its result needs.
async fn first_value(mut call: RunCall) -> Result<(), Error> {
    call.input.release(u64::MAX);
    let mut answered = None;
    while let Some(rows) = call.input.next().await? {
        for (group, stretch) in rows.group_ids.stretches() {
            if answered.replace(group) != Some(group) {
                call.output.send(rows.slice(stretch.start, 1)).await?;
            }
        }
    }
    Ok(())
}

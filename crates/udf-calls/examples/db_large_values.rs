//! A value that no batch could hold goes to a script and back, and is never whole in memory.
//!
//! `cargo run -p udf-calls --example db_large_values`

use std::future::pending;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{FixedSizeBinaryArray, RecordBatch};
use futures_util::{TryStreamExt, stream};
use tokio::io::{AsyncReadExt, repeat, sink};
use udf_calls::calls::{ReadValue, WriteValue};
use udf_calls::db::{self, Callbacks, LargeValues};
use udf_calls::runner::{self, Rows, RunCall};
use udf_calls::transport::LocalStream;
use udf_calls::types::Shape;
use udf_calls::{
    CallExt, Config, Error, LargeValue, Metadata, Router, ValueChunks, parse_value_handle,
};

const BYTES: u64 = 300 << 20;

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> Result<(), tower::BoxError> {
    let (near, far) = LocalStream::pair()?;
    tokio::spawn(runner::serve(far, Config::default(), Router::new().on_run(copy), pending()));

    // A real DB would open a file named after the handle.
    let values = LargeValues::new().writing_to(BYTES, |_handle| async { Ok(sink()) });
    let callbacks = Callbacks::new().large_values(&values);
    let client = db::connect_with(near, Config::default(), callbacks).await?;

    let metadata = Metadata::builder("copy", Shape::SCALAR_RETURNS)
        .large_input("original")
        .large_output("copy")
        .build();
    let scope = values.scope();
    let original = scope.offer(|| async { Ok(repeat(b'x').take(BYTES)) })?;
    let input = stream::iter([Ok(cell(original))]);
    let output: Vec<db::Output> = client.run(&metadata, input).try_collect().await?;

    let size = scope.claim(handle_in(&output[0].columns))?;
    println!("the script has written {size} bytes");
    assert_eq!(size, BYTES);
    Ok(client.close().await?)
}

/// The runner's side: it writes each chunk back as it arrives.
async fn copy(RunCall { mut input, mut output, db, .. }: RunCall) -> Result<(), Error> {
    while let Some(rows) = input.next().await? {
        for row in (0..rows.len()).map(|row| rows.slice(row, 1)) {
            let chunks = db.fetch(ReadValue { value_handle: handle_in(&row.columns).to_string() });
            let written = db.exchange(WriteValue, ValueChunks::schema(), chunks).reply().await?;
            output.send(Rows { columns: cell(parse_value_handle(&written)?), ..row }).await?;
        }
    }
    Ok(())
}

fn cell(handle: LargeValue) -> RecordBatch {
    let column = FixedSizeBinaryArray::new(16, handle.0.as_slice().into(), None);
    RecordBatch::try_from_iter([("value", Arc::new(column) as _)]).expect("it has one column")
}

fn handle_in(batch: &RecordBatch) -> LargeValue {
    let bytes = batch.column(0).as_fixed_size_binary().value(0);
    LargeValue(bytes.try_into().expect("the column is declared with 16 bytes"))
}

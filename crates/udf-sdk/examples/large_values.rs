//! One value of any size each way, as a reader and a writer. The argument is its size in MiB.
//!
//! ```sh
//! cargo run -p udf-sdk --example large_values -- 8192
//! ```

mod in_process;

use std::future::ready;
use std::io;
use std::sync::Arc;

use futures_util::{TryStreamExt, stream};
use tokio::io::AsyncReadExt;
use udf_sdk::arrow_array::cast::AsArray;
use udf_sdk::arrow_array::{FixedSizeBinaryArray, RecordBatch};
use udf_sdk::protocol::db::{Callbacks, LargeValues};
use udf_sdk::protocol::{CallExt, Metadata};
use udf_sdk::types::Shape;
use udf_sdk::{Context, LargeValue, Result, Runner, scalar};

/// Copies a value.
#[scalar]
fn copy(cx: &Context, value: LargeValue) -> Result<LargeValue> {
    let mut writer = cx.write_value();
    io::copy(&mut cx.read_value(value), &mut writer)?;
    writer.finish()
}

#[tokio::main]
async fn main() -> Result<()> {
    let mebibytes: u32 = std::env::args().nth(1).map_or(Ok(64), |size| size.parse())?;
    let bytes = u64::from(mebibytes) << 20;

    // This DB makes its value up, and throws away what it is given.
    let values = LargeValues::new().writing_to(u64::MAX, |_| ready(Ok(tokio::io::sink())));
    let db =
        in_process::connect(Runner::new().script(copy), Callbacks::new().large_values(&values))
            .await?;
    let scope = values.scope();
    let handle = scope.offer(move || ready(Ok(tokio::io::repeat(1).take(bytes))))?;

    let script = Metadata::builder("copy", Shape::SCALAR_RETURNS)
        .large_input("value")
        .large_output("copy")
        .build();
    let cells = FixedSizeBinaryArray::try_from_iter([handle.0].into_iter())?;
    let input = RecordBatch::try_new(script.input_schema().clone(), vec![Arc::new(cells)])?;
    let output: Vec<_> = db.run(&script, stream::iter([Ok(input)])).try_collect().await?;
    let written =
        LargeValue(output[0].columns.column(0).as_fixed_size_binary().value(0).try_into()?);
    println!("sent {bytes} bytes, and received {}", scope.claim(written)?);
    Ok(())
}

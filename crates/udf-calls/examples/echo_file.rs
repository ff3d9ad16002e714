//! Sends an Arrow stream through a runner's `echo_stream`, and writes what comes back.
//!
//! ```sh
//! cargo run -p udf-calls --example echo_file -- SOCKET [BYTES] < in.arrows > out.arrows
//! ```
//!
//! A small `BYTES` makes both ends cut their batches: it is our batch size and our window.

use std::error::Error;
use std::io::{stdin, stdout};

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use futures_util::{TryStreamExt, stream};
use udf_calls::calls::EchoStream;
use udf_calls::transport::LocalStream;
use udf_calls::{CallExt, Config, db};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let socket = args.next().ok_or("usage: echo_file SOCKET [BYTES] < INPUT > OUTPUT")?;
    let mut config = Config::default();
    if let Some(bytes) = args.next() {
        config.window_bytes = bytes.parse()?;
        config.target_batch_bytes = config.window_bytes.into();
    }

    let reader = StreamReader::try_new(stdin(), None)?;
    let schema = reader.schema();
    let batches = reader.collect::<Result<Vec<_>, _>>()?;

    let client = db::connect(LocalStream::connect(socket).await?, config).await?;
    let mut echo = client.exchange(EchoStream, schema, stream::iter(batches.into_iter().map(Ok)));
    let schema = echo.schema().await?.ok_or("the runner sent no schema")?;
    let mut writer = StreamWriter::try_new(stdout(), &schema)?;
    while let Some(batch) = echo.try_next().await? {
        writer.write(&batch)?;
    }
    writer.finish()?;
    Ok(client.close().await?)
}

//! A `Run` of the example runner's `echo`, as any user of the public crates would make it.

use std::time::Duration;

use arrow_array::{Array, Float64Array, RecordBatch};
use futures_util::{TryStreamExt, stream};
use udf_calls::db::Input;
use udf_calls::types::Shape;
use udf_calls::{CallExt, Client, Config, Metadata};
use udf_host::RunnerCommand;
use udf_sdk::batch;
use udf_sdk::serve::ListenArgs;

#[cfg(feature = "peers")]
pub(crate) use self::tls::{LOOPBACK, certificates, credentials};
use crate::Result;
use crate::case::Case;
use crate::meter::Meter;
use crate::verify::Verifier;

#[cfg(feature = "peers")]
mod tls;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    Ring,
    Socket,
    #[cfg(feature = "peers")]
    Tls,
}

pub(crate) fn serve(args: &ListenArgs) -> Result {
    Ok(args.serve(udf_examples::runner().script(batch_add).server())?)
}

/// The example runner's `add`, written by hand over whole arrays.
#[batch]
fn batch_add(a: &Float64Array, b: &Float64Array) -> Float64Array {
    let sums = a.values().iter().zip(b.values()).map(|(a, b)| a + b).collect();
    Float64Array::new(sums, arrow_buffer::NullBuffer::union(a.nulls(), b.nulls()))
}

/// Runs `work` with a connection to a fresh runner.
pub(crate) fn with_runner<T>(
    link: Link,
    work: impl AsyncFnOnce(&Client) -> Result<T>,
) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        #[cfg(feature = "peers")]
        if link == Link::Tls {
            let (_runner, client) = tls::start().await?;
            return work(&client).await;
        }
        let command = RunnerCommand::new(std::env::current_exe()?).arg("serve-udf");
        let (runner, ring) = (command.show_output(true).spawn().await?, link == Link::Ring);
        let client = runner.connect(Config { ring, ..Config::default() }).await?;
        let outcome = work(&client).await?;
        if client.uses_ring() != ring {
            return Err("the connection did not move to the ring".into());
        }
        client.close().await?;
        runner.shutdown().await?;
        Ok(outcome)
    })
}

pub(crate) fn measure(link: Link, case: Case, run_length: Duration) -> Result<Meter> {
    with_runner(link, async |client| {
        let (mut echo, mut meter) = (Echo::of(case)?, Meter::start(run_length));
        if case.is_latency() {
            while meter.step(echo.once(client).await?)? {}
        } else {
            echo.stream(client, |rows| meter.step(rows)).await?;
        }
        Ok(meter)
    })
}

pub(crate) struct Echo {
    metadata: Metadata,
    batch: RecordBatch,
    verifier: Verifier,
}

impl Echo {
    pub(crate) fn of(case: Case) -> Result<Self> {
        let (columns, batch) = (case.columns()?, case.batch()?);
        let metadata = Metadata::builder("echo", Shape::SCALAR_EMITS).input(columns.clone());
        let verifier = Verifier::new(batch.clone());
        Ok(Self { metadata: metadata.output(columns).build(), batch, verifier })
    }

    /// A whole `Run` of one batch. Gives its number of rows.
    pub(crate) async fn once(&mut self, client: &Client) -> Result<usize> {
        let input = stream::iter([Ok(Input::from(self.batch.clone()).last())]);
        let (mut run, mut rows) = (client.run(&self.metadata, input), 0);
        while let Some(output) = run.try_next().await? {
            rows += self.verifier.check(&output.columns)?;
        }
        if rows != self.batch.num_rows() {
            return Err(format!("{} rows were echoed as {rows}", self.batch.num_rows()).into());
        }
        Ok(rows)
    }

    /// One `Run` of the batch over and over, for as long as `goes_on` says so of the rows that come back.
    pub(crate) async fn stream(
        &mut self,
        client: &Client,
        mut goes_on: impl FnMut(usize) -> Result<bool>,
    ) -> Result {
        let batch = self.batch.clone();
        let mut run = client.run(&self.metadata, stream::repeat_with(move || Ok(batch.clone())));
        while let Some(output) = run.try_next().await? {
            if !goes_on(self.verifier.check(&output.columns)?)? {
                return Ok(());
            }
        }
        Err("the run ended before its input".into())
    }
}

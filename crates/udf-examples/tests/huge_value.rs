//! One value of 8 GiB each way. The test has a process to itself, so that the DB's memory counts too.

#[path = "examples/memory.rs"]
mod memory;

use std::future::ready;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, FixedSizeBinaryArray, RecordBatch};
use futures_util::{TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use udf_calls::db::{Callbacks, LargeValues};
use udf_calls::types::Shape;
use udf_calls::{CallExt, Config, LargeValue, Metadata};
use udf_host::RunnerCommand;

const SIZE: u64 = 8 << 30;
const PEAK_BYTES: u64 = 128_000_000;
/// A prime, so that a lost, repeated or swapped chunk shows.
const PERIOD: usize = 65_521;

/// Reads as an endless pattern. As a writer, it expects the pattern between `<` and `>`.
#[derive(Default)]
struct Pattern(u64);

fn pattern_from(position: u64, most: usize) -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> =
        LazyLock::new(|| (0..PERIOD).map(|at| (at * at / 7) as u8).collect());
    let rest = &BYTES[(position % PERIOD as u64) as usize..];
    &rest[..most.min(rest.len())]
}

impl AsyncRead for Pattern {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let bytes = pattern_from(self.0, target.remaining());
        target.put_slice(bytes);
        self.0 += bytes.len() as u64;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Pattern {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let expected: &[u8] = match self.0.checked_sub(1) {
            None => b"<",
            Some(SIZE) => b">",
            Some(position) => pattern_from(position, bytes.len().min((SIZE - position) as usize)),
        };
        assert!(bytes.starts_with(expected), "wrong bytes after {}", self.0);
        self.0 += expected.len() as u64;
        Poll::Ready(Ok(expected.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

#[tokio::test]
async fn eight_gibibytes_go_each_way_with_each_process_under_128_mb() {
    let values = LargeValues::new().writing_to(u64::MAX, |_| ready(Ok(Pattern::default())));
    let runner = RunnerCommand::new(env!("CARGO_BIN_EXE_udf-test-runner")).spawn().await.unwrap();
    let client = runner
        .connect_with(Config::default(), Callbacks::new().large_values(&values))
        .await
        .unwrap();
    let script = Metadata::builder("framed", Shape::SCALAR_RETURNS)
        .large_input("value")
        .large_output("framed")
        .build();

    let scope = values.scope();
    let handle = scope.offer(|| ready(Ok(Pattern::default().take(SIZE)))).unwrap();
    let cell: ArrayRef =
        Arc::new(FixedSizeBinaryArray::try_from_iter([handle.0].into_iter()).unwrap());
    let input = RecordBatch::try_from_iter([("value", cell)]).unwrap();
    let output: Vec<_> =
        client.run(&script, stream::iter([Ok(input)])).try_collect().await.unwrap();
    let written = output[0].columns.column(0).as_fixed_size_binary().value(0);
    assert_eq!(scope.claim(LargeValue(written.try_into().unwrap())).unwrap(), SIZE + 2);

    for (name, process) in [("DB", std::process::id()), ("runner", runner.id())] {
        let peak = memory::peak_bytes(process);
        println!("the {name} peaked at {} MB", peak / 1_000_000);
        assert!(peak < PEAK_BYTES);
    }
}
